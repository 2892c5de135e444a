"""Times as people's loggers write them."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, tzinfo

_EARLIEST_S, _LATEST_S = 631_152_000, 4_102_444_800  # 1990 and 2100
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)[T ]+(\d\d?)(:.*?)( ?UTC)?", re.IGNORECASE)


def unix_ms_per_unit(number: float) -> float:
    """Seconds, or milli-, micro- or nanoseconds: only one of them puts the time in this age."""
    for per_second in (1, 1e3, 1e6, 1e9):
        if _EARLIEST_S <= number / per_second < _LATEST_S:
            return 1000 / per_second
    raise ValueError(f"{number:g} is not a Unix time between 1990 and 2100")


def parse_date(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        parts = _YEAR_FIRST.fullmatch(text.strip())
        if not parts:
            raise ValueError(f"{text[:40]!r} is not a Unix time or a date such as 2025-06-17 10:00:00") from None
    year, month, day, hour, rest, utc = parts.groups()
    return datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2} {hour:0>2}{rest.upper()}{'Z' if utc else ''}")


def parse_time_ms(text: str, zone: tzinfo | None = None) -> int:
    """A date with no offset is in `zone`, or else in this machine's."""
    try:
        number = float(text)
    except ValueError:
        moment = parse_date(text)
        number = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC).timestamp()
    return round(number * unix_ms_per_unit(number))


def column_parser(example: str, zone: tzinfo) -> Callable[[str], int]:
    """A fast parser for a column of times like `example`."""
    try:
        first = float(example.replace(",", "."))
    except ValueError:
        return DateParser(zone)
    ms_per_unit = unix_ms_per_unit(first)
    low, high = 0.7 * first, 1.3 * first

    def unix_ms(text: str) -> int:
        try:
            number = float(text)
        except ValueError:
            return parse_time_ms(text.replace(",", "."), zone)
        return round(number * ms_per_unit) if low < number < high else parse_time_ms(text, zone)

    return unix_ms


class DateParser:
    """In the hour that repeats in autumn, the order of the rows tells the two passes apart."""

    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._last_s = self._step_s = 0.0
        self.met_naive = self.fell_back = False

    def __call__(self, text: str) -> int:
        moment = parse_date(text)
        if moment.tzinfo:
            unix_s = moment.timestamp()
        else:
            unix_s, self.met_naive = moment.replace(tzinfo=self._zone).timestamp(), True
            if self._zone is not UTC:
                later_s = moment.replace(tzinfo=self._zone, fold=1).timestamp()
                unix_s = min(unix_s, max(unix_s, later_s), key=lambda one_s: abs(one_s - self._last_s))
            elif 3000 <= self._last_s - unix_s <= 3600 and 0 < self._step_s <= 600:
                self.fell_back |= moment.month in (4, 10, 11) and moment.weekday() == 6 and moment.hour < 4
        if unix_ms_per_unit(unix_s) != 1000:
            raise ValueError(f"{text} is not between 1990 and 2100")
        self._last_s, self._step_s = unix_s, unix_s - self._last_s
        return round(1000 * unix_s)
