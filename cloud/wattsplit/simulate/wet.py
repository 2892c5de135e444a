"""Simulated dishwashers, washing machines and dryers: programmes of many steps."""

from functools import partial

import numpy as np

from wattsplit.simulate.parts import DAYTIME, EVENING, MINUTE_S, Profile, Uses, Workshop, flat, overlay


def dishwasher(shop: Workshop) -> Uses:
    heater_w = shop.between(600, 1250) if shop.low_voltage else shop.between(1650, 2300)
    if not shop.low_voltage and shop.chance(0.15):
        heater_w = shop.between(1000, 3000)
    pump_w = shop.between(100, 330) if shop.low_voltage else shop.between(35, 150)
    drain_w = shop.between(15, 50) * (3 if shop.low_voltage else 1)
    dry_w = heater_w * (shop.between(0.45, 1.0) if shop.chance(0.5) else 1) * shop.chance(0.7 * shop.low_voltage)

    pauses, pause_s = shop.count(1, 5) * shop.chance(0.2), shop.between(4, 40)
    pulses, inrush = shop.count(2, 8) * shop.chance(0.4), shop.between(1, 2.5)

    def plan() -> list[tuple[float, float, float]]:
        """Each fill's minutes of pumping before, during and after heating."""
        slow = shop.between(1.1, 1.7) if shop.low_voltage else 1.0

        def lead(longest: float) -> float:
            return shop.between(0.3, longest) * shop.chance(0.5 if shop.low_voltage else 0.85)

        fills = [(shop.between(2, 14), shop.between(2, 8) * shop.chance(0.2), 0.1) for _ in range(shop.count(0, 2))]
        fills.append((lead(6), slow * shop.between(6, 23), shop.between(0.5, 55 / slow**3)))
        for _ in range(shop.count(0, 2)):
            fills.append((shop.between(1.5, 12), shop.between(1.5, 14) * shop.chance(0.3), shop.between(0.3, 8)))
        return [*fills, (lead(4), slow * shop.between(6, 21) * shop.chance(0.94), shop.between(0.05, 4))]

    plans, dry_s = [plan() for _ in range(3)], shop.between(6, 25) * MINUTE_S

    def wash() -> Profile:
        parts = []
        for before, heating, after in plans[0 if shop.chance(0.7) else shop.count(1, 2)]:
            heater = flat(heater_w * (heating > 0), shop.around(heating * MINUTE_S, 0.1))
            pump = shop.motor(pump_w, (before + after) * MINUTE_S + len(heater), inrush)
            pump *= 1 + 0.05 * shop.jumps(len(pump), 40)
            fill = overlay(pump, heater, before * MINUTE_S)
            parts += [flat(drain_w, shop.between(25, 60)), flat(5, shop.between(30, 110))]
            parts.append(shop.interrupted(fill, pauses * shop.chance(0.6) if heating else pulses, pause_s))
        parts.append(flat(drain_w, 50))
        if dry_w:
            parts += [flat(3, shop.between(30, 200)), shop.thermostat(dry_w, dry_s / 2, dry_s / 5, 100, dry_s)]
        return np.concatenate(parts)

    return shop.uses(shop.between(0.15, 1.2), EVENING + DAYTIME, wash)


def washing_machine(shop: Workshop) -> Uses:
    wash = _top_loader(shop) if shop.low_voltage and shop.chance(0.6) else _front_loader(shop)

    def loads() -> Profile:
        return np.concatenate([wash(), flat(0, shop.between(300, 3000)), wash()]) if shop.chance(0.2) else wash()

    return shop.uses(shop.between(0.15, 1.0), DAYTIME, loads)


