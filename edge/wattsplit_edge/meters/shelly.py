"""Shelly EM, 3EM, Pro EM and Pro 3EM. They are polled, because what they push leaves out small changes."""

from collections.abc import Iterator

from wattsplit_edge.meters._http import Connection
from wattsplit_edge.meters._polling import polled
from wattsplit_edge.meters._shelly import ALL_PHASES, Shelly
from wattsplit_edge.meters._web import JsonClient
from wattsplit_edge.reading import Reading


def readings(
    *, host: str, channel: int = ALL_PHASES, username: str = "admin", password: str = "", period_s: float = 1
) -> Iterator[Reading | str]:
    shelly = Shelly(JsonClient(Connection(host).fetch, username, password), channel)
    return polled(shelly.read, period_s, OSError, ValueError)
