"""Readings a thousand times too small or too large, as when a sensor is switched between W and kW.

They are left out and not scaled, because the wire's steps of 0.1 W would become steps of 100 W.
"""

import numpy as np

from wattsplit.core.arrays import Floats, runs_of
from wattsplit.core.recording import Recording, Track
from wattsplit.core.span import HOUR_MS, MINUTE_MS, Span
from wattsplit.engine.judge import kinds
from wattsplit.engine.judge.frozen import DAY_AND_NIGHT_MINUTES, is_clear_of_zero
from wattsplit.engine.judge.glitches import LASTING_SPIKE_W, SPIKE_W
from wattsplit.engine.judge.hold import HELD_WITHIN_W
from wattsplit.engine.judge.minutes import LEAST_BASE_LOAD_W, Minutes, percentile
from wattsplit.engine.judge.phases import PHASE_LABELS, means_w
from wattsplit.engine.model import Fault
from wattsplit_shared.channel import BATTERY, GRID, SUBMETER, WHOLE
from wattsplit_shared.tables import MINUTES

MOST_IN_KW = 25  # a home hardly ever draws 25 kW,
LEAST_IN_MILLIWATTS = 5000  # or under 5 W
_SURELY_MILLIWATTS = 500_000  # every home reaches 500 W, and none 500 kW
_TIMES_THE_OTHER_READINGS = 100
_LEAST_MINUTES = 60  # the rules for zeros and spikes see to shorter stretches
_LEAST_READINGS = 12
_LEAST_SHARE_UNDER_1_KW = 0.2
# A home that is seldom under 1 kW shows many levels, which last.
_LARGEST_USUAL_KW, _LEAST_RISE_IF_LARGE_KW, _LEAST_LEVELS = 8, 0.3, 6
_MOST_SHARE_OF_SIGN_CHANGES = 0.2  # noise about 0 W changes its sign every other minute
_LEAST_RISE_KW = 0.2
_LEAST_JUMPINESS_OF_NOISE = 0.8
_MOST_SHORT_STRETCHES = 2
_ROUNDING_W, _LEAST_SHARE_MADE_UP = 100, 0.7  # a load of under 50 W rounds to 0.0 kW
_LEAST_GIVEN_KW, _LEAST_SHARE_HELD = 0.05, 0.4
# It takes so many changes, of so many watts, mirrored to within this share. A battery at its limit makes few.
_MIRRORED_CHANGES = ((15, 150, 0.5), (3, 500, 0.2))


def find_wrong_units(nearby: Recording, day_before: list[Fault]) -> list[Fault]:
    """In all of `nearby`. A sub-meter is never too small, since it may be idle."""
    known = {(one.kind, one.channel): one.end_ms for one in day_before}
    tracks = {label: track for label, track in nearby.tracks.items() if len(track[MINUTES])}
    totals = {label: track for label, track in tracks.items() if track.channel.phase == WHOLE}
    sources = {label: track for label, track in totals.items() if track.channel.role != SUBMETER}
    faults = []
    for label, track in tracks.items():
        minutes = Minutes(track[MINUTES])
        small_until_ms, large_until_ms = (known.get((kind, label), 0) for kind in kinds.WRONG_UNIT)
        found = [(kinds.TOO_LARGE, span) for span in _too_large(minutes, label == GRID, large_until_ms)]
        if track.channel.role == GRID:
            found += _grid_too_small(minutes, label == GRID, small_until_ms)
        elif label in sources and GRID in sources:
            others = [source for other, source in sources.items() if other != label]
            held_grid = sources[GRID] if track.channel.role == BATTERY else None
            found += _supply_too_small(minutes, others, held_grid, small_until_ms)
        faults += [Fault(kind, label, *span) for kind, span in found]
    # The phases of a total in the wrong unit are left out with it.
    of_total = [Span(one.start_ms, one.end_ms) for one in faults if one.channel == GRID]
    return [one for one in faults if not _is_of_a_phase_within(one, of_total)]


def _is_of_a_phase_within(fault: Fault, spans: list[Span]) -> bool:
    own = Span(fault.start_ms, fault.end_ms)
    return fault.channel in PHASE_LABELS and any(own.within(span.widened(HOUR_MS)) == own for span in spans)


def _too_large(minutes: Minutes, is_grid: bool, went_on_until_ms: int) -> list[Span]:
    is_high = minutes.peak_w > LEAST_IN_MILLIWATTS
    runs = _long_runs(is_high)
    if not runs:
        return []
    size_w = np.abs(minutes.mean_w)
    runs = [run for run in runs if percentile(size_w[run], 90) > SPIKE_W]
    others_w = percentile(size_w[~is_high], 50) if is_grid and not is_high.all() else np.inf
    limit_w = np.clip(_TIMES_THE_OTHER_READINGS * others_w, LASTING_SPIKE_W, _SURELY_MILLIWATTS)
    is_sure = bool(runs) and percentile(np.concatenate([size_w[run] for run in runs]), 99) > limit_w
    spans = (minutes.span_of(run.start, run.stop) for run in runs)
    return [span for span in spans if is_sure or span.start_ms < went_on_until_ms < span.end_ms]