def _front_loader(shop: Workshop) -> "partial[Profile]":
    heater_w = shop.between(800, 1100) * shop.chance(0.3) if shop.low_voltage else shop.between(1600, 2350)
    drum_w, spin_w = shop.between(50, 300), shop.between(280, 650)
    turn_s, rest_s = shop.between(7, 30), shop.between(3, 14)
    heat_s, wash_s, rinses = shop.between(4, 22) * MINUTE_S, shop.between(4, 70) * MINUTE_S, shop.count(1, 3)
    pauses, pause_s = shop.count(2, 9) * shop.chance(0.3), shop.between(5, 40)

    def tumble(seconds: float) -> Profile:
        phase_s = np.arange(max(int(seconds), 1)) % shop.around(turn_s + rest_s, 0.15)
        load = 1 + 0.18 * shop.jumps(seconds, 2) + 0.12 * shop.wander(seconds, 200) + 0.6 * (phase_s < 2)
        return 6 + np.maximum(shop.around(drum_w, 0.15) * load, 0) * (phase_s < turn_s)

    def spin(seconds: float, watts: float) -> Profile:
        ramp = np.interp(
            np.arange(int(seconds)) / seconds, [0, 0.25, 0.4, 0.55, 0.9, 1], [0.2, 0.35, 1, 0.7, 0.85, 0.1]
        )
        return np.concatenate([flat(35, shop.between(20, 70)), watts * ramp * (1 + 0.1 * shop.jumps(seconds, 6))])

    def wash(cold_share: float) -> Profile:
        heater = flat(heater_w * (not shop.chance(cold_share)), shop.around(heat_s, 0.4))
        heater = shop.interrupted(heater, pauses, pause_s)
        for _ in range(shop.count(1, 3) * shop.chance(0.45)):
            heater = np.concatenate([heater, flat(0, shop.between(30, 500)), flat(heater.max(), shop.between(25, 240))])
        lead_s = shop.between(0.5, 12) * MINUTE_S
        parts = [flat(10, 60), overlay(tumble(lead_s + len(heater) + shop.around(wash_s, 0.4)), heater, lead_s)]
        for _ in range(rinses):
            parts += [spin(shop.between(70, 220), spin_w * 0.7), flat(10, 70), tumble(shop.between(120, 480))]
        return np.concatenate([*parts, spin(shop.between(180, 720), spin_w), tumble(60)])

    return partial(wash, shop.between(0.03, 0.25))


def _top_loader(shop: Workshop) -> "partial[Profile]":
    agitator_w, spin_w, stroke = shop.between(350, 700), shop.between(400, 650), shop.between(0.02, 0.3)
    rinses = shop.count(1, 2)

    def wash(fill_s: float) -> Profile:
        parts = []
        for minutes in (shop.between(8, 16), *(shop.between(2, 5) for _ in range(rinses))):
            agitate = shop.motor(shop.around(agitator_w, 0.08), minutes * MINUTE_S, 3)
            agitate *= np.maximum(1 + stroke * shop.jumps(len(agitate), 1.5), 0.2)
            spin = shop.motor(spin_w, shop.between(150, 450), 3, 0.4, 50)
            parts += [flat(10, shop.around(fill_s, 0.2)), agitate, flat(5, shop.between(3, 90)), spin]
        return np.concatenate(parts)

    return partial(wash, shop.between(150, 350))


def tumble_dryer(shop: Workshop) -> Uses:
    drum_w, heater_w = (
        shop.between(140, 300),
        shop.between(4200, 5600) if shop.low_voltage else shop.between(1400, 2800),
    )
    on_s, off_s, first_share = shop.between(60, 400), shop.between(30, 200), shop.between(0.1, 0.9)
    reverses_s = shop.between(90, 400) if not shop.low_voltage and shop.chance(0.5) else np.inf
    kind = shop.rng.choice(["element", "gas" if shop.low_voltage else "heat pump"], p=[0.78, 0.22])
    usual_s, compressor_w = shop.between(35, 60 if shop.low_voltage else 100) * MINUTE_S, shop.between(400, 750)

    def dry() -> Profile:
        seconds = shop.around(usual_s, 0.3)
        if kind == "heat pump":
            heat = shop.motor(compressor_w, 1.7 * seconds, 2, -0.4, 1200)
        elif kind == "gas":
            heat = shop.thermostat(380, 12, 12, on_s + off_s, seconds)  # the igniter
        else:
            heat = shop.thermostat(heater_w, seconds * min(shop.around(first_share, 0.3), 1), on_s, off_s, seconds)
        drum = shop.motor(drum_w, len(heat) + shop.between(120, 600), 4, 0.1, 600)
        drum *= (1 + 0.04 * shop.jumps(len(drum), 3)) * ((np.arange(len(drum)) + 6) % reverses_s > 5)
        return overlay(drum, heat, shop.count(0, 6))

    return shop.uses(shop.between(0.12, 0.7), DAYTIME, dry)
