"""The faults of sign on one day. The grid, its phases, the solar and the battery are weighed together."""

import numpy as np

from wattsplit.core.recording import Recording, Track
from wattsplit.core.span import DAY_MS, Span
from wattsplit.engine.judge import kinds, mixed_signs, sign, sun
from wattsplit.engine.judge.battery import (
    fills_or_empties,
    is_often_held,
    judge_beside_a_battery,
    offsets_other_phases,
    set_point_w,
)
from wattsplit.engine.judge.hearing import REACH_MS, Hearing
from wattsplit.engine.judge.minutes import Minutes, inside
from wattsplit.engine.judge.nights import judge_nights
from wattsplit.engine.judge.phases import PHASE_LABELS, means_w, total_is_their_sum
from wattsplit.engine.judge.unsigned import is_still_unsigned, unsigned_daylight
from wattsplit.engine.mains import COARSEST_PERIOD_MS
from wattsplit.engine.model import Fault
from wattsplit.engine.steps import Steps
from wattsplit_shared.channel import BATTERY, GRID, SOLAR, WHOLE
from wattsplit_shared.tables import SAMPLES

_TIMES_MORE_GENERATION = 20  # than an inverter draws at night
_LEAST_GENERATION_W = 100
_LEAST_UNEXPLAINED_MINUTES = 15
_LONGEST_PAUSE_IN_EXPORT_MS = 2 * DAY_MS


def faults_of_sign(hearings: dict[str, Hearing], nearby: Recording, day_before: list[Fault]) -> list[Fault]:
    solars = [one for one in hearings.values() if one.channel.role == SOLAR and _generates_negatively(one.nearby)]
    faults = [one.fault(kinds.REVERSED, one.day) for one in solars]
    if (grid := hearings.get(GRID)) is None:
        return faults
    of_phases = [
        fault
        for label in PHASE_LABELS
        for fault in (hearings[label].reversals() if label in hearings else [])
        if not offsets_other_phases(
            grid.nearby.mean_w, means_w(hearings[label].track, grid.nearby.t_ms), grid.nearby.period_ms
        )
    ]
    if of_phases:
        faults += of_phases
        if total_is_their_sum(nearby):
            return faults
    supplies = [
        (-1 if any(one.track is track for one in solars) else 1, track)
        for track in nearby.tracks.values()
        if track.channel.role in (SOLAR, BATTERY) and track.channel.phase == WHOLE
    ]
    of_grid = grid.reversals() or (_imbalance(grid, supplies) if supplies else _odd_export(grid, day_before))
    if not any(track.channel.role == BATTERY for _, track in supplies):
        of_grid = _with_weak_signs(grid, of_grid, day_before)
    if supplies or grid.nearby.period_ms > COARSEST_PERIOD_MS:
        return faults + of_grid
    mixed = _mixed_signs(grid, of_grid, day_before)
    if mixed == kinds.MAY_BE_MIXED and not of_grid and _exports_at_night(grid.nearby):
        of_grid = [grid.fault(kinds.UNEXPLAINED_EXPORT, grid.day)]  # too weak to act on, but the total may be far off
    return faults + (of_grid if mixed != kinds.MIXED_SIGNS else []) + ([grid.fault(mixed, grid.day)] if mixed else [])


def _with_weak_signs(grid: Hearing, found: list[Fault], day_before: list[Fault]) -> list[Fault]:
    """Coarse rows and batteries often leave a day in doubt. A clamp stays as it is, so the days beside it decide."""
    minutes = grid.nearby
    if any(fault.kind in (kinds.REVERSED, kinds.TURNING) for fault in found) or minutes.mean_w.min() >= 0:
        return found
    kind = judge_beside_a_battery(minutes)
    if not kind and minutes.period_ms > COARSEST_PERIOD_MS and not set_point_w(minutes.mean_w, minutes.period_ms):
        kind = judge_nights(minutes) and kinds.MAY_BE_REVERSED  # `sign` has weighed the sure ones
    if not kind:
        return found
    if kind == kinds.REVERSED or any(grid.ran_into_today(day_before, kinds.REVERSED)):
        return [grid.fault(kinds.REVERSED, grid.day)]
    return [*found, grid.fault(kind, grid.day)]


def _exports_at_night(minutes: Minutes) -> bool:
    return not sun.spares_the_night(minutes.t_ms[minutes.mean_w < -sun.EXPORT_W])


