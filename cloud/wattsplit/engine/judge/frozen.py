"""A sensor that repeats its last reading. A steady load still shows the meter's noise, if the meter has any."""

import numpy as np

from wattsplit.core.arrays import Floats, runs_of
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS, Span
from wattsplit.engine.judge.minutes import LEAST_BASE_LOAD_W, NIL_W, Minutes, percentile, runs_of_equal

_LEAST_READINGS = 18
_STILL_MINUTES, _STILL_READINGS = 10, 3
_LEAST_MINUTES_TO_COMPARE = 60
_MOST_SHARE_STILL = 0.1
_LIKE_LEVEL = 1.25  # a coarse meter is still at low levels, however restless it is at high ones
_LONGEST_STILL_FACTOR = 2  # times as long as the meter is otherwise ever still
_HOURS_OF_REST = 6
_LONGEST_STEADY_LOAD_MS = 3 * DAY_MS
# A reading on a meter with no noise is frozen if it lasts so many hours, and so many times as long as any other,
# with so many other days to compare.
_FROZEN_WITHOUT_NOISE = ((6, 4, 1), (2, 3, 4))
_FLOOR_PERCENTILE = 2
_NIGHT_MS, _DUSK_W, _LEAST_SUNNY_STRETCHES = 7 * HOUR_MS, 60, 2
DAY_AND_NIGHT_MINUTES = 20 * 60  # longer than the sun shines
_MOST_SHARE_OF_ZEROS = 0.01


def find_frozen(minutes: Minutes, least_minutes: int, went_on_at_w: float | None) -> list[tuple[Span, float]]:
    """Each stretch in which the reading was frozen, and its watts. The first reading, which was true, is not in it.

    `went_on_at_w` is a reading that is known to be frozen, from a start that these minutes may not show.
    """
    # NaN equals nothing, so each minute in which the reading moves is a run of its own.
    level_w = np.where(minutes.low_w == minutes.high_w, minutes.low_w, np.nan)
    firsts, ends = runs_of_equal(level_w)
    lengths, run_w = ends - firsts, level_w[firsts]
    if lengths.max() < least_minutes and went_on_at_w is None:
        return []
    readings = np.add.reduceat(minutes.rows["readings"], firsts)
    is_long = (lengths >= least_minutes) & (readings >= _LEAST_READINGS) & ~(np.abs(run_w) < NIL_W)
    is_still = (lengths >= _STILL_MINUTES) & (readings >= _STILL_READINGS)
    others = ~np.repeat(is_long | (run_w == 0), lengths)
    longest_other = lengths[~is_long & (run_w != 0)].max(initial=0)

    def stops_the_loads(run: int) -> bool:
        """A meter with no noise still shows loads come and go, if only a fridge.

        A home that is shut down does not, but it draws less than it otherwise ever does.
        """
        longest_rest = np.delete(lengths, run).max(initial=0)
        has_no_noise = (is_still & ~is_long & (run_w != 0)).any()
        floor_w = percentile(np.abs(minutes.mean_w[others]), _FLOOR_PERCENTILE) if has_no_noise else 0
        return abs(run_w[run]) >= max(LEAST_BASE_LOAD_W, floor_w) and any(
            max(hours * 60, times * longest_rest) <= lengths[run] <= len(minutes) - days * DAY_AND_NIGHT_MINUTES
            for hours, times, days in _FROZEN_WITHOUT_NOISE
        )

    def stands_out(run: int) -> bool:
        if np.count_nonzero(is_still & (run_w == run_w[run])) > 1:
            return False  # a level that comes back is a limit of the meter or of an inverter
        alike = others & (np.abs(minutes.mean_w) <= _LIKE_LEVEL * abs(run_w[run]))
        return bool(
            np.count_nonzero(alike) >= _LEAST_MINUTES_TO_COMPARE
            and np.repeat(is_still, lengths)[alike].mean() <= _MOST_SHARE_STILL
            and lengths[run] >= _LONGEST_STILL_FACTOR * longest_other
        )

    long_runs = np.flatnonzero(is_long).tolist()
    frozen = [run for run in long_runs if run_w[run] == went_on_at_w or stands_out(run) or stops_the_loads(run)]
    spans = [minutes.span_of(firsts[run], ends[run]) for run in frozen]
    return [
        (Span(span.start_ms + MINUTE_MS, span.end_ms), float(run_w[run]))
        for span, run in zip(spans, frozen, strict=True)
    ]


