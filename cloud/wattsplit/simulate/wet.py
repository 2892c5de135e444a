"""Simulated dishwashers, washing machines and dryers: programmes of many steps."""

from collections.abc import Callable

import numpy as np

from wattsplit.simulate.circumstances import MINUTE_S
from wattsplit.simulate.parts import DAYTIME, EVENING, Profile, Uses, Workshop, flat, overlay


def dishwasher(shop: Workshop) -> Uses:
    heater_w, pump_w = shop.rating_w((1650, 2350), (550, 1300)), shop.rating_w((20, 160), (50, 380))
    if not shop.low_voltage and shop.chance(0.18):
        heater_w = shop.between(950, 3000)
    drain_w = shop.between(15, 50) * (3 if shop.low_voltage else 1)
    dry_w = heater_w * (shop.between(0.45, 1.0) if shop.chance(0.5) else 1) * shop.chance(0.7 * shop.low_voltage)

    pauses, pause_s = shop.count(1, 5) * shop.chance(0.2), shop.between(4, 40)
    pulses, inrush = shop.count(2, 8) * shop.chance(0.4), shop.between(1, 2.5)

    def plan() -> list[tuple[float, float, float]]:
        """Each fill's minutes of pumping before, during and after heating."""
        slow = shop.between(0.9, 1.8) if shop.low_voltage else 1.0

        def lead(longest: float) -> float:
            return shop.between(0.3, longest) * shop.chance(0.5 if shop.low_voltage else 0.85)

        fills = [(shop.between(2, 14), shop.between(2, 8) * shop.chance(0.2), 0.1) for _ in range(shop.count(0, 2))]
        fills.append((lead(6), slow * shop.between(5, 25), shop.between(0.5, 85 / slow**2)))
        for _ in range(shop.count(0, 2)):
            fills.append((shop.between(1.5, 12), shop.between(1.5, 14) * shop.chance(0.3), shop.between(0.3, 8)))
        return [*fills, (lead(4), slow * shop.between(6, 21) * shop.chance(0.94), shop.between(0.05, 4))]

    plans, dry_s = [plan() for _ in range(3)], shop.between(6, 35) * MINUTE_S
    dry_on_s, dry_off_s, dry_first = shop.between(30, 400), shop.between(30, 200), shop.between(0.2, 1.3)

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
            parts += [
                flat(3, shop.between(30, 300)),
                shop.thermostat(dry_w, dry_s * dry_first, dry_on_s, dry_off_s, dry_s),
            ]
        return np.concatenate(parts)

    return shop.uses(shop.between(0.15, 1.2), (*EVENING, *DAYTIME, (23.5, 2.0)), wash)


def _spin(shop: Workshop, seconds: float, watts: float) -> Profile:
    """Draining, and then speeding up in stages."""
    levels = np.array([0.2, 0.35, 1, 0.65, 0.85, 0.1]) * np.exp(0.15 * shop.rng.standard_normal(6))
    ramp = np.interp(np.arange(int(seconds)) / seconds, [0, 0.25, 0.4, 0.55, 0.9, 1], levels)
    return np.concatenate([flat(35, shop.between(20, 70)), watts * ramp * (1 + 0.1 * shop.jumps(seconds, 6))])


def washing_machine(shop: Workshop) -> Uses:
    """A front loader."""
    heater_w = shop.between(750, 1200) * shop.chance(0.3) if shop.low_voltage else shop.between(1550, 2400)
    if not shop.low_voltage and shop.chance(0.12):
        heater_w = shop.between(900, 2900)
    drum_w, spin_w = shop.between(35, 330), shop.between(200, 750)
    turn_s, rest_s, kick = shop.between(5, 45), shop.between(3, 18), shop.between(0.1, 1.2)
    heat_s, wash_s, rinses = shop.between(3, 26) * MINUTE_S, shop.between(4, 90) * MINUTE_S, shop.count(1, 4)
    pauses, pause_s = shop.count(2, 9) * shop.chance(0.3), shop.between(5, 40)
    cold_share, top_up_share = shop.between(0.02, 0.8 if shop.chance(0.35) else 0.2), shop.rng.random()
    unrest = shop.between(0.08, 0.35)

    def tumble(seconds: float) -> Profile:
        phase_s = np.arange(max(int(seconds), 1)) % shop.around(turn_s + rest_s, 0.15)
        load = 1 + unrest * shop.jumps(seconds, 2) + 0.12 * shop.wander(seconds, 200) + kick * (phase_s < 2)
        return 6 + np.maximum(shop.around(drum_w, 0.2) * load, 0) * (phase_s < turn_s)

    def wash() -> Profile:
        heater = flat(heater_w * (not shop.chance(cold_share)), shop.around(heat_s, 0.45))
        heater = shop.interrupted(heater, pauses, pause_s)
        for _ in range(shop.count(1, 4) * shop.chance(top_up_share)):
            heater = np.concatenate([heater, flat(0, shop.between(30, 700)), flat(heater.max(), shop.between(25, 260))])
        lead_s = shop.between(0.5, 16) * MINUTE_S
        parts = [flat(10, 60), overlay(tumble(lead_s + len(heater) + shop.around(wash_s, 0.4)), heater, lead_s)]
        for _ in range(rinses):
            parts += [_spin(shop, shop.between(70, 260), spin_w * 0.7), flat(10, 70), tumble(shop.between(120, 600))]
        return np.concatenate([*parts, _spin(shop, shop.between(180, 800), spin_w), tumble(60)])

    return shop.in_turn(shop.home.laundry_s, wash)


