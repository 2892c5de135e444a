"""A P1 meter on a board's UART."""

from wattsplit_edge.meters._telegrams import PATIENCE_S, read_telegrams
from wattsplit_edge.reading import Source
from wattsplit_shared.p1 import Parser

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from wattsplit_edge.reading import Reading


class P1:
    def __init__(self, uart: "Any", source: "Source | None" = None) -> None:
        """`uart.read(n)` must not wait: that is a UART's default."""
        self.source = source or Source()
        self._uart, self._parser = uart, Parser()
        self._heard_ms = 0

    def poll(self, steady_ms: int) -> "list[Reading | str]":
        found = read_telegrams(self._parser, self._uart.read(1024) or b"")
        if not found and steady_ms - self._heard_ms > 1000 * PATIENCE_S:
            found.append("no telegram comes: check the cable, the speed, and that the UART inverts RX")
        if found:
            self._heard_ms = steady_ms
        return found
