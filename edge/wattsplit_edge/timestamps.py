"""Times as people's loggers write them."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, tzinfo

_EARLIEST_S, _LATEST_S = 631_152_000, 4_102_444_800  # 1990 and 2100
_DATE = re.compile(r"(\d+)([-/.])(\d\d?)[-/.](\d+),?[T ]+(\d\d?)(:.*?)(?: ?([AP]M))?( ?UTC)?", re.IGNORECASE)
_YEAR_LAST = re.compile(r"\b(\d\d?)[-/](\d\d?)[-/]\d{4}\b")


def unix_ms_per_unit(number: float) -> float:
    """Seconds, or milli-, micro- or nanoseconds: only one of them puts the time in this age."""
    for per_second in (1, 1e3, 1e6, 1e9):
        if _EARLIEST_S <= number / per_second < _LATEST_S:
            return 1000 / per_second
    raise ValueError(f"{number:g} is not a Unix time between 1990 and 2100")


def find_day_first(lines: Iterable[str]) -> bool | None:
    """Whether 03/04/2025 is in April, going by the first date that can be read only one way."""
    for date in filter(None, map(_YEAR_LAST.search, lines)):
        if max(int(date[1]), int(date[2])) > 12:
            return int(date[1]) > 12
    return None


def has_year_last(text: str) -> bool:
    return bool(_YEAR_LAST.match(text))


def parse_date(text: str, day_first: bool | None = None) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        parts = _DATE.fullmatch(text.strip())
        if not parts or 4 not in (len(parts[1]), len(parts[4])):
            raise ValueError(f"{text[:40]!r} is not a Unix time or a date such as 2025-06-17 10:00:00") from None
    year, mark, month, day, hour, rest, half, utc = parts.groups()
    if len(day) == 4:
        day_first = mark == "." or (find_day_first([text]) if day_first is None else day_first)
        if day_first is None:
            raise ValueError(f"{text[:40]!r} may have its day or its month first: write dates as 2025-06-17")
        year, month, day = (day, month, year) if day_first else (day, year, month)
    if half:
        hour = str(int(hour) % 12 + 12 * (half.upper() == "PM"))
    return datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2} {hour:0>2}{rest.upper()}{'Z' if utc else ''}")


def parse_time_ms(text: str, zone: tzinfo | None = None, day_first: bool | None = None) -> int:
    """A date with no offset is in `zone`, or else in this machine's."""
    try:
        number = float(text)
    except ValueError:
        moment = parse_date(text, day_first)
        number = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC).timestamp()
    return round(number * unix_ms_per_unit(number))


def column_parser(example: str, zone: tzinfo, day_first: bool | None) -> Callable[[str], int]:
    """A fast parser for a column of times like `example`."""
    try:
        first = float(example.replace(",", "."))
    except ValueError:
        return DateParser(zone, day_first)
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

    def __init__(self, zone: tzinfo, day_first: bool | None) -> None:
        self._zone, self._day_first = zone, day_first
        self._last_s = self._step_s = 0.0
        self.met_naive = self.fell_back = False

    def __call__(self, text: str) -> int:
        moment = parse_date(text, self._day_first)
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