def find_still(minutes: Minutes) -> list[tuple[Span, float]]:
    """Each stretch of days with one reading, or with about 0 W, and its watts. It begins as a frozen one would."""
    level_w = np.where(minutes.low_w == minutes.high_w, minutes.low_w, np.nan)
    level_w[np.abs(minutes.mean_w) < NIL_W] = 0.0
    firsts, ends = runs_of_equal(level_w)
    is_long = minutes.t_ms[ends - 1] - minutes.t_ms[firsts] >= _LONGEST_STEADY_LOAD_MS
    is_long &= ends - firsts >= DAY_AND_NIGHT_MINUTES
    return [
        (minutes.span_of(first + bool(level_w[first]), end), float(level_w[first]))
        for first, end in zip(firsts[is_long], ends[is_long], strict=True)
    ]


def find_dead(minutes: Minutes, days_to_compare: int, went_on_until_ms: int | None) -> list[Span]:
    """Stretches of about 0 W that outlast the daylight or have no end, on a meter that is otherwise never at 0 W.

    `went_on_until_ms` is the end of one that is known, from a start that these minutes may not show.
    """
    is_zero = np.abs(minutes.mean_w) < NIL_W
    firsts, ends = runs_of(is_zero)
    is_open = (firsts == 0) | (ends == len(minutes))
    is_long = ends - firsts >= np.where(is_open, _HOURS_OF_REST * 60, DAY_AND_NIGHT_MINUTES)
    runs = list(map(slice, firsts[is_long], ends[is_long]))
    is_odd = len(runs) == 1 and is_clear_of_zero(np.delete(minutes.mean_w, runs[0]), days_to_compare)
    spans = (minutes.span_of(run.start, run.stop) for run in runs)
    return [span for span in spans if is_odd or span.start_ms < (went_on_until_ms or 0) < span.end_ms]


def find_dead_at_night(minutes: Minutes) -> list[Span]:
    """A meter that shows export as 0 W does so only by day. The one stretch that reaches into its night is dead."""
    firsts, ends = runs_of(minutes.peak_w < LEAST_BASE_LOAD_W)
    night_begins_ms = HOUR_MS * np.arange(24)[:, None]  # each hour of the clock is tried
    from_night_ms = (minutes.t_ms[firsts] - night_begins_ms) % DAY_MS
    reaches = (from_night_ms < _NIGHT_MS) | (from_night_ms + (ends - firsts) * MINUTE_MS > DAY_MS)
    at_night = reaches[reaches.sum(axis=1).argmin()]
    # The sun takes the reading to zero by degrees. On a circuit with no base load, a switch does.
    size_w = np.append(np.abs(minutes.mean_w), np.inf)  # beyond either end of the readings, nothing fades
    fades = np.minimum(size_w[firsts - 1], size_w[ends]) < _DUSK_W * max(minutes.period_ms / MINUTE_MS, 1)
    if np.count_nonzero(at_night) != 1 or np.count_nonzero(fades & ~at_night) < _LEAST_SUNNY_STRETCHES:
        return []
    first, end = firsts[at_night][0], ends[at_night][0]
    is_dead = end - first >= _STILL_MINUTES and percentile(minutes.peak_w[first:end], 90) == 0  # a battery flickers
    return [minutes.span_of(first, end)] if is_dead else []


def is_clear_of_zero(mean_w: Floats, least_days: int = 1) -> bool:
    """Whether there are enough of these minutes to show a base load, and hardly any lacks it."""
    is_enough = len(mean_w) >= least_days * DAY_AND_NIGHT_MINUTES
    return is_enough and bool(np.mean(np.abs(mean_w) < NIL_W) <= _MOST_SHARE_OF_ZEROS)
