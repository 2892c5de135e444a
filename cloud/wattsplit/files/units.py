"""The units that a log may state."""

from dataclasses import dataclass
from enum import Enum

from wattsplit.core.errors import InputError


class Kind(Enum):
    POWER = "power"
    APPARENT = "apparent power"
    ENERGY = "energy"
    REACTIVE = "reactive power"
    UNKNOWN = "unknown"
    OTHER = "other"  # cost, gas, voltage, a maximum...


@dataclass(frozen=True)
class Unit:
    symbol: str
    kind: Kind
    scale: float  # to W, VA, Wh or var


W, KW = Unit("W", Kind.POWER, 1), Unit("kW", Kind.POWER, 1e3)
VA, KVA = Unit("VA", Kind.APPARENT, 1), Unit("kVA", Kind.APPARENT, 1e3)
WH, KWH = Unit("Wh", Kind.ENERGY, 1), Unit("kWh", Kind.ENERGY, 1e3)
VAR, KVAR = Unit("var", Kind.REACTIVE, 1), Unit("kvar", Kind.REACTIVE, 1e3)
PLAIN_AND_KILO = {
    Kind.POWER: (W, KW),
    Kind.UNKNOWN: (W, KW),
    Kind.APPARENT: (VA, KVA),
    Kind.ENERGY: (WH, KWH),
    Kind.REACTIVE: (VAR, KVAR),
}
# In lower case. No home draws megawatts, but a counter may reach megawatt-hours.
SPELLINGS = {
    spelling: unit
    for unit, spellings in {
        W: "w watt watts вт",
        KW: "kw kwatt kwatts kilowatt kilowatts квт",
        Unit("mW", Kind.POWER, 1e-3): "mw milliwatt milliwatts",
        VA: "va",
        KVA: "kva",
        WH: "wh whs whr watthour watthours втч",
        KWH: "kwh kwhs kwhr kwatthours kilowatthour kilowatthours квтч",
        Unit("MWh", Kind.ENERGY, 1e6): "mwh",
        VAR: "var",
        KVAR: "kvar",
    }.items()
    for spelling in spellings.split()
}


def parse_unit(text: str) -> Unit:
    if text.strip().lower() not in SPELLINGS:
        raise InputError(f"unknown unit {text!r}: use W, kW, VA, kVA, Wh or kWh")
    return SPELLINGS[text.strip().lower()]
