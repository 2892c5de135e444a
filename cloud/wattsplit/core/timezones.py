from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from wattsplit.core.errors import InputError


def check_timezone(name: str) -> str:
    """The zone's proper name, whatever the letter case."""
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        for zone in available_timezones():
            if zone.casefold() == name.strip().casefold():
                return zone
        raise InputError(f"unknown time zone {name!r}: use a name such as Europe/London or UTC") from None
