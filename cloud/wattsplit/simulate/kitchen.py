"""Simulated cold and cooking appliances."""

import numpy as np

from wattsplit.simulate.parts import (
    DAY_S,
    DAYTIME,
    DINNER,
    HOUR_S,
    MEALS,
    MINUTE_S,
    Profile,
    Uses,
    Workshop,
    flat,
    overlay,
)


def fridge(shop: Workshop) -> Uses:
    watts = shop.between(90, 230) if shop.low_voltage else shop.between(36, 160)
    on_s = shop.between(7, 60) * MINUTE_S
    off_s = float(np.clip(on_s * shop.between(0.6, 3.5), 10 * MINUTE_S, 110 * MINUTE_S))
    inrush, excess, settle_s = shop.between(1.3, 12), shop.between(0.04, 0.35), shop.between(20, 400)
    sag, spread = shop.between(0.01, 0.12), shop.between(0.03, 0.4)
    defrost_w = shop.between(350, 600) if shop.low_voltage else shop.between(120, 300)
    defrost_share = shop.chance(0.85 if shop.low_voltage else 0.35) * (on_s + off_s) / (shop.between(14, 60) * HOUR_S)
    defrost_s, hump = shop.between(8, 25) * MINUTE_S, shop.between(0.01, 0.2) * shop.chance(0.4)

    def cycle(at_s: float) -> tuple[Profile, float]:
        opened = 1 + 0.15 * np.sin(2 * np.pi * (at_s / DAY_S - 0.45))
        defrosting = shop.chance(defrost_share)
        seconds = (
            shop.around(on_s, spread) * opened * (shop.between(1.3, 3.5) if defrosting or shop.chance(0.06) else 1)
        )
        profile = shop.motor(shop.around(watts, 0.015), seconds, inrush, shop.around(excess, 0.2), settle_s)
        t_s = np.arange(len(profile))
        profile *= 1 + sag * np.exp(-t_s / on_s) - hump * np.exp(-t_s / 25)
        if defrosting:
            heater = flat(defrost_w, shop.around(defrost_s, 0.15))
            profile = np.concatenate([heater, flat(0, shop.between(60, 600)), profile])
        return profile, shop.around(off_s, spread) / opened

    return shop.cycles(cycle)


def kettle(shop: Workshop) -> Uses:
    if shop.low_voltage:
        watts = shop.between(1150, 1550)
    else:
        watts = shop.between(2550, 3050) if shop.chance(0.55) else shop.between(1700, 2400)
    usual_j = shop.between(150_000, 480_000)  # half a litre to a litre and a half

    def boil() -> Profile:
        joules = shop.between(25_000, 120_000) if shop.chance(0.12) else min(shop.around(usual_j, 0.35), 680_000)
        return shop.motor(watts, joules / watts, 1, 0.015)

    return shop.uses(shop.between(0.5, 9), MEALS + DAYTIME, boil)


def microwave(shop: Workshop) -> Uses:
    watts = shop.between(1200, 1950) if shop.low_voltage else shop.between(1000, 1600)
    usual_s, pulse_s, fan_w = shop.between(45, 170), shop.between(15, 32), shop.between(25, 90)
    sag, pulsed_share = shop.between(0.02, 0.1), shop.between(0.03, 0.3)

    def heat() -> Profile:
        seconds = shop.around(usual_s, 0.7)
        seconds = max(round(seconds / 30) * 30 if seconds > 45 else round(seconds / 10) * 10, 10)
        profile = shop.motor(shop.around(watts, 0.015) * (1 - sag), seconds * shop.between(0.9, 1.01), 1, sag, 150)
        profile *= 1 + 0.006 * shop.wander(len(profile), 6)
        if shop.chance(pulsed_share):
            t_s = np.arange(2 * len(profile))
            profile = np.where(t_s % pulse_s < pulse_s * shop.between(0.3, 0.8), np.repeat(profile, 2), fan_w)
        profile[: shop.count(1, 3)] = fan_w * shop.between(1, 5)  # the magnetron's filament warms up first
        return np.concatenate([profile, flat(0, shop.between(5, 150)), heat()]) if shop.chance(0.3) else profile

    return shop.uses(shop.between(0.3, 5), MEALS, heat)


def toaster(shop: Workshop) -> Uses:
    watts, usual_s = shop.between(680, 1150) * (1.7 if shop.chance(0.12) else 1), shop.between(100, 210)

    def toast() -> Profile:
        profile = shop.motor(watts, shop.around(usual_s, 0.15), 1, 0.02, 10)
        again = [flat(0, shop.between(5, 60)), flat(watts, usual_s * shop.between(0.2, 1))]
        return np.concatenate([profile, *again]) if shop.chance(0.25) else profile

    return shop.uses(shop.between(0.3, 1.6), MEALS[:2], toast)


def oven(shop: Workshop) -> Uses:
    watts = shop.between(2400, 4400) if shop.low_voltage else shop.between(1700, 3300)
    fan_w, first_s = shop.between(15, 70), shop.between(5, 14) * MINUTE_S
    on_s = shop.between(20, 220)
    off_s, grill_w = on_s * shop.between(0.8, 3.5), watts * shop.between(0.7, 1.2)

    def bake() -> Profile:
        if shop.chance(0.15):  # the grill
            return shop.thermostat(grill_w, shop.between(200, 900), shop.between(90, 700), shop.between(20, 150), 900)
        total_s = shop.around(45 * MINUTE_S, 0.5)
        return fan_w + shop.thermostat(watts, shop.around(first_s, 0.25), on_s, shop.around(off_s, 0.2), total_s)

    return shop.uses(shop.between(0.15, 0.9), DINNER, bake)


def hob(shop: Workshop) -> Uses:
    rings_w = [shop.between(1000, 1500), shop.between(1500, 2500)]
    cycle_s = shop.between(15, 70)

    def ring() -> Profile:
        duty = shop.between(0.15, 0.7)
        first_s, total_s = shop.between(40, 420), shop.around(16 * MINUTE_S, 0.5)
        return shop.thermostat(rings_w[shop.count(0, 1)], first_s, cycle_s * duty, cycle_s * (1 - duty), total_s)

    def cook() -> Profile:
        return overlay(ring(), ring(), shop.between(30, 700)) if shop.chance(0.4) else ring()

    return shop.uses(shop.between(0.4, 1.8), MEALS + DINNER, cook)
