"""A home against published figures. docs/findings.md gives the source of each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from wattsplit.core import words
from wattsplit.engine.auto.place import voltage_hint
from wattsplit.engine.model import CONFIDENT, Appliance
from wattsplit.results.findings.days import KWH_A_DAY_PER_W
from wattsplit.results.findings.finding import Finding
from wattsplit.results.findings.recent import FEWEST_DAYS, KWH_A_YEAR_PER_W, YEAR_DAYS, YEAR_S, Recent, rounded

LATELY_DAYS = 14  # always-on is judged by fewer days than the rest, since each day shows it whole


@dataclass(frozen=True)
class _Region:
    always_on_w: float
    coarse_always_on_w: float  # coarse readings show no fridge's rests, so their lowest level includes fridges
    fridge_kwh_a_year: float
    new_fridge_kwh_a_year: float


_AT_230_V, _AT_120_V = _Region(110, 170, 290, 200), _Region(150, 220, 690, 420)
_KWH_A_WASH = {"washing_machine": 0.5, "dishwasher": 0.9, "tumble_dryer": 3.0}
# A round price to reckon with, not a published one. The text names it, so that people can scale the years.
_NEW_PRICE = {
    **dict.fromkeys(("GBP", "EUR", "CHF"), 500),
    **dict.fromkeys(("USD", "CAD", "AUD", "NZD"), 800),
    **dict.fromkeys(("DKK", "NOK", "SEK"), 5000),
}
_LIFE_YEARS = 15  # a purchase that takes longer to pay for itself never does
_HIGH = 1.3  # times the figure that it is held against. The engine's own error is a good part of that
_LEAST_FRIDGE_SAVING_KWH, _LEAST_WASH_SAVING_KWH = 200, 75  # a year. Only washes can be made cheaper at no cost
_FEWEST_WASHES = 4
_LEAST_FRIDGE_KWH_A_YEAR = 50  # with less, most of its cycles were missed
_MOST_OVERLAPPING = 0.1  # of one fridge's runs. With more, the entry holds several fridges
_WITHOUT_BUYING = {
    "fridge": "Check the door seal, the ice inside and the dust on the coils, and set it no colder than needed.",
    "washing_machine": "Most of it heats water, so wash at 30 °C or cold.",
    "dishwasher": "Most of it heats water, so use the eco programme.",
    "tumble_dryer": "Spin at the highest speed first, and clean its filter.",
}


@dataclass(frozen=True)
class Comparison:
    """The saving is a year's, from coming down to `typical`, or for a fridge from buying a new one."""

    name: str
    appliance_id: int | None  # null for always-on
    unit: Literal["W", "kWh a year", "kWh a wash"]
    own: float
    typical: float
    is_high: bool
    saving_kwh: float
    saving_cost: float | None
    payback_years: float | None  # of a new appliance, where the currency has a price to reckon with


def compare(recent: Recent) -> list[Comparison]:
    """Always-on, and each fridge and washing appliance whose name is sure."""
    always_on = compare_always_on(recent)
    return [*([always_on] if always_on else []), *(comparison for _, comparison in _compare_appliances(recent))]


def compare_always_on(recent: Recent) -> Comparison | None:
    daily_kwh = recent.days.always_on_kwh[recent.days.within(recent.last(LATELY_DAYS))]
    if not len(daily_kwh) or recent.history.model.supply.hidden_battery:  # it hides the base load on most days
        return None
    own_w, region = float(np.median(daily_kwh)) / KWH_A_DAY_PER_W, _region(recent)
    is_coarse = not len(recent.runs) and not recent.watch.seen_ms(recent.span)
    typical_w = region.coarse_always_on_w if is_coarse else region.always_on_w
    saving_kwh = round(max(own_w - typical_w, 0.0) * KWH_A_YEAR_PER_W, 1)
    saving_cost, is_high = rounded(recent.cost(saving_kwh), 2), own_w >= _HIGH * typical_w
    return Comparison("Always on", None, "W", round(own_w, 2), typical_w, is_high, saving_kwh, saving_cost, None)


