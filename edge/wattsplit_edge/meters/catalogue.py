"""The kinds of meter.

A meter's module has one generator, `readings`, whose keyword-only parameters are the meter's config keys. It yields
a `Reading`, or text that says why there is none. When it raises, it is started again after a pause.
"""

import importlib
import time
from collections.abc import Iterator
from typing import Any

from wattsplit_edge.backoff import Backoff
from wattsplit_edge.errors import AgentError
from wattsplit_edge.reading import Reading, Source
from wattsplit_edge.settings import checked

TYPES = (
    "p1",
    "sml",
    "linky",
    "shelly",
    "homewizard",
    "sdm120",
    "sdm630",
    "pzem004t",
    "emontx",
    "mqtt",
    "home-assistant",
    "stdin",
)
MAX_METERS = 8  # each may have a total and three phases, and a batch holds 32 channels


def reader(kind: Any) -> Any:
    if kind not in TYPES:
        raise AgentError(f'a meter\'s "type" is one of {", ".join(TYPES)}, not {kind!r}')
    return importlib.import_module(f"wattsplit_edge.meters.{kind.replace('-', '_')}").readings


class Meter:
    def __init__(self, settings: Any) -> None:
        if not isinstance(settings, dict):
            raise AgentError('each of "meters" must be a JSON object')
        settings = dict(settings)
        self.type = settings.pop("type", None)
        self._read = reader(self.type)
        self._settings, source = checked(settings, f"the {self.type} meter", self._read, Source.__init__)
        try:
            self.source = Source(**source)
        except ValueError as error:
            raise AgentError(str(error)) from None
        self.is_exclusive = isinstance(self._settings.get("port"), str)  # two readers of one port garble each other
        if not 0.001 <= self._settings.get("period_s", 1) <= 900:
            raise AgentError('"period_s" must be between 0.001 and 900')

    def readings(self) -> Iterator[Reading | str]:
        """Through every fault, until the source itself ends, which only standard input does."""
        backoff = Backoff(1000, 15_000)
        while True:
            try:
                for reading in self._read(**self._settings):
                    if not isinstance(reading, str):
                        backoff.reset()
                    yield reading
                return
            except Exception as error:  # whatever a library makes of rubbish, the agent goes on
                yield str(error) or type(error).__name__
            time.sleep(backoff.next_ms() / 1000)
