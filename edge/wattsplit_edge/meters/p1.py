"""The P1 port of DSMR 2.2 to 5, Belgian and Nordic meters."""

from collections.abc import Iterator

from wattsplit_edge.meters._serial import SEVEN_BITS, pushed
from wattsplit_edge.meters._telegrams import BAUDS, PATIENCE_S, read_telegrams
from wattsplit_edge.reading import Reading
from wattsplit_shared.p1 import Parser


def readings(*, port: str, baud: int = 0) -> Iterator[Reading | str]:
    parser = Parser()
    bauds = [baud] if baud else BAUDS
    return pushed(port, bauds, PATIENCE_S, lambda data: read_telegrams(parser, data.translate(SEVEN_BITS)))