def above_typical(recent: Recent) -> Iterator[Finding]:
    for appliance, comparison in _compare_appliances(recent):
        if not comparison.is_high:
            continue
        own, typical, yearly_kwh = (
            words.kwh(comparison.own),
            words.kwh(comparison.typical),
            recent.yearly_kwh(appliance),
        )
        if appliance.type == "fridge":
            new_kwh = _region(recent).new_fridge_kwh_a_year
            title = f"{appliance.name} uses {comparison.own / new_kwh:.1f} times what a new one would"
            evidence = (
                f"At its rate of the last weeks it uses {own} a year. A typical fridge-freezer uses {typical}, and a "
                f"new one about {words.kwh(new_kwh)}. Large ones use more, and two alike may be counted as one."
            )
        else:
            title = f"{appliance.name} uses {own} a wash"
            evidence = (
                f"A typical one uses {typical}. In all, yours comes to {recent.amount(yearly_kwh, appliance)} a year."
            )
        yield recent.finding(
            "above_typical",
            title,
            evidence,
            _WITHOUT_BUYING[appliance.type] + _on_buying(recent, comparison),
            appliance=appliance,
            yearly_kwh=comparison.saving_kwh,
            payback_years=comparison.payback_years,
        )


def _region(recent: Recent) -> _Region:
    """Where the time zone says nothing, the higher figures keep an ordinary home from being called wasteful."""
    return _AT_230_V if voltage_hint(recent.history.settings.timezone) < 0 else _AT_120_V


def _compare_appliances(recent: Recent) -> Iterator[tuple[Appliance, Comparison]]:
    for appliance in recent.appliances("fridge", *_KWH_A_WASH) if recent.covered_days >= FEWEST_DAYS else ():
        runs = recent.runs_of(appliance)
        if appliance.confidence < CONFIDENT or len(runs) < _FEWEST_WASHES:
            continue
        unit: Literal["kWh a year", "kWh a wash"]
        if appliance.type == "fridge":
            overlapping = np.mean(runs["start_ms"][1:] < runs["end_ms"][:-1])
            daily_kwh = recent.days.kwh_of(appliance)[recent.days.within(recent.span)]
            daily_kwh = daily_kwh[daily_kwh > 0]  # it runs every day, but days of coarse readings do not show it
            if overlapping > _MOST_OVERLAPPING or len(daily_kwh) < FEWEST_DAYS:
                continue
            region = _region(recent)
            unit, own, typical = "kWh a year", float(daily_kwh.mean()) * YEAR_DAYS, region.fridge_kwh_a_year
            if own < _LEAST_FRIDGE_KWH_A_YEAR:
                continue
            saving_kwh = max(own - region.new_fridge_kwh_a_year, 0.0)
            is_high = saving_kwh >= _LEAST_FRIDGE_SAVING_KWH
        else:
            unit, own, typical = "kWh a wash", float(np.median(runs["kwh"])), _KWH_A_WASH[appliance.type]
            saving_kwh = max(1 - typical / own, 0.0) * float(runs["kwh"].sum()) * YEAR_S / recent.covered_s
            is_high = own >= _HIGH * typical and saving_kwh >= _LEAST_WASH_SAVING_KWH
        cost, price = rounded(recent.cost(saving_kwh, appliance), 2), _NEW_PRICE.get(recent.tariffs.currency or "")
        years = round(price / cost, 1) if price and cost and cost > 0 else None
        figures = round(own, 2), typical, is_high, round(saving_kwh, 1), cost, years
        yield appliance, Comparison(appliance.name, appliance.id, unit, *figures)


def _on_buying(recent: Recent, comparison: Comparison) -> str:
    cost, years, currency = comparison.saving_cost, comparison.payback_years, recent.tariffs.currency
    if cost is None or cost <= 0:
        return ""
    if years is None:
        return f" A new one pays for itself in ten years if it costs under {words.money(10 * cost, currency, 0)}."
    new = f" A new one at {words.money(_NEW_PRICE[currency or ''], currency, 0)}"
    if years > _LIFE_YEARS:
        return f"{new} would take {years:.0f} years to pay for itself, so keep this one while it works."
    return f"{new} would pay for itself in {words.count(max(round(years), 1), 'year')}."
