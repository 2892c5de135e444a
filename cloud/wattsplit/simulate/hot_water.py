"""Simulated water heating: tanks, which store heat, and showers and flow heaters, which do not."""

import numba
import numpy as np

from wattsplit.core.arrays import Flags, Floats
from wattsplit.simulate.circumstances import DAY_S, HOUR_S, MINUTE_S
from wattsplit.simulate.climate import STEP_S, stretches
from wattsplit.simulate.parts import DAYTIME, MEALS, MORNING, Profile, Uses, Workshop, flat

_KWH_J = 3.6e6
_MOST_HEATING_S = 10 * HOUR_S  # a day, or the household would have bought a stronger heater


def _tank_calls(shop: Workshop, heat_w: float, tank_kwh: float, timed: bool) -> Flags:
    """When a tank's thermostat is closed. Heat leaves through the walls and with each draw."""
    t_s = np.arange(0, shop.days * DAY_S, STEP_S)
    scale = min(tank_kwh / 8, 1.0)
    lost_j = np.full(len(t_s), STEP_S * shop.between(35, 130) * scale**0.5)
    per_day, daily_j = shop.between(2, 9), shop.between(2, 11) * _KWH_J * scale * shop.home.size**0.35
    daily_j = min(daily_j, heat_w * _MOST_HEATING_S)
    for at_s in shop.times_s(per_day, MORNING + MEALS):
        lost_j[int(at_s / STEP_S) :][:30] += shop.around(0.7 * daily_j / per_day, 0.85) / 30
    allowed = np.full(len(t_s), not timed)
    for usual_hour in (0.5, 15)[: shop.count(1, 2) * timed]:
        from_s, for_s = shop.rng.normal(usual_hour, 2.2) * HOUR_S, shop.between(1, 8) * HOUR_S
        allowed |= (t_s - from_s) % DAY_S < for_s
    band_j = shop.between(0.2, 1.4) * _KWH_J * scale
    return _tank(lost_j, allowed, heat_w * STEP_S, band_j, tank_kwh * _KWH_J)


@numba.njit(cache=True)
def _tank(lost_j: Floats, allowed: Flags, heat_j: float, band_j: float, full_j: float) -> Flags:
    calls, missing_j, closed = np.zeros(len(lost_j), np.bool_), band_j / 2, False
    for step in range(len(lost_j)):
        closed = missing_j > (0 if closed else band_j)
        calls[step] = closed and allowed[step]
        missing_j = min(missing_j + lost_j[step] - heat_j * calls[step], full_j)
    return calls


def water_heater(shop: Workshop) -> Uses:
    """A tank with an element, left on or on a timer."""
    watts, timed = shop.rating_w((900, 4400), (3000, 5600)), shop.chance(0.06 if shop.low_voltage else 0.35)
    if shop.chance(0.35 if shop.low_voltage else 0.2):  # a small, old or imported one
        watts = shop.between(500, 3200)
    calls = _tank_calls(shop, watts, shop.between(3.5, 16), timed)
    return ((start_s + shop.count(0, STEP_S - 1), flat(watts, seconds)) for start_s, seconds in stretches(calls))


def small_water_heater(shop: Workshop) -> Uses:
    """A few litres under a sink."""
    watts = shop.rating_w((1200, 2400), (1200, 1500))
    calls = _tank_calls(shop, watts, shop.between(0.5, 2), timed=False)
    return ((start_s, flat(watts, seconds)) for start_s, seconds in stretches(calls))


def switched_water_heater(shop: Workshop) -> Uses:
    """A tank that is switched on by hand before a bath, and now and then forgotten."""
    watts, usual_j = shop.between(1800, 4500), shop.between(0.9, 6) * _KWH_J
    top_up_s, rest_s = shop.between(300_000, 1_800_000) / watts, shop.between(15, 120) * MINUTE_S

    def heat() -> Profile:
        left_on_s = shop.between(1, 8) * HOUR_S * shop.chance(0.2)
        return shop.thermostat(watts, shop.around(usual_j, 0.4) / watts, top_up_s, rest_s, left_on_s)

    return shop.uses(shop.between(0.25, 2), MORNING + DAYTIME, heat)


def heat_pump_water_heater(shop: Workshop) -> Uses:
    """Its compressor draws more as the water warms. After a large draw, an element may help."""
    watts, rise = shop.between(330, 950), shop.between(0.1, 0.45)
    element_w = shop.rating_w((1200, 2000), (4000, 5000)) * shop.chance(0.5)
    for start_s, seconds in stretches(_tank_calls(shop, 3 * watts, shop.between(8, 16), shop.chance(0.3))):
        profile = shop.motor(watts, seconds, 3, -0.2, 60) * np.linspace(1 - rise * min(seconds / 9000, 1), 1, seconds)
        if seconds > 2 * HOUR_S and shop.chance(0.35):
            profile[shop.count(0, 900) :][: shop.count(400, 2400)] += element_w
        yield start_s, profile


def shower(shop: Workshop) -> Uses:
    watts, usual_s = (
        shop.between(6500, 11_000) if shop.chance(0.8) else shop.between(3500, 14_000),
        shop.between(3, 13) * MINUTE_S,
    )
    on_half = shop.between(0.02, 0.3)

    def wash() -> Profile:
        profile = flat(watts * (0.55 if shop.chance(on_half) else 1), shop.around(usual_s, 0.4))
        return shop.interrupted(profile, shop.count(1, 3) * shop.chance(0.2), 40)

    return shop.uses(shop.between(0.4, 3.5), MORNING, wash)


def flow_heater(shop: Workshop) -> Uses:
    """It heats water for the whole home as it is drawn, and its power follows the flow."""
    watts = shop.between(9000, 22_000)

    def draw() -> Profile:
        seconds, share = (shop.around(360, 0.4), 1.0) if shop.chance(0.25) else (shop.around(35, 0.8), 0.5)
        return shop.around(watts * share, 0.2) * (1 + 0.07 * shop.jumps(seconds, 40))

    return shop.uses(shop.between(3, 12), MORNING + MEALS, draw)
