"""The faults of sign on one day. The grid, its phases, the solar and the battery are weighed together."""

import numpy as np

from wattsplit.core.recording import Recording
from wattsplit.core.span import DAY_MS, Span
from wattsplit.engine.judge import kinds, mixed_signs, sign, sun
from wattsplit.engine.judge.balance import Balance, generates_negatively
from wattsplit.engine.judge.bare_loads import is_idle_or_negative
from wattsplit.engine.judge.battery import fills_or_empties, is_often_held, offsets_other_phases, set_point_w
from wattsplit.engine.judge.hearing import REACH_MS, Hearing
from wattsplit.engine.judge.lag import find_lag
from wattsplit.engine.judge.minutes import Minutes
from wattsplit.engine.judge.nights import judge_nights
from wattsplit.engine.judge.phases import PHASE_LABELS, means_w, total_is_their_sum
from wattsplit.engine.judge.surplus import judge_surplus
from wattsplit.engine.judge.unsigned import is_still_unsigned, unsigned_daylight
from wattsplit.engine.mains import COARSEST_PERIOD_MS
from wattsplit.engine.model import Fault
from wattsplit.engine.steps import Steps
from wattsplit_shared.channel import GRID, SOLAR
from wattsplit_shared.tables import SAMPLES

_LEAST_UNEXPLAINED_MINUTES = 15
_LONGEST_PAUSE_IN_EXPORT_MS = 2 * DAY_MS


def faults_of_sign(
    hearings: dict[str, Hearing], nearby: Recording, day_before: list[Fault], trust_grid: bool
) -> list[Fault]:
    solars = (one for one in hearings.values() if one.channel.role == SOLAR)
    faults = [one.fault(kinds.REVERSED, one.day) for one in solars if generates_negatively(one.nearby)]
    if (grid := hearings.get(GRID)) is None:
        return faults
    balance = Balance(grid, nearby)
    faults += balance.of_batteries
    if trust_grid:
        return faults
    phases = [hearings[label] for label in PHASE_LABELS if label in hearings]
    of_phases = [fault for phase in phases for fault in _of_phase(phase, grid)]
    if of_phases and total_is_their_sum(nearby):
        return faults + of_phases
    of_total = _of_total(grid, balance, day_before)
    if not of_total:  # the other phases may use all that a lone appliance seems to give
        mended = {fault.channel for fault in of_phases}
        lone = (one for one in phases if one.channel.label not in mended and is_idle_or_negative(one.nearby))
        of_total = [fault for phase in lone for fault in _unexplained_export(phase)]
    return faults + of_phases + of_total


def _of_phase(phase: Hearing, grid: Hearing) -> list[Fault]:
    found, total = phase.reversals(), grid.nearby
    if found and offsets_other_phases(total.mean_w, means_w(phase.track, total.t_ms)):
        return []
    return found


def _of_total(grid: Hearing, balance: Balance, day_before: list[Fault]) -> list[Fault]:
    if found := balance.of_grid():
        return found
    lag = find_lag(grid.nearby)
    if lag and (facing := lag.facing(grid.day)):
        return [grid.fault(kinds.REVERSED, grid.day)] if facing < 0 and not balance.has_battery else []
    found = [] if lag and lag.leans_to_import else grid.reversals()
    has_known_source = balance.has_supplies or bool(lag)
    if not found and not has_known_source:
        found = _odd_export(grid, day_before)
    if not balance.has_battery:
        found = _with_weak_signs(grid, found, day_before, is_late=bool(lag))
    if has_known_source or grid.nearby.period_ms > COARSEST_PERIOD_MS:
        return found
    mixed = _mixed_signs(grid, found, day_before)
    if mixed == kinds.MAY_BE_MIXED and not found and _exports_at_night(grid.nearby):
        found = [grid.fault(kinds.UNEXPLAINED_EXPORT, grid.day)]  # too weak to act on, but the total may be far off
    return (found if mixed != kinds.MIXED_SIGNS else []) + ([grid.fault(mixed, grid.day)] if mixed else [])


def _with_weak_signs(grid: Hearing, found: list[Fault], day_before: list[Fault], is_late: bool) -> list[Fault]:
    """Coarse rows and batteries often leave a day in doubt. A clamp stays as it is, so the days beside it decide."""
    minutes = grid.nearby
    if any(fault.kind in (kinds.REVERSED, kinds.TURNING) for fault in found) or minutes.mean_w.min() >= 0:
        return found
    kind = judge_surplus(minutes, is_late)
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
    if grid.today.mean_w.min() >= -sun.EXPORT_W:
        return _unsigned_solar(grid, day_before)
    minutes = grid.nearby
    if minutes.period_ms > sign.LONGEST_ROW_WITHIN_A_NIGHT_MS and not minutes.rows["import_j"].any():
        return [grid.fault(kinds.ONLY_EXPORT, grid.day)]
    found = _unexplained_export(grid)
    if not found or (is_often_held(minutes.mean_w, minutes.period_ms) and fills_or_empties(minutes.mean_w)):
        return []
    return [grid.fault(kinds.REVERSED, grid.day)] if sign.is_reversed_beside_solar(minutes) else found


def _unexplained_export(hearing: Hearing) -> list[Fault]:
    minutes, exporting = hearing.nearby, np.flatnonzero(hearing.today.mean_w < -sun.EXPORT_W)
    if (
        len(exporting) < _LEAST_UNEXPLAINED_MINUTES
        or sun.export_follows_the_sun(minutes.t_ms, minutes.mean_w, minutes.period_ms)
        or sun.export_may_be_sunshine(minutes)
    ):
        return []
    return [hearing.fault(kinds.UNEXPLAINED_EXPORT, hearing.today.span_of(exporting[0], exporting[-1] + 1))]
