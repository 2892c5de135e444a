"""German meters that speak SML through an infrared head."""

from collections.abc import Iterator
from typing import Any

from sml import SmlBase, SmlFrame

from wattsplit_edge.meters._serial import pushed
from wattsplit_edge.reading import Reading

_START = b"\x1b\x1b\x1b\x1b\x01\x01\x01\x01"
_END = b"\x1b\x1b\x1b\x1b\x1a"
_BETWEEN_MESSAGES, _LIST_TAG, _CLOSE_TAG = b"\x00\x76", b"\x07\x01\x77", b"\x02\x01\x71"
_TRAILER_BYTES = len(_END) + 3
_MAX_FRAME_BYTES = 8192
_PATIENCE_S = 15
# Meters with unsigned power give its direction in the status word of 1.8.0, in the older EDL layout or in FNN's.
_EDL_EXPORT_BIT, _FNN_EXPORT_BIT, _FNN_LOW_BYTE = 0x20, 0x800, 0x04


def readings(*, port: str, baud: int = 9600) -> Iterator[Reading | str]:
    return pushed(port, [baud], _PATIENCE_S, _Frames().feed)


class _Frames:
    def __init__(self) -> None:
        self._pending = b""

    def feed(self, data: bytes) -> Iterator[Reading | str]:
        self._pending += data
        while (end := self._pending.find(_END) + _TRAILER_BYTES) >= _TRAILER_BYTES and end <= len(self._pending):
            start = self._pending.rfind(_START, 0, end)
            frame, self._pending = self._pending[start:end], self._pending[end:]
            if start >= 0:  # else we joined in mid-frame
                yield _reading(frame)
        self._pending = self._pending[-_MAX_FRAME_BYTES:]


def _messages(frame: bytes) -> Any:
    """Only the list of values where it can be cut out, which spares a third of the work. Its own CRC proves the cut."""
    start, end = (frame.rfind(_BETWEEN_MESSAGES, 0, frame.find(tag)) + 1 for tag in (_LIST_TAG, _CLOSE_TAG))
    try:
        if 0 < start < end:
            return SmlFrame(frame[start:end])
    except Exception:
        pass
    return SmlBase.find_frame(frame)[1]


def _reading(frame: bytes) -> Reading | str:
    try:
        entries = {
            entry["objName"].removeprefix("1-0:").removesuffix("*255"): entry
            for message in _messages(frame)
            if "valList" in message["messageBody"]
            for entry in message["messageBody"]["valList"]
            if isinstance(entry.get("value"), int | float)
        }
    except Exception:  # pysml gives None for a bad outer CRC, and raises many things for damage inside
        return "a frame is damaged: check that the head sits straight, out of the sun"
    values: dict[str, Any] = {code: entry["value"] for code, entry in entries.items()}
    status = entries.get("1.8.0", {}).get("status", 0)
    exporting = status & (_FNN_EXPORT_BIT if status & 0xFF == _FNN_LOW_BYTE else _EDL_EXPORT_BIT)
    if "1.7.0" in values and "2.7.0" in values:
        power_w = values["1.7.0"] - values["2.7.0"]
    elif (power_w := values.get("16.7.0", values.get("15.7.0", values.get("1.7.0")))) is None:
        return "the meter sends no power: enter its PIN, and switch InF on"
    phases = [(values[code], None) for code in ("36.7.0", "56.7.0", "76.7.0") if code in values]
    if exporting and power_w > 0 and ("16.7.0" not in values or status & 0xFF == _FNN_LOW_BYTE):
        power_w, phases = -power_w, []
    import_wh, export_wh = (round(values[code]) if code in values else None for code in ("1.8.0", "2.8.0"))
    return Reading(power_w, None, phases if len(phases) == 3 else (), import_wh, export_wh)