def _grid_too_small(minutes: Minutes, is_total: bool, went_on_until_ms: int) -> list[tuple[str, Span]]:
    """A phase may be idle for good, so only the times at which it has a base load can show it to be in kW."""
    runs = _long_runs(minutes.peak_w < MOST_IN_KW)
    if not runs:
        return []
    is_odd = len(runs) <= _MOST_SHORT_STRETCHES and is_clear_of_zero(np.delete(minutes.mean_w, np.r_[*runs]))
    found, minutes_a_reading = [], max(round(minutes.period_ms / MINUTE_MS), 1)
    readings = np.where(minutes.low_w * minutes.high_w > 0, minutes.low_w, 0.0)  # one a minute, or 0 if they pass zero
    for run in runs:
        span, is_long = minutes.span_of(run.start, run.stop), run.stop - run.start >= DAY_AND_NIGHT_MINUTES
        if span.start_ms < went_on_until_ms < span.end_ms:
            found.append((kinds.TOO_SMALL, span))
        elif (is_odd or is_long) and _is_a_home_in_kw(readings[run][::minutes_a_reading]):
            if is_odd or is_total:
                found.append((kinds.TOO_SMALL, span))
            elif not _is_noise(minutes.mean_w[run]):
                found.append((kinds.MAY_BE_SMALL, span))
    return found


def _is_a_home_in_kw(readings: Floats) -> bool:
    """Standby power is too level for that, and a battery's slight import comes in whole watts or changes its sign.

    It takes single readings: the means of a flicker between 4 and 5 W have as many levels as a home.
    """
    if len(readings) < _LEAST_READINGS:
        return False
    sizes = np.abs(readings)
    is_usual_home = np.mean((sizes > 0) & (sizes < 1)) >= _LEAST_SHARE_UNDER_1_KW and _rises(sizes)
    is_large_home = (
        percentile(sizes, 50) < _LARGEST_USUAL_KW
        and percentile(sizes, 99) >= percentile(sizes, 10) + _LEAST_RISE_IF_LARGE_KW
        and len(np.unique(sizes.round(1))) >= _LEAST_LEVELS
        and not _is_noise(readings)
        and (readings % 1).any()  # whole numbers are watts
    )
    is_negative = readings[readings != 0] < 0
    keeps_its_sign = np.count_nonzero(np.diff(is_negative)) <= _MOST_SHARE_OF_SIGN_CHANGES * len(is_negative)
    return bool((is_usual_home or is_large_home) and keeps_its_sign)


def _is_noise(means: Floats) -> bool:
    """Whether each mean is as far from the one before it as from any other, outliers aside."""
    means = means.clip(percentile(means, 10), percentile(means, 90))
    return bool(np.mean(np.diff(means) ** 2) > _LEAST_JUMPINESS_OF_NOISE * 2 * np.var(means))


def _supply_too_small(
    minutes: Minutes, others: list[Track], held_grid: Track | None, went_on_until_ms: int
) -> list[tuple[str, Span]]:
    """`held_grid` is the grid, if this supply is a battery that would hold it level."""
    found = []
    for run in _long_runs(minutes.peak_w < MOST_IN_KW):
        span = minutes.span_of(run.start, run.stop)
        if span.start_ms < went_on_until_ms < span.end_ms or _is_a_supply_in_kw(minutes, run, others, held_grid):
            found.append((kinds.TOO_SMALL, span))
    return found


def _is_a_supply_in_kw(minutes: Minutes, run: slice, others: list[Track], held_grid: Track | None) -> bool:
    """An idle inverter reads as little. This one, taken as kW, explains what the other sources show."""
    given_kw = minutes.mean_w[run]
    if not _rises(np.abs(given_kw)):
        return False
    if held_grid and _holds_the_grid(given_kw, means_w(held_grid, minutes.t_ms[run])):
        return True
    without_w = np.sum([means_w(track, minutes.t_ms[run]) for track in others], axis=0)
    # The grid's clamp may be reversed as well.
    return _fills_the_lack(given_kw, without_w) or any(_is_mirrored(given_kw, sign * without_w) for sign in (1, -1))


def _holds_the_grid(given_kw: Floats, grid_w: Floats) -> bool:
    """Whether the grid keeps to one level while the battery gives power that moves like a home's use."""
    gives = given_kw >= _LEAST_GIVEN_KW
    if np.count_nonzero(gives) < _LEAST_MINUTES or _is_noise(given_kw[gives]) or not _rises(given_kw[gives]):
        return False
    return bool(np.mean(np.abs(grid_w[gives] - np.median(grid_w[gives])) < HELD_WITHIN_W) >= _LEAST_SHARE_HELD)


def _is_mirrored(given_kw: Floats, without_w: Floats) -> bool:
    """Whether the other sources fall by as much as this one rises, as the grid does when a cloud has passed."""
    changes_w = 1000 * np.diff(given_kw)
    size_w, left_w = np.abs(changes_w), np.abs(changes_w + np.diff(without_w))
    return any(
        np.count_nonzero((size_w > least_w) & (left_w < within * size_w)) >= max(count, np.sum(size_w > least_w) / 2)
        for count, least_w, within in _MIRRORED_CHANGES
    )


def _fills_the_lack(given_kw: Floats, without_w: Floats) -> bool:
    """Whether it supplies the home at the times when that seems to use nothing."""
    lacks = (without_w < LEAST_BASE_LOAD_W) & (without_w != 0)  # a gap shows as 0 W
    makes_up = (given_kw > 0) & (without_w + 1000 * given_kw > -_ROUNDING_W)
    return bool(np.count_nonzero(lacks) >= _LEAST_MINUTES and makes_up[lacks].mean() >= _LEAST_SHARE_MADE_UP)


def _rises(sizes: Floats) -> bool:
    return percentile(sizes, 99) >= 2 * percentile(sizes, 10) + _LEAST_RISE_KW


def _long_runs(flags: np.ndarray) -> list[slice]:
    firsts, ends = runs_of(flags)
    is_long = ends - firsts >= _LEAST_MINUTES
    return list(map(slice, firsts[is_long], ends[is_long]))
