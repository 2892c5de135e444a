"""Simulated loads that are large or run for hours: hot water, heating, cooling and cars."""

import numpy as np

from wattsplit.simulate.parts import DAY_S, EVENING, HOUR_S, MINUTE_S, MORNING, Profile, Uses, Workshop, flat


def water_heater(shop: Workshop) -> Uses:
    if not shop.low_voltage and shop.chance(0.55):
        return _shower(shop)
    watts = shop.between(3400, 5200) if shop.low_voltage else shop.between(1500, 3300)
    top_up_s, rest_s = shop.between(700_000, 2_200_000) / watts, shop.between(1.5, 6) * HOUR_S
    if not shop.low_voltage and shop.chance(0.4):  # a tank on a timer
        timer = ((shop.rng.uniform(0, 6), 0.02),)
        return shop.uses(0.9, timer, lambda: flat(watts, shop.around(16_000_000, 0.3) / watts))

    def cycle(at_s: float) -> tuple[Profile, float]:
        drawn = at_s % DAY_S > 6.5 * HOUR_S and shop.chance(0.45)
        seconds = shop.around(7_000_000, 0.5) / watts if drawn else shop.around(top_up_s, 0.12)
        return flat(watts, seconds), shop.around(rest_s, 0.15) * (shop.between(0.2, 1) if drawn else 1)

    return shop.cycles(cycle)


def _shower(shop: Workshop) -> Uses:
    watts, usual_s = shop.between(6800, 10_500), shop.between(3.5, 10) * MINUTE_S

    def shower() -> Profile:
        return flat(watts * (0.55 if shop.chance(0.05) else 1), shop.around(usual_s, 0.35))

    return shop.uses(shop.between(0.5, 3), MORNING, shower)


def heat_pump(shop: Workshop) -> Uses:
    return _modulating(shop) if shop.chance(0.4) else _fixed_speed(shop)


def _fixed_speed(shop: Workshop) -> Uses:
    watts = shop.between(1400, 4200) if shop.chance(0.8) else shop.between(600, 1400)
    on_s, peak, duty = shop.between(8, 45) * MINUTE_S, shop.rng.choice([0.25, 0.68]), shop.between(0.15, 0.55)
    build_up, settle_s, inrush = shop.between(0.06, 0.3), shop.between(40, 300), shop.between(1.5, 4)
    weather = shop.rng.standard_normal(int(shop.days) + 2)

    def cycle(at_s: float) -> tuple[Profile, float]:
        demand = 0.7 * np.cos(2 * np.pi * (at_s / DAY_S - peak)) + 0.5 * weather[int(at_s // DAY_S)]
        share = float(np.clip(duty * np.exp(demand), 0.03, 0.85))
        seconds = shop.around(on_s, 0.25) * (0.6 + share) / (1.3 - share)
        profile = shop.motor(watts * (1 + 0.04 * demand), seconds, inrush, -build_up, settle_s)
        return profile * (1 + 0.01 * shop.wander(len(profile), 120)), len(profile) * (1 - share) / share

    return shop.cycles(cycle)


def _modulating(shop: Workshop) -> Uses:
    watts, on_s, off_s = shop.between(600, 2600), shop.between(0.7, 5) * HOUR_S, shop.between(0.3, 4) * HOUR_S
    ramp_s, swing, pace_s = shop.between(20, 500), shop.between(0.1, 0.35), shop.between(600, 3000)

    def cycle(at_s: float) -> tuple[Profile, float]:
        t_s = np.arange(int(min(shop.around(on_s, 0.5), 11 * HOUR_S)))
        level = shop.around(watts, 0.2) * np.exp(swing * shop.wander(len(t_s), pace_s))
        return level * (1 - 0.8 * np.exp(-t_s / ramp_s)), shop.around(off_s, 0.6)

    return shop.cycles(cycle)


def space_heater(shop: Workshop) -> Uses:
    watts = shop.between(750, 1550) if shop.low_voltage else shop.between(800, 2500)
    on_s, usual_s = shop.between(70, 900), shop.between(1.5, 7) * HOUR_S
    off_s, steady = on_s * shop.between(0.5, 2.5), shop.chance(0.25)

    def heat() -> Profile:
        seconds = shop.around(usual_s, 0.5)
        first_s = seconds / 2 if steady else shop.between(10, 50) * MINUTE_S
        return shop.thermostat(watts, first_s, on_s, off_s, 0 if steady else seconds)

    return shop.uses(shop.between(0.3, 1.5), EVENING, heat)


def ev_charger(shop: Workshop) -> Uses:
    ratings_w = [1400, 3300, 3800, 6600, 7600, 9600, 11_500] if shop.low_voltage else [2300, 3600, 7200, 7200, 11_000]
    watts, ramp_s = shop.around(shop.rng.choice(ratings_w), 0.03), shop.between(2, 40)
    usual_j, taper_s = shop.between(7, 25) * 3.6e6, shop.between(5, 45) * MINUTE_S * shop.chance(0.6)
    habit = ((shop.rng.uniform(22.5, 25.5), 0.03),) if shop.chance(0.5) else ((18.5, 2.0),)

    def charge() -> Profile:
        t_s = np.arange(int(np.clip(shop.around(usual_j, 0.45) / watts, 0.6 * HOUR_S, 11 * HOUR_S)))
        profile = watts * np.minimum((t_s + 1) / ramp_s, 1) * (1 + 0.003 * shop.wander(len(t_s), 300))
        if taper_s and shop.chance(0.7):  # the battery is nearly full
            return np.concatenate([profile, watts * np.exp(-1.6 * np.arange(int(taper_s)) / taper_s)])
        return profile

    return shop.uses(shop.between(0.25, 0.9), habit, charge)
