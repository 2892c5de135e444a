"""HTTP on CPython, over one connection that is kept open."""

import http.client
from urllib.parse import urlsplit

from wattsplit_edge import tls
from wattsplit_edge.meters._web import MAX_BODY_BYTES, TIMEOUT_S


class Connection:
    def __init__(self, address: str, default_port: int | None = None) -> None:
        url = urlsplit(address if "://" in address else "http://" + address)
        self._name, self._prefix = url.netloc.rpartition("@")[2], url.path.rstrip("/")
        host, port = url.hostname or "", url.port or (None if "://" in address else default_port)
        self._connection = (
            http.client.HTTPSConnection(host, port, timeout=TIMEOUT_S, context=tls.context())
            if url.scheme == "https"
            else http.client.HTTPConnection(host, port, timeout=TIMEOUT_S)
        )

    def fetch(self, path: str, headers: dict[str, str]) -> tuple[int, str, bytes]:
        was_open = self._connection.sock is not None
        try:
            self._connection.request("GET", self._prefix + path, headers=headers)
            response = self._connection.getresponse()
            body = response.read(MAX_BODY_BYTES)
        except (OSError, http.client.HTTPException) as error:
            self._connection.close()
            if was_open and isinstance(error, ConnectionError):  # the device had closed an idle connection
                return self.fetch(path, headers)
            raise OSError(f"no answer from {self._name}: {error}") from None
        if not response.isclosed():
            self._connection.close()
        return response.status, response.getheader("WWW-Authenticate", ""), body
