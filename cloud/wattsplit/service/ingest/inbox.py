"""Messages that await storing. Agents take turns, so one that floods delays only itself."""

import threading
from collections import deque
from typing import NamedTuple

_MAX_PER_AGENT = 1000
_MAX_BYTES = 128_000_000
_OVERHEAD_BYTES = 200
_GROUP_BYTES = 200_000


class Message(NamedTuple):
    agent_id: str
    kind: str
    payload: bytes

    @property
    def size(self) -> int:
        return len(self.payload) + _OVERHEAD_BYTES


class Inbox:
    def __init__(self) -> None:
        self._queues: dict[str, deque[Message]] = {}  # in the order of their turns
        self._bytes = 0
        self._filled = threading.Condition()

    def put(self, message: Message) -> bool:
        """False if there is no room. The agent will send a batch again."""
        with self._filled:
            if self._bytes > _MAX_BYTES or len(self._queues.get(message.agent_id, ())) >= _MAX_PER_AGENT:
                return False
            self._queues.setdefault(message.agent_id, deque()).append(message)
            self._bytes += message.size
            self._filled.notify()
            return True

    def take(self, timeout_s: float) -> list[Message]:
        """As many as one transaction should hold, or none after the timeout."""
        group: list[Message] = []
        with self._filled:
            self._filled.wait_for(lambda: self._queues, timeout_s)
            until_bytes = self._bytes - _GROUP_BYTES
            while self._queues and self._bytes > until_bytes:
                agent_id = next(iter(self._queues))
                waiting = self._queues.pop(agent_id)
                group.append(waiting.popleft())
                self._bytes -= group[-1].size
                if waiting:
                    self._queues[agent_id] = waiting
        return group
