"""P1 telegrams: DSMR 2.2 to 5, Belgian e-MUCS and the Nordic H1 port."""

from array import array

MAX_TELEGRAM_BYTES = 8192
_WH_PER_UNIT = {b"kw": 1000, b"kwh": 1000, b"kvar": 1000, b"w": 1, b"wh": 1, b"var": 1}
_CLOCK = b"0-0:1.0.0("


class _Crc16:
    def __init__(self, reflected_polynomial: int, mask: int) -> None:
        self._mask = mask
        self._table = array("H", range(256))
        for byte in range(256):
            for _ in range(8):
                self._table[byte] = self._table[byte] >> 1 ^ reflected_polynomial * (self._table[byte] & 1)

    def of(self, data: bytes) -> int:
        crc, table = self._mask, self._table
        for byte in data:
            crc = crc >> 8 ^ table[crc & 0xFF ^ byte]
        return crc ^ self._mask


ARC = _Crc16(0xA001, 0)
_X25 = _Crc16(0x8408, 0xFFFF)  # the Holley DTSD545 uses this one, against the standard


class Telegram:
    """One telegram's figures. Import is positive, and None means that the meter did not send the figure."""

    def __init__(self, text: bytes) -> None:
        """Raises ValueError when a figure is garbled or the power is missing."""
        self._values: "dict[bytes, bytes]" = {}
        self._clock = b""
        for line in text.split(b"\n"):
            if line.startswith(b"1-0:"):
                opening = line.find(b"(")
                self._values[line[4:opening]] = line[opening + 1 :]
            elif line.startswith(_CLOCK):
                self._clock = line[len(_CLOCK) : len(_CLOCK) + 13]
        power_w = self._net(1)
        if power_w is None:
            raise ValueError("the telegram has no power line (1-0:1.7.0)")
        self.power_w = power_w
        self.reactive_var = self._net(3)
        phases = [(self._net(code), self._net(code + 2)) for code in (21, 41, 61)]
        # (W, var) of L1 to L3. A single phase only repeats the total, and is left out.
        self.phases = [(watts, var) for watts, var in phases if watts is not None]
        if len(self.phases) < 3:
            self.phases = []
        self.import_wh = self._counter_wh(1)
        self.export_wh = self._counter_wh(2)

    def time_ms(self, winter_offset_h: int = 1) -> "int | None":
        """The meter's own clock as Unix time. Its S or W flag gives the offset; Finland's winter offset is 2."""
        if not self._clock[:12].isdigit() or self._clock[12:] not in (b"S", b"W"):
            return None
        year, month, day, hour, minute, second = (int(self._clock[at : at + 2]) for at in range(0, 12, 2))
        # Count years from March, so that the leap day comes last.
        year, month = (year + 1999, month + 9) if month < 3 else (year + 2000, month - 3)
        days = 365 * year + year // 4 + (153 * month + 2) // 5 + day - 719_484
        hour -= winter_offset_h + (self._clock[12:] == b"S")
        return (((24 * days + hour) * 60 + minute) * 60 + second) * 1000

    def _net(self, code: int) -> "int | None":
        drawn = self._figure(f"{code}.7.0")
        return None if drawn is None else drawn - (self._figure(f"{code + 1}.7.0") or 0)

    def _counter_wh(self, code: int) -> "int | None":
        total_wh = self._figure(f"{code}.8.0")
        if total_wh is not None:
            return total_wh
        first_tariff_wh = self._figure(f"{code}.8.1")
        return None if first_tariff_wh is None else first_tariff_wh + (self._figure(f"{code}.8.2") or 0)

    def _figure(self, code: str) -> "int | None":
        """In W, var or Wh, by integers alone: a board's 32-bit floats cannot hold a counter."""
        value = self._values.get(code.encode())
        if value is None:
            return None
        number, unit = value.rstrip().lower().split(b"*")
        whole, fraction = (number + b".").split(b".")[:2]
        if not unit.endswith(b")") or unit[:-1] not in _WH_PER_UNIT or not (whole + fraction).isdigit():
            raise ValueError(f"figure {code} is garbled")
        return int(whole + fraction) * _WH_PER_UNIT[unit[:-1]] // 10 ** len(fraction)


class Parser:
    """Finds the telegrams in a stream of bytes that is cut anywhere. `bad` counts the damaged ones."""

    def __init__(self) -> None:
        self.bad = 0
        self._pending = b""
        self._has_crc = False

    def feed(self, data: bytes) -> "list[Telegram]":
        stream, at = self._pending + data, 0
        telegrams = []
        while True:
            end = stream.find(b"!", at)
            line_end = stream.find(b"\n", end) if end >= 0 else -1
            if line_end < 0:
                break
            start = stream.rfind(b"\n/", at, end) + 1 or stream.find(b"/", at, end)
            if start >= 0:  # else we joined in mid-telegram
                try:
                    telegrams.append(self._checked(stream[start : end + 1], stream[end + 1 : line_end].strip()))
                except ValueError:
                    self.bad += 1
            at = line_end + 1
        if len(stream) - at > MAX_TELEGRAM_BYTES:
            self.bad += 1
            at = len(stream)
        self._pending = stream[at:]
        return telegrams

    def _checked(self, text: bytes, crc_digits: bytes) -> Telegram:
        if crc_digits or self._has_crc:
            if b"\r" not in text:  # a capture saved with Unix line ends
                text = text.replace(b"\n", b"\r\n")
            crc = int(crc_digits, 16)
            if crc != ARC.of(text) and crc != _X25.of(text):
                raise ValueError("wrong CRC")
            self._has_crc = True
        return Telegram(text)
