"""The small table in which devices are declared for SC-M and SC-EV."""

import math
from pathlib import Path

from wattsplit.core.errors import InputError
from wattsplit.engine.settings import Device
from wattsplit.files import parse_numbers, read_table

_COLUMNS = ("name", "min_w", "max_w")


def read_devices(path: Path) -> tuple[Device, ...]:
    table = read_table(path, path.name).rename(lambda name: "_".join(name.replace("-", " ").split()))
    if missing := [name for name in _COLUMNS if name not in table.columns]:
        raise InputError(
            f"{path.name} has no column {missing[0]}: it needs the header {','.join(_COLUMNS)} above rows of a name "
            f"and two numbers, and its header reads as {','.join(table.columns)[:100]!r}"
        )
    table = table.filter(table["name"].str.to_lowercase().ne_missing("total"))  # a spreadsheet's sum row
    if table.is_empty():
        raise InputError(f"{path.name} declares no devices")
    low_w, high_w = parse_numbers(table["min_w"]), parse_numbers(table["max_w"])
    devices = tuple(map(Device, table["name"].fill_null(""), low_w.tolist(), high_w.tolist()))
    for row, device in enumerate(devices, 1):
        if not device.name or math.isnan(device.min_w + device.max_w):
            raise InputError(f"{path.name}: device {row} ({device.name!r}) needs a name, and min_w and max_w in watts")
    return devices
