"""Lines on standard input: `watts`, or `timestamp,watts`."""

import re
from collections.abc import Iterator

from wattsplit_edge.reading import Reading
from wattsplit_edge.timestamps import parse_time_ms

_MAX_LINE_BYTES = 4096
_DATED = re.compile(r"(.+?)\s*[;\t]\s*(\S+)|([^,]+?)\s*,\s*([^,\s]+)|(.+)\s+(\S+)")


def readings() -> Iterator[Reading | str]:
    # Not sys.stdin: a thread that waits on its buffer would abort the interpreter's exit.
    with open(0, encoding="utf-8-sig", errors="replace", closefd=False) as stream:
        for number, line in enumerate(iter(lambda: stream.readline(_MAX_LINE_BYTES), "")):
            try:
                if line := line.strip():
                    yield parse_line(line)
            except ValueError as error:
                if number or any(character.isdigit() for character in line[:1]):  # else it is a header
                    yield f"{line[:40]!r} is not `watts` or `timestamp,watts`: {error}"


def parse_line(line: str) -> Reading:
    dated = _DATED.fullmatch(line)
    if not dated:
        return Reading(float(line))
    time_text, watts = (group for group in dated.groups() if group)
    return Reading(float(watts.replace(",", ".")), t_ms=parse_time_ms(time_text))
