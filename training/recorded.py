"""Recordings of single real appliances, which stand in for simulated ones."""

from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from wattsplit.simulate.circumstances import DAY_S
from wattsplit.simulate.parts import DAYTIME, Profile, Uses, Workshop

# For a model of the simulator: the files of recorded appliances that may stand in for it, and their uses a day.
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
    "light": (("lighting",), 1),
    "iron": (("iron", "printer", "vacuum_cleaner"), 0.3),
}
_ANYWHERE = ("fridge", "freezer", "microwave", "toaster", "screen", "light")  # the recordings are from a 230 V country
_RUNNING_W, _LONGEST_PAUSE_S, _LEAST_USE_J = 20, 1500, 20_000


def is_recorded(shop: Workshop, model: str) -> bool:
    return model in _RECORDED and (model in _ANYWHERE or not shop.low_voltage)


def recorded_uses(shop: Workshop, model: str, traces: Path) -> Uses:
    files, per_day = _RECORDED[model]
    devices = [device for name in files for device in _devices(traces / f"{name}.parquet", not per_day)]
    profiles = devices[shop.count(0, len(devices) - 1)]

    pace = shop.between(0.8, 1.25)

    def pick() -> Profile:
        profile = profiles[shop.count(0, len(profiles) - 1)]
        return profile[np.arange(0, len(profile), shop.around(pace, 0.06)).astype(np.int64)]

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
            on = np.flatnonzero(watts > _RUNNING_W)
            if whole_days:
                profiles += [watts] if len(watts) > DAY_S / 2 and 0.1 < len(on) / len(watts) < 0.8 else []
            else:
                uses = np.split(on, np.flatnonzero(np.diff(on) > _LONGEST_PAUSE_S) + 1)
                profiles += [watts[use[0] : use[-1] + 1] for use in uses if watts[use].sum() > _LEAST_USE_J]
        devices += [profiles] if profiles else []
    return devices
