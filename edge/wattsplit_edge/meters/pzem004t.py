"""Peacefair's PZEM-004T, version 3. It knows no direction: export reads as import."""

from collections.abc import Iterator

from wattsplit_edge.meters._modbus import Device, poll
from wattsplit_edge.reading import Reading


def readings(*, port: str, address: int = 1, period_s: float = 1) -> Iterator[Reading | str]:
    return poll(_read, port, 9600, "N", address, period_s)


def _read(device: Device) -> Reading:
    words = device.registers(0, 10)  # 32-bit values have their low word first
    return Reading((words[3] | words[4] << 16) / 10, import_wh=words[5] | words[6] << 16)
