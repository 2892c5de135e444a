"""Eastron's three-phase SDM630."""

from collections.abc import Iterator

from wattsplit_edge.meters._modbus import Device, poll
from wattsplit_edge.reading import Reading

_PHASE_POWERS, _PHASE_REACTIVE, _TOTAL_POWER = 0x0C, 0x18, 0x34


def readings(
    *, port: str, baud: int = 9600, parity: str = "N", address: int = 1, period_s: float = 1
) -> Iterator[Reading | str]:
    return poll(_read, port, baud, parity, address, period_s)


def _read(device: Device) -> Reading:
    phases_w, (power_w,) = device.floats(_PHASE_POWERS, 3), device.floats(_TOTAL_POWER)
    phases_var = device.extra(_PHASE_REACTIVE, 3)
    total_var = None if None in phases_var else sum(var or 0 for var in phases_var)
    return device.eastron_reading(power_w, total_var, list(zip(phases_w, phases_var)))
