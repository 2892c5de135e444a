"""The last weeks of a home, read once for all the rules."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np

from wattsplit.core import words
from wattsplit.core.arrays import Floats, Times
from wattsplit.core.clock import Clock
from wattsplit.core.recording import Rows
from wattsplit.core.span import DAY_MS, HOUR_MS, QUARTER_MS, Span
from wattsplit.engine.model import Appliance
from wattsplit.engine.steps import Steps
from wattsplit.engine.usage import Energy
from wattsplit.results.findings.finding import Finding, FindingKind
from wattsplit.results.history import History
from wattsplit.results.tariffs import Tariffs

JUDGED_DAYS = 28
_FEWEST_EARLIER_DAYS = 10
_SILENCE_MS = 3 * HOUR_MS
YEAR_S = 365.25 * 86_400
KWH_A_YEAR_PER_W = YEAR_S / 3.6e6


@dataclass(frozen=True)
class Recent:
    history: History
    end_ms: int  # of the data
    now_ms: int
    tariffs: Tariffs

    @property
    def span(self) -> Span:
        return Span(self.end_ms - JUDGED_DAYS * DAY_MS, self.end_ms)

    @property
    def is_current(self) -> bool:
        return self.now_ms - self.end_ms < _SILENCE_MS

    @property
    def clock(self) -> Clock:
        return Clock(self.history.settings.timezone)

    @cached_property
    def energy(self) -> Energy:
        return self.history.energy(self.span.rounded_out(QUARTER_MS))

    @cached_property
    def earlier(self) -> Energy:
        """Weeks to compare with: the same ones a year ago, or else the oldest of the last half year."""
        first_ms = self.history.extent.start_ms if self.history.extent else 0
        for days_ago in (365 + JUDGED_DAYS - 7, 182, 126, 84, 56):
            start_ms = self.end_ms - days_ago * DAY_MS
            if start_ms + JUDGED_DAYS * DAY_MS > first_ms:
                energy = self.history.energy(Span(start_ms, start_ms + JUDGED_DAYS * DAY_MS).rounded_out(QUARTER_MS))
                if energy.quarters["covered_s"].sum() >= _FEWEST_EARLIER_DAYS * DAY_MS / 1000:
                    return energy
        return Energy.join([])

    @cached_property
    def runs(self) -> Rows:
        return self.history.runs(self.span)

    @cached_property
    def covered_s(self) -> float:
        return float(self.energy.quarters["covered_s"].sum())

    @cached_property
    def present_tariffs(self) -> Tariffs:
        """A yearly cost looks ahead, so the last weeks are priced as if today's tariff had always held."""
        tariff = self.tariffs.at(self.now_ms) or next(iter(self.tariffs.tariffs), None)
        return replace(self.tariffs, tariffs=(replace(tariff, valid_from=date(1970, 1, 1)),) if tariff else ())

    def appliances(self, *types: str) -> list[Appliance]:
        return [one for one in self.history.roster.appliances.values() if one.type in types]

    def runs_of(self, appliance: Appliance) -> Rows:
        return self.runs[self.runs["appliance_id"] == appliance.id]

    def covered_ms_until(self, t_ms: Times) -> Floats:
        """How much of the last weeks has data, up to each time."""
        quarters = self.energy.quarters
        total_ms = 1000 * quarters["covered_s"].cumsum()
        edges_ms = np.column_stack([quarters["t_ms"], np.minimum(quarters["t_ms"] + QUARTER_MS, self.end_ms)])
        before_ms = total_ms - 1000 * quarters["covered_s"]
        return np.interp(t_ms, edges_ms.ravel(), np.column_stack([before_ms, total_ms]).ravel())

    def when(self, t_ms: int) -> str:
        return words.day_and_time(self.clock.moment(t_ms))

    def price(self, appliance: Appliance | None = None) -> float:
        """Of a kWh in the hours in which the appliance runs, or else round the clock. It needs a tariff."""
        weights = kwh_of(self.energy, appliance) if appliance else self.energy.quarters["covered_s"]
        return float(np.average(self._use_price, weights=weights + 1e-12))

    def finding(
        self,
        kind: FindingKind,
        title: str,
        evidence: str,
        advice: str,
        *,
        appliance: Appliance | None = None,
        since_ms: int | None = None,
        urgent: bool = False,
        yearly_kwh: float | None = None,
        yearly_cost: float | None = None,
    ) -> Finding:
        if yearly_cost is None and yearly_kwh is not None and self.tariffs:
            yearly_cost = yearly_kwh * self.price(appliance)
        return Finding(
            f"{kind}-{appliance.id}" if appliance else kind,
            kind,
            title,
            evidence,
            advice,
            urgent,
            appliance.id if appliance else None,
            None if since_ms is None else self.clock.moment(since_ms),
            None if yearly_kwh is None else round(yearly_kwh, 1),
            None if yearly_cost is None else round(yearly_cost, 2),
            None if yearly_cost is None else self.tariffs.currency,
        )

    @cached_property
    def _use_price(self) -> Floats:
        return self.present_tariffs.rates(self.history, self.energy.quarters).use_price


def kwh_of(energy: Energy, appliance: Appliance) -> Floats:
    """By quarter of an hour."""
    return energy.appliance_kwh[:, energy.appliance_ids == appliance.id].sum(axis=1)


def falls_of(mains: Steps) -> tuple[Times, Floats]:
    """The time and size of each fall, which may take several readings."""
    change_w = np.diff(mains.watts)
    edges = np.flatnonzero(np.diff(np.concatenate([[False], change_w < -10, [False]])))
    firsts, lasts = edges[::2], edges[1::2]
    return mains.t_ms[lasts], mains.watts[firsts] - mains.watts[lasts]
