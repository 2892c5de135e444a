"""Homes to learn from: simulated, with some appliances replaced by recordings of real ones."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from wattsplit.core.kinds import TYPE_NAMES, UNKNOWN
from wattsplit.core.readings import Readings
from wattsplit.engine.auto.trace import Trace
from wattsplit.engine.mains import Mains
from wattsplit.engine.model import Supply
from wattsplit.engine.supply import assess_supply
from wattsplit.extraction import extract
from wattsplit.simulate import simulate_home
from wattsplit.simulate.catalogue import furnish
from wattsplit.simulate.meter import Meter
from wattsplit.simulate.parts import DAY_S, DAYTIME, Profile, Uses, Workshop
from wattsplit_shared.channel import Channel

_PERIODS_S = (1, 3, 3, 5, 6, 6, 8, 8, 10, 10, 15, 20, 30, 30, 30, 60, 60, 60, 60)
# For a kind of simulated load: the files of recorded appliances that may stand in for it, and their uses a day.
_RECORDED = {
    "fridge": (("fridge",), 0),
    "freezer": (("fridge", "freezer"), 0),
    "kettle": (("kettle",), 3),
    "microwave": (("microwave",), 1.5),
    "toaster": (("toaster",), 0.7),
    "dishwasher": (("dishwasher",), 0.5),
    "washing_machine": (("washing_machine",), 0.5),
    "tumble_dryer": (("tumble_dryer",), 0.3),
    "coffee_maker": (("coffee_maker", "coffee_maker_2"), 1),
    "screen": (("television", "computer"), 1),
    "iron": (("iron", "printer", "vacuum_cleaner"), 0.3),
}
_RECORDED_SHARE = 0.3
_ANYWHERE = ("fridge", "freezer", "microwave", "toaster", "screen")  # the recordings are from a 230 V country


@dataclass(frozen=True)
class KnownHome:
    trace: Trace
    types: list[str]
    truth_w: np.ndarray  # a row for each type in `types`, a column for each point of the trace
    hint: float


def simulated_home(seed: int, traces: Path) -> KnownHome:
    rng = np.random.default_rng([seed, 999])
    period_s, low_voltage = int(rng.choice(_PERIODS_S)), bool(rng.random() < 0.35)
    days = min(int(rng.choice([2, 3, 7, 10, 14, 21, 28])), 7 * period_s)
    means = bool(rng.random() < (0.75 if period_s >= 15 else 0.3))
    shop = Workshop(rng, days, low_voltage)
    kinds = furnish(shop)
    recorded = [k in _RECORDED and (k in _ANYWHERE or not low_voltage) and shop.chance(_RECORDED_SHARE) for k in kinds]
    home = simulate_home(
        seed,
        days,
        period_s,
        types=[kind for kind, taken in zip(kinds, recorded, strict=True) if not taken],
        mains_v=120 if low_voltage else 230,
        solar_kw=shop.between(1.5, 6) * shop.chance(0.12),
        means=means,
    )
    types, truths_w, mains_w = [name.rpartition("_")[0] for name in home.truth], list(home.truth.values()), home.mains_w
    meter = Meter((home.t_ms - home.t_ms[0]) / 1000, period_s if means else 1)
    for kind in np.array(kinds)[recorded]:
        truths_w.append(meter.read(_recorded_uses(shop, kind, traces)) * shop.around(1, 0.08))
        types.append({"freezer": "fridge"}.get(kind, str(kind) if kind in TYPE_NAMES else UNKNOWN))
        mains_w = mains_w + truths_w[-1]
    if home.solar_w is None and shop.chance(0.4):  # a clamp with no voltage sensor
        mains_w = np.hypot(mains_w, home.reactive_var * shop.between(0.4, 1.5))
    mains_w = mains_w * (1 + shop.between(0.001, 0.012) * rng.standard_normal(len(mains_w)))
    if period_s < 10 and shop.chance(0.25):  # a meter that is read more often than it updates
        mains_w = mains_w[
            np.maximum.accumulate(np.arange(len(mains_w)) * (rng.random(len(mains_w)) > shop.between(0.05, 0.4)))
        ]
    mains = Mains(extract([Readings(Channel(period_ms=period_s * 1000), home.t_ms, mains_w)], deltas=False))
    trace = Trace.of(mains, assess_supply(mains, Supply()))
    reading = np.searchsorted(home.t_ms, trace.t_ms, side="right") - 1
    hint = (1.0 if low_voltage else -1.0) * shop.chance(0.75)
    return KnownHome(trace, types, np.array([watts[reading] for watts in truths_w], np.float32), hint)


def _recorded_uses(shop: Workshop, kind: str, traces: Path) -> Uses:
    files, per_day = _RECORDED[kind]
    devices = [device for name in files for device in _devices(traces / f"{name}.parquet", not per_day)]
    profiles = devices[shop.count(0, len(devices) - 1)]

    def pick() -> Profile:
        profile = profiles[shop.count(0, len(profiles) - 1)]
        return profile[np.arange(0, len(profile), shop.between(0.88, 1.14)).astype(np.int64)]

    return shop.uses(shop.around(per_day, 0.4), DAYTIME, pick) if per_day else shop.cycles(lambda _: (pick(), 0))


@cache
def _devices(path: Path, whole_days: bool) -> list[list[Profile]]:
    """For each recorded device, its uses or its days."""
    devices = []
    for _, device in pl.read_parquet(path).sort("device", "t").group_by("device", maintain_order=True):
        profiles = []
        for _, day in device.group_by("day", maintain_order=True):
            t_s = day["t"].to_numpy()
            watts = (
                day["watts"]
                .to_numpy()[np.searchsorted(t_s, np.arange(t_s[0], t_s[-1]), side="right") - 1]
                .astype(np.float64)
            )
            on = np.flatnonzero(watts > 20)
            if whole_days:
                profiles += [watts] if len(watts) > DAY_S / 2 and 0.1 < len(on) / len(watts) < 0.8 else []
            else:
                uses = np.split(on, np.flatnonzero(np.diff(on) > 1500) + 1)
                profiles += [watts[use[0] : use[-1] + 1] for use in uses if watts[use].sum() > 20_000]
        devices += [profiles] if profiles else []
    return devices