def top_loader(shop: Workshop, modern: bool = False) -> Uses:
    """An agitator on an induction motor or, in newer ones, a low plate that turns to and fro on much less power."""
    wash_w, spin_w = shop.between(70, 330) if modern else shop.between(330, 800), shop.between(300, 750)
    stroke, rinses = shop.between(0.2, 0.6) if modern else shop.between(0.02, 0.3), shop.count(1, 2)
    fill_s, wash_s, spin_s = shop.between(100, 400), shop.between(7, 22) * MINUTE_S, shop.between(150, 450)

    def wash() -> Profile:
        parts = []
        for seconds in (shop.around(wash_s, 0.2), *(shop.between(100, 330) for _ in range(rinses))):
            agitate = shop.motor(shop.around(wash_w, 0.08), seconds, 3)
            agitate *= np.maximum(1 + stroke * shop.jumps(len(agitate), 1.5), 0.1)
            spinning_s = shop.around(spin_s, 0.25)
            spin = _spin(shop, 1.4 * spinning_s, spin_w) if modern else shop.motor(spin_w, spinning_s, 3, 0.4, 50)
            parts += [flat(10, shop.around(fill_s, 0.2)), agitate, flat(5, shop.between(3, 90)), spin]
        return np.concatenate(parts)

    return shop.in_turn(shop.home.laundry_s, wash)


def _drying(shop: Workshop, heat: Callable[[], Profile]) -> Uses:
    """A drum that turns while `heat` is drawn, after some of the household's washes."""
    drum_w = shop.rating_w((90, 280), (170, 380))
    reverses_s = shop.between(60, 400) if not shop.low_voltage and shop.chance(0.5) else np.inf
    creases_s = shop.between(120, 400) * shop.chance(0.3)

    def dry() -> Profile:
        heating = heat()
        drum = shop.motor(drum_w, len(heating) + shop.between(100, 700), 4, 0.1, 600)
        drum *= (1 + 0.04 * shop.jumps(len(drum), 3)) * ((np.arange(len(drum)) + 6) % reverses_s > 5)
        if creases_s:  # it turns the load now and then until someone comes
            drum = np.concatenate([drum, shop.thermostat(drum_w, 1, 12, creases_s, shop.between(300, 5000))])
        return overlay(drum, heating, shop.count(0, 6))

    share, washes_s = shop.between(0.7, 1) if shop.low_voltage else shop.between(0.3, 1), shop.home.laundry_s
    dried = (shop.rng.random(len(washes_s)) < share) | (np.arange(len(washes_s)) == 0)
    wash_s = (50 if shop.low_voltage else 110) * MINUTE_S
    return shop.in_turn(sorted(at_s + shop.around(wash_s, 0.4) for at_s in washes_s[dried]), dry)


def tumble_dryer(shop: Workshop) -> Uses:
    """With an element, which a thermostat cycles once the load is nearly dry."""
    watts, usual_s = (
        shop.rating_w((1200, 2900), (3800, 6000)),
        shop.between(30, 70 if shop.low_voltage else 110) * MINUTE_S,
    )
    on_s, off_s, first_share = shop.between(35, 450), shop.between(25, 240), shop.between(0.08, 1)
    stays_on = shop.between(0.3, 0.6) * shop.chance(0.12 if shop.low_voltage else 0.35)  # the second of two elements

    def heat() -> Profile:
        seconds = shop.around(usual_s, 0.35)
        first_s = seconds * min(shop.around(first_share, 0.3), 1)
        return watts * stays_on + shop.thermostat(watts * (1 - stays_on), first_s, on_s, off_s, seconds)

    return _drying(shop, heat)


def gas_dryer(shop: Workshop) -> Uses:
    igniter_w, cycle_s, usual_s = shop.between(280, 480), shop.between(100, 500), shop.between(35, 65) * MINUTE_S
    return _drying(shop, lambda: shop.thermostat(igniter_w, 15, 15, cycle_s, shop.around(usual_s, 0.3)))


def heat_pump_dryer(shop: Workshop) -> Uses:
    watts, usual_s = shop.between(330, 900), shop.between(70, 190) * MINUTE_S
    build_up, warm_up_s = shop.between(0.2, 0.55), shop.between(500, 2200)
    return _drying(shop, lambda: shop.motor(watts, shop.around(usual_s, 0.3), 2, -build_up, warm_up_s))