def _mixed_signs(grid: Hearing, others: list[Fault], day_before: list[Fault]) -> str | None:
    """The kind of fault, if loads count backwards even when the reversals are mended."""
    minutes, reach = grid.nearby, grid.day.widened(REACH_MS)
    if minutes.mean_w.min() >= -sun.EXPORT_W:
        return None
    samples = grid.track[SAMPLES]
    readings, mean_w = Steps(samples["t_ms"], samples["power_dw"] / 10), minutes.mean_w.copy()
    seems_reversed = any(fault.kind == kinds.REVERSED for fault in others)
    for kind, span in sign.find_reversals(minutes, reach) or [(kinds.REVERSED, reach)] * seems_reversed:
        for t_ms, watts in ((readings.t_ms, readings.watts), (minutes.t_ms, mean_w)):
            rows = slice(*np.searchsorted(t_ms, span))
            watts[rows] = -watts[rows] if kind == kinds.REVERSED else np.abs(watts[rows])
    # A phase may have no large load on for a day or two, so the fault lasts from the first export to the last.
    export_ms, quiet = minutes.t_ms[mean_w < -sun.EXPORT_W], grid.day.widened(_LONGEST_PAUSE_IN_EXPORT_MS)
    began = minutes.t_ms[0] > quiet.start_ms or (export_ms < grid.day.end_ms).any()
    goes_on = minutes.t_ms[-1] < quiet.end_ms or (export_ms >= grid.day.start_ms).any()
    found = mixed_signs.find_backward_loads(readings, minutes.t_ms, mean_w) if began and goes_on else None
    # Weak signs will do once it is known, or if a reversal was mended and export at night remains.
    is_known = any(fault.kind == kinds.MIXED_SIGNS for fault in day_before)
    is_unexplained = seems_reversed and not sun.spares_the_night(export_ms)
    return kinds.MIXED_SIGNS if found and (is_known or is_unexplained) else found


def _generates_negatively(minutes: Minutes) -> bool:
    rows = minutes.rows
    mostly = rows["export_j"].sum() > _TIMES_MORE_GENERATION * rows["import_j"].sum()
    return bool(mostly and minutes.mean_w.min() < -_LEAST_GENERATION_W)


def _imbalance(grid: Hearing, supplies: list[tuple[int, Track]]) -> list[Fault]:
    """Measured solar or a battery can show the grid to be reversed where its own nights do not."""
    minutes = grid.nearby
    if minutes.mean_w.min() >= 0:
        return []
    if not any(track.channel.role == BATTERY for _, track in supplies) and is_often_held(
        minutes.mean_w, minutes.period_ms
    ):
        return []  # a battery that nothing measures may be selling
    supplied_w = np.sum([facing * means_w(track, minutes.t_ms) for facing, track in supplies], axis=0)
    today = inside(minutes.t_ms, *np.array([grid.day.widened(DAY_MS // 2)]).T)
    is_reversed = all(sign.only_balances_reversed(minutes.mean_w[rows], supplied_w[rows]) for rows in (today, ...))
    return [grid.fault(kinds.REVERSED, grid.day)] if is_reversed else []


def _unsigned_solar(grid: Hearing, day_before: list[Fault]) -> list[Fault]:
    daylight, is_sure = unsigned_daylight(grid.nearby, grid.day)
    known = (fault for fault in day_before if fault.kind == kinds.UNSIGNED_SOLAR)
    as_before = [Span(fault.start_ms + DAY_MS, fault.end_ms + DAY_MS) for fault in known]
    if not is_sure and is_still_unsigned(grid.today, as_before):
        daylight = as_before
    kind = kinds.UNSIGNED_SOLAR if is_sure or as_before else kinds.MAY_BE_UNSIGNED  # weak signs do once it is known
    return [grid.fault(kind, span) for span in daylight]


def _odd_export(grid: Hearing, day_before: list[Fault]) -> list[Fault]:
    """Export that shows as import, or that the sun does not explain."""
    minutes = grid.nearby
    exporting = np.flatnonzero(grid.today.mean_w < -sun.EXPORT_W)
    if not len(exporting):
        return _unsigned_solar(grid, day_before)
    if (
        len(exporting) < _LEAST_UNEXPLAINED_MINUTES
        or sun.export_follows_the_sun(minutes.t_ms, minutes.mean_w, minutes.period_ms)
        or sun.export_may_be_sunshine(minutes)
        or (is_often_held(minutes.mean_w, minutes.period_ms) and fills_or_empties(minutes.mean_w))
    ):
        return []
    if sign.is_reversed_beside_solar(minutes):
        return [grid.fault(kinds.REVERSED, grid.day)]
    return [grid.fault(kinds.UNEXPLAINED_EXPORT, grid.today.span_of(exporting[0], exporting[-1] + 1))]
