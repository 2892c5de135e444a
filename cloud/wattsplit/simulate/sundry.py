"""Simulated loads that the engine has no name for. They are what it must not mistake for the others."""

import numpy as np

from wattsplit.simulate.parts import (
    DAY_S,
    DAYTIME,
    EVENING,
    HOUR_S,
    MEALS,
    MINUTE_S,
    MORNING,
    Profile,
    Uses,
    Workshop,
    flat,
    overlay,
)


def light(shop: Workshop) -> Uses:
    watts, usual_s = shop.between(12, 330), shop.between(2, 150) * MINUTE_S
    per_day = min(shop.between(0.7, 8), 5 * HOUR_S / usual_s)
    return shop.uses(per_day, EVENING, lambda: flat(watts, min(shop.around(usual_s, 1.0), 9 * HOUR_S)))


def screen(shop: Workshop) -> Uses:
    """A television or a computer."""
    watts, unrest, pace_s = shop.between(35, 260), shop.between(0.02, 0.25), shop.between(3, 120)

    def watch() -> Profile:
        seconds = min(shop.around(2 * HOUR_S, 0.7), 10 * HOUR_S)
        return watts * np.exp(unrest * shop.jumps(seconds, pace_s))

    return shop.uses(shop.between(0.6, 2.5), EVENING + DAYTIME, watch)


def iron(shop: Workshop) -> Uses:
    """An iron, a grill or a fryer."""
    watts, on_s = shop.between(800, 1600 if shop.low_voltage else 2500), shop.between(10, 45)
    off_s = on_s * shop.between(1, 8)

    def press() -> Profile:
        return shop.thermostat(watts, shop.between(40, 300), on_s, off_s, shop.around(22 * MINUTE_S, 0.7))

    return shop.uses(shop.between(0.08, 0.6), DAYTIME, press)


def coffee_maker(shop: Workshop) -> Uses:
    watts, brew_s, warm_s = shop.between(750, 1500), shop.between(25, 500), shop.between(3, 90) * MINUTE_S
    on_s, off_s = shop.between(4, 25), shop.between(40, 300)

    def brew() -> Profile:
        return shop.thermostat(watts, shop.around(brew_s, 0.2), on_s, off_s, shop.around(warm_s, 0.5))

    return shop.uses(shop.between(0.5, 2.5), MEALS, brew)


def hair_dryer(shop: Workshop) -> Uses:
    """A hair dryer or a vacuum cleaner."""
    watts, inrush = shop.between(650, 1750 if shop.low_voltage else 2100), shop.between(1, 2)
    unrest = shop.between(0.003, 0.05)

    def blow() -> Profile:
        profile = shop.motor(watts * (0.55 if shop.chance(0.2) else 1), shop.around(170, 0.8), inrush)
        profile *= 1 + unrest * shop.jumps(len(profile), 8)
        return np.concatenate([profile, flat(0, shop.between(5, 200)), blow()]) if shop.chance(0.45) else profile

    return shop.uses(shop.between(0.15, 1.5), MORNING + DAYTIME, blow)


def boiler(shop: Workshop) -> Uses:
    """The pump or the fans of a gas boiler or furnace."""
    watts = shop.between(250, 850) if shop.low_voltage else shop.between(50, 160)
    on_s, lead_s, lead_w = shop.between(4, 45) * MINUTE_S, shop.between(15, 70), watts * shop.between(0.15, 0.5)
    creep, together = shop.rng.uniform(-0.15, 0.15), shop.chance(0.35)
    off_s, rests_at_night = on_s * shop.between(0.5, 4), shop.chance(0.5 if shop.low_voltage else 0.9)

    def cycle(at_s: float) -> tuple[Profile, float]:
        seconds = shop.around(on_s, 0.3) * (4 if shop.chance(0.1) else 1)
        profile = overlay(
            flat(lead_w, seconds),
            shop.motor(watts, seconds + lead_s * (not together), 2.5, creep, 200),
            lead_s * (not together),
        )
        rest_s = shop.around(off_s, 0.5) * (shop.between(3, 20) if shop.chance(0.15) else 1)
        if rests_at_night and (at_s + rest_s + 2 * HOUR_S) % DAY_S < 8 * HOUR_S:
            rest_s += 8 * HOUR_S - (at_s + rest_s + 2 * HOUR_S) % DAY_S
        return profile, rest_s

    return shop.cycles(cycle)


def pump(shop: Workshop) -> Uses:
    """Anything that cycles briefly round the clock: a well pump, a hot tap, an aquarium heater."""
    watts, on_s, off_s = shop.between(40, 1300), shop.between(8, 240), shop.between(8, 200) * MINUTE_S
    inrush, spread = shop.between(1, 4), shop.between(0.05, 0.8)
    return shop.cycles(lambda _: (shop.motor(watts, shop.around(on_s, 0.2), inrush), shop.around(off_s, spread)))


def clutter(shop: Workshop) -> Uses:
    """The many small things of a busy household, too mixed to count one by one."""
    watts, pace_s, drift_s = shop.between(50, 600), shop.between(40, 900), shop.between(600, 5000)
    unrest = shop.between(0.05, 0.5)

    def bustle() -> Profile:
        seconds = min(shop.around(3 * HOUR_S, 0.7), 12 * HOUR_S)
        level = 0.6 * shop.wander(seconds, drift_s) + unrest * shop.jumps(seconds, pace_s)
        return watts * np.exp(level) * np.sin(np.linspace(0.05, 3.09, len(level))) ** 0.6

    return shop.uses(shop.between(1, 3), EVENING + DAYTIME, bustle)


def gadget(shop: Workshop) -> Uses:
    """Anything else: any size, length and steadiness."""
    watts, usual_s = shop.between(30, 1500 if shop.low_voltage else 2400), shop.between(5, 3000)
    usual_s = min(usual_s, shop.between(400_000, 2_000_000) / watts)
    spread, unrest, inrush = shop.between(0.01, 0.3), shop.between(0.003, 0.2), shop.between(1, 3)

    def use() -> Profile:
        profile = shop.motor(shop.around(watts, spread), shop.around(usual_s, 0.9), inrush)
        return profile * np.exp(unrest * shop.jumps(len(profile), shop.between(3, 100)))

    return shop.uses(shop.between(0.2, 7), DAYTIME + EVENING, use)
