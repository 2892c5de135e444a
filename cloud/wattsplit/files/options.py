"""What the user can say about a file, where the file itself does not."""

from dataclasses import dataclass

UNITS = ("W", "kW", "VA", "kVA", "Wh", "kWh")


@dataclass(frozen=True)
class ReadOptions:
    columns: tuple[str, ...] = ()  # each `NAME` or `ROLE=NAME`
    unit: str | None = None
    timezone: str | None = None  # of times that carry no offset
    day_first: bool | None = None
