"""Simulated fridges and freezers."""

from collections.abc import Callable
from itertools import chain

import numpy as np

from wattsplit.simulate.circumstances import DAY_S, HOUR_S, MINUTE_S
from wattsplit.simulate.parts import MEALS, Profile, Uses, Workshop, flat


def fridge(shop: Workshop) -> Uses:
    """With a compressor that is either on or off."""
    watts, on_s = shop.rating_w((36, 190), (75, 290)), shop.between(6, 70) * MINUTE_S
    off_s = float(np.clip(on_s * shop.between(0.45, 3.5), 8 * MINUTE_S, 120 * MINUTE_S))
    inrush, excess, settle_s = shop.between(1.3, 12), shop.between(0.03, 0.4), shop.between(20, 500)
    sag, hump, jitter = shop.between(0.01, 0.15), shop.between(0.01, 0.25) * shop.chance(0.4), shop.between(0.005, 0.04)

    def compress(seconds: float) -> Profile:
        profile = shop.motor(shop.around(watts, jitter), seconds, inrush, shop.around(excess, 0.2), settle_s)
        t_s = np.arange(len(profile))
        return profile * (1 + sag * np.exp(-t_s / on_s) - hump * np.exp(-t_s / 25))

    return _cabinet(shop, compress, on_s, off_s)


def inverter_fridge(shop: Workshop) -> Uses:
    """Its compressor runs for most of the time, slowly, and changes speed in steps."""
    watts, on_s = shop.rating_w((22, 75), (45, 140)), shop.between(25, 200) * MINUTE_S
    boost, boost_s, ramp_s = shop.between(0.05, 0.8), shop.between(30, 500), shop.between(2, 60)
    swing = shop.between(0.03, 0.25)

    def compress(seconds: float) -> Profile:
        t_s = np.arange(max(int(seconds), 1))
        speed = np.exp(swing * shop.jumps(len(t_s), on_s)) * (1 + boost * (t_s < boost_s))
        return watts * speed * np.minimum((t_s + 1) / ramp_s, 1)

    return _cabinet(shop, compress, on_s, shop.between(10, 50) * MINUTE_S)


def _cabinet(shop: Workshop, compress: Callable[[float], Profile], on_s: float, off_s: float) -> Uses:
    """The thermostat's rhythm, and what else a cabinet has: a defrost heater, an ice maker and a lamp."""
    spread, defrost_w = shop.between(0.03, 0.45), shop.rating_w((110, 330), (250, 750))
    defrost_share = shop.chance(0.85 if shop.low_voltage else 0.4) * (on_s + off_s) / (shop.between(10, 70) * HOUR_S)
    defrost_s, long_share = shop.between(8, 32) * MINUTE_S, shop.between(0.01, 0.15)

    def cycle(at_s: float) -> tuple[Profile, float]:
        opened = 1 + 0.15 * np.sin(2 * np.pi * (at_s / DAY_S - 0.45))
        defrosting = shop.chance(defrost_share)
        catching_up = shop.between(1.3, 4) if defrosting or shop.chance(long_share) else 1
        profile = compress(min(shop.around(on_s, spread) * opened * catching_up, 9 * HOUR_S))
        if defrosting:
            heater = flat(defrost_w, shop.around(defrost_s, 0.15))
            profile = np.concatenate([heater, flat(0, shop.between(60, 600)), profile])
        return profile, shop.around(off_s, spread) / opened

    parts = [shop.cycles(cycle)]
    if shop.chance(0.45 if shop.low_voltage else 0.06):
        mould_w, release_s = shop.between(110, 380), shop.between(50, 240)
        parts.append(shop.uses(shop.between(1.5, 9), ((12, 12),), lambda: flat(mould_w, shop.around(release_s, 0.1))))
    if shop.chance(0.4):
        lamp_w = shop.rating_w((10, 30), (25, 120))
        parts.append(shop.uses(shop.between(4, 20), MEALS, lambda: flat(lamp_w, shop.around(12, 0.8))))
    return chain(*parts)
