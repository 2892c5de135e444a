"""Times as people's loggers write them."""

import re
from datetime import datetime

_EARLIEST_S, _LATEST_S = 631_152_000, 4_102_444_800  # 1990 and 2100
_DATE = re.compile(r"(\d+)([-/.])(\d\d?)[-/.](\d+),?[T ]+(\d\d?)(:.*?)(?: ?([AP]M))?( ?UTC)?", re.IGNORECASE)


def unix_ms_per_unit(number: float) -> float:
    """Seconds, or milli-, micro- or nanoseconds: only one of them puts the time in this age."""
    for per_second in (1, 1e3, 1e6, 1e9):
        if _EARLIEST_S <= number / per_second < _LATEST_S:
            return 1000 / per_second
    raise ValueError(f"{number:g} is not a Unix time between 1990 and 2100")


def _parse_date(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        parts = _DATE.fullmatch(text.strip())
        if not parts or 4 not in (len(parts[1]), len(parts[4])):
            raise ValueError(f"{text[:40]!r} is not a Unix time or a date such as 2025-06-17 10:00:00") from None
    year, mark, month, day, hour, rest, half, utc = parts.groups()
    if len(day) == 4:
        day_first = mark == "." or int(year) > 12
        if not day_first and int(month) <= 12:
            raise ValueError(f"{text[:40]!r} may have its day or its month first: write dates as 2025-06-17")
        year, month, day = (day, month, year) if day_first else (day, year, month)
    if half:
        hour = str(int(hour) % 12 + 12 * (half.upper() == "PM"))
    return datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2} {hour:0>2}{rest.upper()}{'Z' if utc else ''}")


def parse_time_ms(text: str) -> int:
    """A date with no offset is in this machine's zone."""
    try:
        number = float(text)
    except ValueError:
        number = _parse_date(text).timestamp()
    return round(number * unix_ms_per_unit(number))
