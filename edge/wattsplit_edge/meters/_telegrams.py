"""P1 bytes to readings, on CPython and on boards."""

from wattsplit_edge.reading import Reading
from wattsplit_shared.p1 import Parser

BAUDS = (115_200, 9600)  # DSMR 4 and later, then DSMR 2.2 and 3
PATIENCE_S = 15


def read_telegrams(parser: Parser, data: bytes) -> "list[Reading | str]":
    """The meter's clock is not used: some are stuck in the year 2000."""
    bad = parser.bad
    found: "list[Reading | str]" = [
        Reading(one.power_w, one.reactive_var, one.phases, one.import_wh, one.export_wh) for one in parser.feed(data)
    ]
    for _ in range(parser.bad - bad):
        found.append("a telegram is damaged: check the cable, and the pull-up on its data line")
    return found
