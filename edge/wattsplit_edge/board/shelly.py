"""A Shelly energy meter, polled from a board."""

import requests

from wattsplit_edge.meters._shelly import ALL_PHASES
from wattsplit_edge.meters._shelly import Shelly as Reader
from wattsplit_edge.meters._web import TIMEOUT_S, JsonClient
from wattsplit_edge.reading import Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wattsplit_edge.reading import Reading

_PAUSE_AFTER_FAULT_MS = 10_000  # a request blocks the loop until it times out


class Shelly:
    def __init__(
        self,
        host: str,
        channel: int = ALL_PHASES,
        username: str = "admin",
        password: str = "",
        period_ms: int = 1000,
        source: "Source | None" = None,
    ) -> None:
        self.source = source or Source()
        self._host, self._period_ms = host, period_ms
        self._reader = Reader(JsonClient(self._fetch, username, password), channel)
        self._due_ms = 0

    def poll(self, steady_ms: int) -> "list[Reading | str]":
        if steady_ms < self._due_ms:
            return []
        self._due_ms = max(self._due_ms + self._period_ms, steady_ms + self._period_ms // 2)
        try:
            return [self._reader.read()]
        except ValueError as error:
            return [str(error)]
        except (OSError, MemoryError) as error:
            self._due_ms = steady_ms + _PAUSE_AFTER_FAULT_MS
            return [f"no reading from {self._host}: {error}"]

    def _fetch(self, path: str, headers: "dict[str, str]") -> "tuple[int, str, bytes]":
        response = requests.get("http://" + self._host + path, headers=headers, timeout=TIMEOUT_S)
        try:
            return response.status_code, response.headers.get("WWW-Authenticate", ""), response.content
        finally:
            response.close()
