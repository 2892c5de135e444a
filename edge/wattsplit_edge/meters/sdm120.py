"""Eastron's single-phase SDM120."""

from collections.abc import Iterator

from wattsplit_edge.meters._modbus import Device, poll
from wattsplit_edge.reading import Reading

_POWER, _REACTIVE = 0x0C, 0x18


def readings(
    *, port: str, baud: int = 2400, parity: str = "N", address: int = 1, period_s: float = 1
) -> Iterator[Reading | str]:
    return poll(_read, port, baud, parity, address, period_s)


def _read(device: Device) -> Reading:
    return device.eastron_reading(device.floats(_POWER)[0], device.extra(_REACTIVE)[0], [])
