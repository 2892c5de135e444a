"""The appliances that cost most, and what can be done about each kind."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wattsplit.core import words
from wattsplit.core.kinds import UNKNOWN
from wattsplit.core.span import DAY_MS, MINUTE_MS, QUARTER_MS, Span
from wattsplit.engine.auto.place import voltage_hint
from wattsplit.engine.model import CONFIDENT, Appliance
from wattsplit.engine.usage import JOULES_PER_KWH
from wattsplit.results.findings.days import by_hour, kwh_of, usual_hours
from wattsplit.results.findings.finding import Finding
from wattsplit.results.findings.recent import FEWEST_DAYS, YEAR_DAYS, YEAR_S, Recent

SEASONAL_TYPES = ("heat_pump", "space_heater", "dehumidifier")
_MOST_LISTED = 3
_LEAST_SHARE, _LEAST_KWH_A_YEAR = 0.05, 100
_FEWEST_DAYS_USED = 2
_DAYS_FOR_A_YEAR = 300  # with data, for every season to be in them
# A tank's element is smaller than a shower's, and heats for longer. In North America it may have 5.5 kW.
_SHOWER_W, _SHOWER_AT_230_V_W, _LONGEST_SHOWER_MS = 6500, 5000, 20 * MINUTE_MS
_WEEKS_A_YEAR = YEAR_DAYS / 7

_ADVICE = {
    "kettle": "Boil only the water that you need.",
    "dishwasher": "Run it full, on the eco programme.",
    "washing_machine": "Run it full, at 30 °C or cold.",
    "tumble_dryer": "Spin at the highest speed first, and dry on a line when you can.",
    "oven": "Cook several dishes at once, keep lids on pans, and use the microwave for small portions.",
    "hob": "Keep lids on pans, and heat only the water that you need.",
    "water_heater": "Use less hot water, lag the tank and its pipes, and heat it only before you need it.",
    "heat_pump": "Set it a degree closer to the temperature outside, and keep its filters clean.",
    "space_heater": "Heat only the room that you are in, with a thermostat and a timer. A heat pump needs far less.",
    "ev_charger": "Charge in your tariff's cheapest hours. If it has none, compare tariffs that do.",
    "lighting": "Replace halogen and filament bulbs with LEDs, beginning with those that are on longest.",
    "television": "Lower its brightness, and let it switch itself off.",
    "computer": "Let it sleep when it is idle.",
    "pump": "Run it on a timer, or at a lower speed.",
    "fan": "Run it on a timer, or at a lower speed.",
    "dehumidifier": "Set it to a higher humidity, and keep the doors of its room shut.",
    "hot_tub": "Keep it covered, and lower its temperature between uses.",
}
_COUNTED_IN_LOADS = ("dishwasher", "washing_machine", "tumble_dryer")


@dataclass(frozen=True)
class _Use:
    appliance: Appliance
    start_ms: int
    kwh_a_day: float
    holds_all_year: bool

    @classmethod
    def of(cls, recent: Recent, appliance: Appliance) -> "_Use | None":
        """Over as much of a year as the home has had it. None if it is out of use."""
        days, kwh = recent.days, recent.days.kwh_of(appliance)
        lately, year = days.within(recent.span), days.within(recent.last(YEAR_DAYS))
        if appliance.type == "fridge" or np.count_nonzero(kwh[lately]) < _FEWEST_DAYS_USED:
            return None
        # Weeks of heating say nothing of a year, and a load with no name may be a heater.
        if appliance.type in (*SEASONAL_TYPES, UNKNOWN):
            holds_all_year = last_years_kwh(recent, appliance) is not None
            judged = year if holds_all_year else lately
        else:
            holds_all_year, judged = True, lately | year & (kwh.cumsum() > 0)
        return cls(appliance, int(days.start_ms[judged][0]), float(kwh[judged].mean()), holds_all_year)


def large_costs(recent: Recent) -> Iterator[Finding]:
    """Fridges are left to the comparison with typical ones, since nobody can use a fridge less."""
    if recent.covered_days < FEWEST_DAYS:
        return
    uses = [use for one in recent.history.roster.appliances.values() if (use := _Use.of(recent, one))]
    uses.sort(key=lambda use: -(recent.cost(use.kwh_a_day, use.appliance) or use.kwh_a_day))
    for use in uses[:_MOST_LISTED]:
        appliance, yearly_kwh = use.appliance, use.kwh_a_day * YEAR_DAYS
        # What it has used is told as it was measured, with no gaps filled.
        energy = recent.year.between(
            Span(min(use.start_ms, recent.span.start_ms), recent.end_ms).rounded_out(QUARTER_MS)
        )
        kwh, days = float(kwh_of(energy, appliance).sum()), energy.quarters["covered_s"].sum() * 1000 / DAY_MS
        share = kwh / energy.quarters["total_kwh"].sum()
        if share < _LEAST_SHARE or yearly_kwh < _LEAST_KWH_A_YEAR:
            continue
        hours = usual_hours(by_hour(recent.energy, kwh_of(recent.energy, appliance), recent.clock))
        note = recent.estimate_note(appliance, Span(use.start_ms, recent.end_ms))
        yield recent.finding(
            "large_cost",
            f"{appliance.name} takes {'about ' if note else ''}{words.percent(share)} of your electricity",
            f"It used {words.kwh(kwh)} in the last {days:.0f} days with readings. It runs {hours}.",
            advice_on(recent, appliance),
            appliance=appliance,
            yearly_kwh=yearly_kwh if use.holds_all_year else None,
            episode_kwh=None if use.holds_all_year else kwh,
            estimate_note=note,
        )


def last_years_kwh(recent: Recent, appliance: Appliance) -> float | None:
    """What it really used in a year, if so much is known."""
    year = recent.days.within(recent.last(YEAR_DAYS))
    return float(recent.days.kwh_of(appliance)[year].mean()) * YEAR_DAYS if year.sum() >= _DAYS_FOR_A_YEAR else None


def advice_on(recent: Recent, appliance: Appliance) -> str:
    if appliance.type == UNKNOWN and appliance.confidence < CONFIDENT:
        return "Work out what it is from the times at which it runs, and name it."
    runs = recent.runs_of(appliance)
    advice = _ADVICE.get(appliance.type, "See whether it could run less often, or for a shorter time.")
    if len(runs) and appliance.type == "water_heater":
        watts, length_ms = np.median(runs["watts"]), np.median(runs["end_ms"] - runs["start_ms"])
        least_w = _SHOWER_AT_230_V_W if voltage_hint(recent.history.settings.timezone) < 0 else _SHOWER_W
        if watts >= least_w and length_ms <= _LONGEST_SHOWER_MS:
            minute_kwh = watts * 60 / JOULES_PER_KWH * len(runs) * YEAR_S / recent.covered_s
            advice = (
                f"A shower takes about {words.duration(length_ms / 1000)}. "
                f"A minute less each time would save {recent.amount(minute_kwh, appliance)} a year."
            )
    elif appliance.type in _COUNTED_IN_LOADS and len(runs) >= 2 * recent.covered_days / 7:
        load_kwh = float(np.median(runs["kwh"]))
        advice += f" One load fewer a week would save {recent.amount(load_kwh * _WEEKS_A_YEAR, appliance)} a year."
    return advice if appliance.confidence >= CONFIDENT else f"The name is a guess, so check that first. {advice}"
