"""The faults of one day."""

from wattsplit.core.recording import Recording
from wattsplit.core.span import DAY_MS, Span
from wattsplit.engine.model import Fault

RULES_VERSION = 1  # raise it when a rule changes: stored histories are then judged and analysed again
REACH_MS = 3 * DAY_MS


def find_faults(nearby: Recording, day: Span, day_before: list[Fault]) -> list[Fault]:
    """`nearby` holds the readings within REACH_MS of the day."""
    return []
