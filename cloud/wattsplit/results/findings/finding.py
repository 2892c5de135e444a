"""A finding, and when an urgent one is worth an alert."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from wattsplit.core.span import DAY_MS

FindingKind = Literal[
    "always_on", "always_on_creep", "fridge_longer", "fridge_stopped", "left_on", "cheaper_hours", "silent_meter"
]

# After an alert, how long the same trouble with the same appliance stays quiet.
_QUIET_MS = {"fridge_stopped": 7 * DAY_MS, "left_on": 3 * DAY_MS, "silent_meter": 30 * DAY_MS}
URGENT_KINDS = tuple(_QUIET_MS)


@dataclass(frozen=True)
class Finding:
    id: str  # the kind, and the appliance if there is one
    kind: FindingKind
    title: str
    evidence: str
    advice: str
    urgent: bool = False
    appliance_id: int | None = None
    since: datetime | None = None
    yearly_kwh: float | None = None
    yearly_cost: float | None = None  # at the present tariff
    currency: str | None = None

    @property
    def message(self) -> str:
        return f"{self.evidence} {self.advice}"

    def is_news(self, alerted_ms: int | None, now_ms: int) -> bool:
        """Whether to raise an alert, given the time of the last one with this id. Each episode gets one."""
        if alerted_ms is None:
            return True
        is_new_episode = self.since is not None and self.since.timestamp() * 1000 > alerted_ms
        return is_new_episode and now_ms - alerted_ms >= _QUIET_MS[self.kind]
