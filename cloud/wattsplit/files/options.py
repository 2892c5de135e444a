"""What the user can say about a file, where the file itself does not."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    columns: tuple[str, ...] = ()  # each is `[ROLE=]NAME[:UNIT]`
    unit: str | None = None
    timezone: str | None = None  # of times that carry no offset
    day_first: bool | None = None


DEFAULTS = ReadOptions()
