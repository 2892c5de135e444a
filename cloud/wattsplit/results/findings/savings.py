"""What was really saved after a finding was marked done: the days since, against the weeks before."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from wattsplit.core import words
from wattsplit.core.arrays import Floats
from wattsplit.core.kinds import UNKNOWN
from wattsplit.core.span import DAY_MS, QUARTER_MS, Span
from wattsplit.engine.model import Appliance
from wattsplit.engine.usage import Energy
from wattsplit.results.findings.costs import SEASONAL_TYPES
from wattsplit.results.findings.days import Days, kwh_of, standard_error
from wattsplit.results.findings.finding import CHANGE_KINDS, URGENT_KINDS, amount
from wattsplit.results.findings.marks import Mark
from wattsplit.results.findings.recent import JUDGED_DAYS, YEAR_DAYS, Recent, rounded
from wattsplit.results.findings.typical import LATELY_DAYS

Verdict = Literal["waiting", "saved", "unchanged", "risen", "unknown"]

_FEWEST_DAYS_AFTER, _FEWEST_DAYS_BEFORE = 7, 2
_STANDARD_ERRORS = 2
_LEAST_CHANGE = 0.03  # of the use, or of the price, before
_GONE_BELOW = 0.1  # of its use before
_ALWAYS_ON_KINDS = ("always_on", "always_on_creep")


@dataclass(frozen=True)
class Saving:
    """`kwh` and `cost` are for all of `days`. They are null unless the change is clear, and negative if use rose."""

    verdict: Verdict
    text: str
    days: int  # with readings, since it was done
    kwh: float | None = None
    cost: float | None = None
    currency: str | None = None


def measure_saving(recent: Recent, mark: Mark) -> Saving | None:
    """None unless the mark says done, of something that goes on using energy."""
    finding, roster = mark.finding, recent.history.roster
    if mark.status != "done" or finding.kind in URGENT_KINDS:
        return None
    end_ms = min(recent.clock.to_ms(finding.as_of), mark.marked_ms)
    start_ms = end_ms - (LATELY_DAYS if finding.kind in _ALWAYS_ON_KINDS else JUDGED_DAYS) * DAY_MS
    if finding.since:
        start_ms = max(start_ms, recent.clock.to_ms(finding.since))
    energy_before = recent.history.energy(Span(min(start_ms, end_ms), end_ms).rounded_out(QUARTER_MS))
    energy_after = recent.year.between(Span(mark.marked_ms, max(recent.end_ms, mark.marked_ms)).rounded_out(QUARTER_MS))
    before, after = Days.of(energy_before, recent.clock), Days.of(energy_after, recent.clock)
    count = len(after.start_ms)
    if count < _FEWEST_DAYS_AFTER:
        return Saving(
            "waiting", f"The saving shows after {_FEWEST_DAYS_AFTER} days of readings: {count} so far.", count
        )
    appliance = roster.appliances.get(roster.shown_as(finding.appliance_id) or 0)
    if len(before.start_ms) < _FEWEST_DAYS_BEFORE or (finding.appliance_id is not None and appliance is None):
        return Saving("unknown", "There are too few readings of it from before to measure a saving.", count)
    if appliance and finding.kind == "cheaper_hours":
        return _from_cheaper_hours(recent, appliance, energy_before, energy_after, count)

    def daily_kwh(days: Days) -> Floats:
        if appliance is None:
            return days.always_on_kwh if finding.kind in _ALWAYS_ON_KINDS else days.total_kwh
        # The engine lists a replacement as another appliance of the same kind.
        return days.kwh_of(*([appliance] if appliance.type == UNKNOWN else recent.appliances(appliance.type)))

    was_kwh, now_kwh = daily_kwh(before), daily_kwh(after)
    fall_kwh = float(was_kwh.mean() - now_kwh.mean())
    both = f"{words.kwh(was_kwh.mean())} a day before, and {words.kwh(now_kwh.mean())} in the {count} days since"
    if abs(fall_kwh) <= max(_STANDARD_ERRORS * standard_error(was_kwh, now_kwh), _LEAST_CHANGE * was_kwh.mean()):
        return Saving("unchanged", f"No clear change: {both}.", count)
    if recent.may_be_the_weather(-fall_kwh, float(after.export_kwh.mean() - before.export_kwh.mean())):
        return Saving("unknown", "The change may come from the solar or the battery, which are not measured.", count)
    is_gone = appliance is not None and now_kwh.mean() < _GONE_BELOW * was_kwh.mean()
    if is_gone and before.total_kwh.mean() - after.total_kwh.mean() < fall_kwh / 2:
        return Saving("unknown", "It is no longer seen, but the home's total has not fallen to match.", count)
    kwh, cost, currency = fall_kwh * count, recent.cost(fall_kwh * count, appliance), recent.tariffs.currency
    so_far = amount(abs(kwh), cost and abs(cost), currency)
    text = f"Saved {so_far} so far: {both}." if kwh > 0 else f"It has gone up, by {so_far} so far: {both}."
    if finding.kind in CHANGE_KINDS or (appliance and appliance.type in (*SEASONAL_TYPES, UNKNOWN)):
        text += " The weather may explain part of that."
    elif kwh > 0:
        text += f" That is {recent.amount(fall_kwh * YEAR_DAYS, appliance)} a year."
    if appliance and appliance.estimate:
        text += " Its use is estimated from coarse readings, so this is rough."
    return Saving("saved" if kwh > 0 else "risen", text, count, round(kwh, 2), rounded(cost, 2), currency)


def _from_cheaper_hours(recent: Recent, appliance: Appliance, before: Energy, after: Energy, count: int) -> Saving:
    """The energy stays the same, so compare what a kWh of it cost, against the mean price of the same weeks."""
    kwh = float(kwh_of(after, appliance).sum())
    if not recent.tariffs or not kwh or not kwh_of(before, appliance).any():
        return Saving("unknown", "Measuring this saving needs a tariff, and runs both before and since.", count)

    def paid_and_mean(energy: Energy) -> tuple[float, float]:
        price = recent.present_tariffs.rates(recent.history, energy.quarters).use_price
        return float(np.average(price, weights=kwh_of(energy, appliance))), float(price.mean())

    (was_paid, was_mean), (now_paid, now_mean) = paid_and_mean(before), paid_and_mean(after)
    fall, currency = (was_paid - was_mean) - (now_paid - now_mean), recent.tariffs.currency
    both = f"a kWh of it cost {words.money(was_paid, currency)} before, and {words.money(now_paid, currency)} since"
    if abs(fall) <= _LEAST_CHANGE * abs(was_paid):
        return Saving("unchanged", f"No clear change: {both}.", count)
    so_far = amount(0.0, abs(fall) * kwh, currency)
    text = f"Saved {so_far} so far: {both}." if fall > 0 else f"It has cost {so_far} more so far: {both}."
    return Saving("saved" if fall > 0 else "risen", text, count, None, round(fall * kwh, 2), currency)
