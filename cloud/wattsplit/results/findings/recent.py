"""The last weeks of a home and the year behind them, read once for all the rules."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np

from wattsplit.core import words
from wattsplit.core.arrays import Floats
from wattsplit.core.clock import Clock
from wattsplit.core.recording import Rows
from wattsplit.core.span import DAY_MS, HOUR_MS, QUARTER_MS, Span
from wattsplit.engine.model import Appliance
from wattsplit.engine.usage import Energy
from wattsplit.results.estimated import estimated_ranges
from wattsplit.results.findings.days import Days, kwh_of
from wattsplit.results.findings.finding import Finding, FindingKind, amount
from wattsplit.results.findings.watch import Watch
from wattsplit.results.history import History
from wattsplit.results.tariffs import Tariffs

JUDGED_DAYS = 28
FEWEST_DAYS = 6  # with fewer, one odd day would pass for a habit
YEAR_DAYS = 365.25
YEAR_S = YEAR_DAYS * 86_400
KWH_A_YEAR_PER_W = YEAR_S / 3.6e6
_REMEMBERED_DAYS = 400  # enough to hold the judged weeks of a year ago
_SILENCE_MS = 3 * HOUR_MS


@dataclass(frozen=True)
class Recent:
    history: History
    end_ms: int  # of the data that is judged
    now_ms: int
    tariffs: Tariffs

    @classmethod
    def of(cls, history: History, tariffs: Tariffs | None, now_ms: int, until_ms: int | None = None) -> "Recent":
        """With `until_ms`, later data is left out."""
        limits_ms = (now_ms, until_ms, history.extent.end_ms if history.extent else None)
        return cls(history, min(t_ms for t_ms in limits_ms if t_ms is not None), now_ms, tariffs or Tariffs())

    def last(self, days: float) -> Span:
        return Span(self.end_ms - round(days * DAY_MS), self.end_ms)

    @property
    def span(self) -> Span:
        return self.last(JUDGED_DAYS)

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
    def year(self) -> Energy:
        return self.history.energy(self.last(_REMEMBERED_DAYS).rounded_out(QUARTER_MS))

    @cached_property
    def days(self) -> Days:
        return Days.of(self.year, self.clock)

    @cached_property
    def runs(self) -> Rows:
        return self.history.runs(self.span)

    @cached_property
    def watch(self) -> Watch:
        return Watch.until(self.history, self.end_ms)

    @cached_property
    def covered_s(self) -> float:
        return float(self.energy.quarters["covered_s"].sum())

    @property
    def covered_days(self) -> float:
        return self.covered_s * 1000 / DAY_MS

    @cached_property
    def present_tariffs(self) -> Tariffs:
        """A yearly cost looks ahead, so the last weeks are priced as if today's tariff had always held."""
        tariff = self.tariffs.at(self.now_ms) or next(iter(self.tariffs.tariffs), None)
        return replace(self.tariffs, tariffs=(replace(tariff, valid_from=date(1970, 1, 1)),) if tariff else ())

    def appliances(self, *types: str) -> list[Appliance]:
        return [one for one in self.history.roster.appliances.values() if one.type in types]

    def runs_of(self, *appliances: Appliance) -> Rows:
        return self.runs[np.isin(self.runs["appliance_id"], [one.id for one in appliances], kind="sort")]

    def yearly_kwh(self, appliance: Appliance) -> float:
        """If the last weeks went on for a year."""
        return float(kwh_of(self.energy, appliance).sum()) * YEAR_S / self.covered_s

    def estimate_note(self, appliance: Appliance, span: Span) -> str:
        """A sentence to add to the evidence if the appliance's energy in the span was estimated. Otherwise empty."""
        if appliance.estimate is None:
            return ""
        likely_kwh = estimated_ranges(self.history, self.year.between(span)).get(appliance.id)
        if likely_kwh is None:
            return ""
        return f" This is an estimate from readings far apart: {words.likely_kwh(*likely_kwh)} in all."

    def when(self, t_ms: int) -> str:
        return words.day_and_time(self.clock.moment(t_ms))

    def day(self, t_ms: int) -> str:
        return words.day(self.clock.moment(t_ms).date())

    def cost(self, kwh: float | None, appliance: Appliance | None = None) -> float | None:
        """In the hours in which the appliance runs, or else round the clock. None without a tariff."""
        if kwh is None or not self.tariffs or not self.covered_s:
            return None
        weights = kwh_of(self.energy, appliance) if appliance else self.energy.quarters["covered_s"]
        return kwh * float(np.average(self._use_price, weights=weights + 1e-12))

    def cost_of(self, quarters_kwh: Floats) -> float | None:
        """Of some energy in each of the last weeks' quarters of an hour."""
        return float(quarters_kwh @ self._use_price) if self.tariffs else None

    def amount(self, kwh: float, appliance: Appliance | None = None) -> str:
        return amount(kwh, self.cost(kwh, appliance), self.tariffs.currency)

    def may_be_the_weather(self, rise_kwh: float, export_rise_kwh: float) -> bool:
        """Whether a change in the use that the meter sees may come from a battery or panels that nothing measures."""
        supply = self.history.model.supply
        export_opposes = rise_kwh * export_rise_kwh < 0 and 2 * abs(export_rise_kwh) > abs(rise_kwh)
        return supply.hidden_battery or (supply.solar_noon_s is not None and export_opposes)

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
        episode_kwh: float | None = None,
        payback_years: float | None = None,
        estimate_note: str = "",
    ) -> Finding:
        """Costs are worked out from the energy, unless one is given."""
        yearly_cost = self.cost(yearly_kwh, appliance) if yearly_cost is None else yearly_cost
        episode_cost = self.cost(episode_kwh, appliance)
        return Finding(
            f"{kind}-{appliance.id}" if appliance else kind,
            kind,
            title,
            evidence + estimate_note,
            advice,
            as_of=self.clock.moment(self.end_ms),
            urgent=urgent,
            appliance_id=appliance.id if appliance else None,
            since=None if since_ms is None else self.clock.moment(since_ms),
            yearly_kwh=rounded(yearly_kwh, 1),
            yearly_cost=rounded(yearly_cost, 2),
            episode_kwh=rounded(episode_kwh, 2),
            episode_cost=rounded(episode_cost, 2),
            payback_years=payback_years,
            estimated=bool(estimate_note),
            currency=None if yearly_cost is None and episode_cost is None else self.tariffs.currency,
        )

    @cached_property
    def _use_price(self) -> Floats:
        return self.present_tariffs.rates(self.history, self.energy.quarters).use_price


def rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits)
