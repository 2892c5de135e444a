"""Every kind of simulated load, and how common it is."""

from collections.abc import Callable
from dataclasses import dataclass

from wattsplit.core.kinds import UNKNOWN
from wattsplit.simulate import heavy, kitchen, sundry, wet
from wattsplit.simulate.parts import Uses, Workshop


@dataclass(frozen=True)
class Model:
    type: str
    make: Callable[[Workshop], Uses]
    per_home_230v: float
    per_home_120v: float
    motor_w: float = 0.0  # so much of its power, at most, is a motor's and draws reactive power
    at_most: int = 1


KINDS = {
    "fridge": Model("fridge", kitchen.fridge, 1.0, 1.0, 250),
    "freezer": Model("fridge", kitchen.fridge, 0.6, 0.35, 250, at_most=2),
    "kettle": Model("kettle", kitchen.kettle, 0.85, 0.15),
    "microwave": Model("microwave", kitchen.microwave, 0.75, 0.9, 500),
    "toaster": Model("toaster", kitchen.toaster, 0.55, 0.45),
    "oven": Model("oven", kitchen.oven, 0.7, 0.6),
    "hob": Model("oven", kitchen.hob, 0.35, 0.45),
    "dishwasher": Model("dishwasher", wet.dishwasher, 0.65, 0.75, 120),
    "washing_machine": Model("washing_machine", wet.washing_machine, 0.92, 0.8, 700),
    "tumble_dryer": Model("tumble_dryer", wet.tumble_dryer, 0.3, 0.65, 250),
    "water_heater": Model("water_heater", heavy.water_heater, 0.35, 0.25),
    "heat_pump": Model("heat_pump", heavy.heat_pump, 0.14, 0.3, 1200),
    "space_heater": Model("space_heater", heavy.space_heater, 0.2, 0.2),
    "ev_charger": Model("ev_charger", heavy.ev_charger, 0.16, 0.16),
    "light": Model(UNKNOWN, sundry.light, 6.0, 8.0, at_most=14),
    "screen": Model(UNKNOWN, sundry.screen, 2.0, 2.0, at_most=4),
    "iron": Model(UNKNOWN, sundry.iron, 0.8, 0.7, at_most=2),
    "coffee_maker": Model(UNKNOWN, sundry.coffee_maker, 0.35, 0.55),
    "hair_dryer": Model(UNKNOWN, sundry.hair_dryer, 1.3, 1.3, 400, at_most=3),
    "boiler": Model(UNKNOWN, sundry.boiler, 0.5, 0.65, 600),
    "pump": Model(UNKNOWN, sundry.pump, 0.4, 0.5, 800, at_most=2),
    "clutter": Model(UNKNOWN, sundry.clutter, 0.9, 0.9, at_most=3),
    "gadget": Model(UNKNOWN, sundry.gadget, 4.0, 4.0, 100, at_most=10),
}


def furnish(shop: Workshop) -> list[str]:
    """The kinds of load in a random home."""
    names, busyness = [], shop.between(0.5, 2.5)
    for name, kind in KINDS.items():
        per_home = kind.per_home_120v if shop.low_voltage else kind.per_home_230v
        per_home *= busyness if kind.type == UNKNOWN and kind.at_most > 1 else 1
        names += [name] * int(shop.rng.binomial(kind.at_most, min(per_home / kind.at_most, 1)))
    return names
