"""The agent's loop on MicroPython. It needs no hardware, so the Unix port runs it too."""

import gc
import os
import time

from wattsplit_edge import disk
from wattsplit_edge.agent import Agent
from wattsplit_edge.board.link import BoardLink
from wattsplit_edge.clock import Clock
from wattsplit_edge.errors import AgentError
from wattsplit_edge.side_spools import SideSpools
from wattsplit_edge.spool import Spool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_WINDOW = 4
_NTP_HOLDS_MS = 7_200_000  # it is asked once an hour
_EPOCH_MS = 946_684_800_000 if time.gmtime(0)[0] == 2000 else 0  # some ports count from 2000


class Loop:
    def __init__(self, config_path: str, meters: "list[Any]", spool: str = "spool", spool_kb: int = 512) -> None:
        """Each meter has a `source`, and a `poll(steady_ms)` that returns its new readings."""
        config = disk.load_json(config_path)
        if not all(config.get(key) for key in ("agent_id", "password", "host", "port")):
            raise AgentError(f"{config_path} is missing or incomplete: make it with `wattsplit-edge setup`")
        self._meters = meters
        self._ticks, self._steady_ms = time.ticks_ms(), 0
        self.ntp_ms: "int | None" = None  # the steady time at which NTP last set the clock
        folder = spool + "/" + config["agent_id"]
        for path in (spool, folder):
            try:
                os.mkdir(path)
            except OSError:  # it exists
                pass
        boot = int.from_bytes(os.urandom(4), "big") or 1
        clock = Clock(self.steady_ms, lambda: time.time_ns() // 1_000_000 + _EPOCH_MS, boot, self._is_synchronised)
        link = BoardLink(config, self.steady_ms)
        beside = SideSpools(spool, config["agent_id"], config.get("adopt", []))
        self.agent = Agent(config["agent_id"], Spool(folder, 1000 * spool_kb), link, clock, _WINDOW, beside)
        # Collecting early keeps the heap in large pieces, which TLS needs to connect again.
        gc.collect()
        gc.threshold(gc.mem_free() // 4)

    def steady_ms(self) -> int:
        """`ticks_ms` wraps round within days, and this does not."""
        ticks = time.ticks_ms()
        self._steady_ms += time.ticks_diff(ticks, self._ticks)
        self._ticks = ticks
        return self._steady_ms

    def step(self) -> None:
        for meter in self._meters:
            for reading in meter.poll(self.steady_ms()):
                self.agent.take(meter.source, reading, self.steady_ms())
        self.agent.tick()

    def _is_synchronised(self) -> bool:
        return self.ntp_ms is not None and self._steady_ms - self.ntp_ms < _NTP_HOLDS_MS
