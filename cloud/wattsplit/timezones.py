from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from wattsplit.errors import InputError


def check_timezone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"unknown time zone {name!r}: use a name such as Europe/London or UTC") from None
