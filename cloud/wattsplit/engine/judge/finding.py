"""The faults of one day: which rule looks at which channel."""

from dataclasses import replace

from wattsplit.core.recording import Recording
from wattsplit.core.span import Span
from wattsplit.engine.judge import kinds
from wattsplit.engine.judge.direction import faults_of_sign
from wattsplit.engine.judge.error_codes import find_error_codes
from wattsplit.engine.judge.hearing import REACH_MS, hearings_of
from wattsplit.engine.judge.mending import mended
from wattsplit.engine.judge.phases import PHASE_LABELS
from wattsplit.engine.judge.wrong_unit import find_wrong_units
from wattsplit.engine.model import Fault
from wattsplit_shared.channel import GRID

RULES_VERSION = 9  # raise it when a rule changes: stored histories are then judged and analysed again


def find_faults(nearby: Recording, day: Span, day_before: list[Fault], trust_sign: bool) -> list[Fault]:
    """`nearby` holds the readings within REACH_MS of the day."""
    codes = find_error_codes(nearby, day.widened(REACH_MS))
    faults = find_error_codes(nearby, day) if codes else []
    nearby = mended(nearby, codes)  # or the other rules would take a code for export, a spike or a frozen sensor
    if unscaled := find_wrong_units(nearby, day_before):
        faults += [Fault(one.kind, one.channel, *Span(one.start_ms, one.end_ms).within(day)) for one in unscaled]
        of_phases = [replace(one, channel=label) for one in unscaled if one.channel == GRID for label in PHASE_LABELS]
        nearby = mended(nearby, unscaled + of_phases)  # likewise
    hearings = hearings_of(nearby, day)
    if flips := {label: found for label, hearing in hearings.items() if (found := hearing.flips())}:
        faults += [fault for _, of_the_day in flips.values() for fault in of_the_day]
        throughout = [Fault(kinds.FLIPS, label, *day.widened(REACH_MS), sign) for label, (sign, _) in flips.items()]
        nearby = mended(nearby, throughout)  # likewise
        hearings = hearings_of(nearby, day)
    faults += [fault for hearing in hearings.values() for fault in hearing.false_readings(day_before)]
    faults += faults_of_sign(hearings, nearby, day_before, trust_sign)
    return [fault for fault in faults if fault.start_ms < fault.end_ms]
