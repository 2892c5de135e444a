"""Times as people's loggers write them."""

import re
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
