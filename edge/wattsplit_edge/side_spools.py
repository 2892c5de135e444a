"""The spools beside the agent's own: those of earlier enrolments, and the copies that `replay` keeps.

Each folder's name begins with the id of the agent that wrote it. Another agent's batches are sent only once the
service has said that it belongs to the same household, or the owner has adopted it.
"""

import os

from wattsplit_edge.errors import AgentError
from wattsplit_edge.log import Trouble
from wattsplit_edge.spool import KEEP_ACKNOWLEDGED_MS, Spool
from wattsplit_shared.topics import MAX_OTHER_AGENTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from wattsplit_edge.clock import Clock

REPLAY_INFIX = "-replay-"
_ID_DIGITS = 16


def is_agent_id(text: str) -> bool:
    return len(text) == _ID_DIGITS and all(digit in "0123456789abcdef" for digit in text)


def writer_of(name: str) -> str:
    return name.partition(REPLAY_INFIX)[0]


def stranded_notice(writer_id: str, batches: int) -> str:
    return (
        f"{batches} batches of the earlier agent {writer_id} are sent only if it was of this household, "
        f"or after `wattsplit-edge setup --adopt {writer_id}`"
    )


class SideSpool(Spool):
    """Its batches go out under the present agent's id."""

    def __init__(self, root: str, name: str, agent_id: str) -> None:
        self.name, self.folder = name, root + "/" + name
        super().__init__(self.folder, 0)  # nothing is added, so it needs no limit
        self.lock: "Any" = None
        self._agent_id = agent_id

    def load(self, number: int) -> "tuple[int, int, bytes] | None":
        batch = super().load(number)
        return batch and (
            batch[0],
            batch[1],
            batch[2].replace(writer_of(self.name).encode(), self._agent_id.encode(), 1),
        )

    def discard(self) -> None:
        """An agent's folder stays, because it has Home Assistant's counters too."""
        while self.segments.firsts:
            self.segments.drop_oldest()
        if REPLAY_INFIX in self.name:
            for name in os.listdir(self.folder):
                os.remove(self.folder + "/" + name)
            os.rmdir(self.folder)

    def close(self) -> None:
        self.save()
        if self.lock:
            self.lock.close()


class SideSpools:
    def __init__(
        self, root: str, agent_id: str, adopted: "list[str]", lock: "Callable[[str], Any] | None" = None
    ) -> None:
        """`lock` gives a file that holds a folder until it is closed, or None if a running agent has the folder."""
        self.sending: "list[SideSpool]" = []
        self.trouble = Trouble()
        self._root, self._agent_id, self._adopted, self._lock = root, agent_id, adopted, lock

    def names(self) -> "list[str]":
        """In order, so that an agent's replays are sent again as they were made, and keep their rank."""
        try:
            names = os.listdir(self._root)
        except OSError:  # no agent has run yet, or `Spool` reports the disk
            return []
        return sorted(name for name in names if is_agent_id(writer_of(name)) and name != self._agent_id)

    def other_agents(self) -> "list[str]":
        """The ids to ask the service about."""
        return sorted({writer_of(name) for name in self.names()} - {self._agent_id})[:MAX_OTHER_AGENTS]

    def backlogs(self) -> "dict[str, int]":
        """By the agent that wrote them. It only reads, so it works beside a running agent."""
        waiting: "dict[str, int]" = {}
        for name in self.names():
            try:
                batches = SideSpool(self._root, name, self._agent_id).backlog()
            except (OSError, AgentError):  # `review` reports it
                continue
            if batches:
                waiting[writer_of(name)] = waiting.get(writer_of(name), 0) + batches
        return waiting

    def review(self, same_household: "list[str]", epoch: object, service_ms: int, clock: "Clock") -> None:
        """Take up the spools that have something to send, now that the service has answered."""
        allowed, problem = [self._agent_id] + self._adopted + same_household, ""
        for name in self.names():
            try:
                spool = None if any(one.name == name for one in self.sending) else self._open(name)
                if spool and writer_of(name) in allowed:
                    self._take_up(spool, epoch, service_ms, clock)
                elif spool:
                    problem = stranded_notice(writer_of(name), spool.backlog()) if spool.backlog() else problem
                    spool.close()
            except (OSError, AgentError) as error:
                problem = f"cannot use the spool {self._root}/{name}: {error}"
        if problem:
            self.trouble.report(problem, clock.steady_ms())
        else:
            self.trouble.clear("no earlier spool is held back now")

    def release(self, all_of_them: bool = False) -> None:
        """Let go of those that are delivered."""
        for spool in self.sending[:]:
            if all_of_them or not spool.backlog():
                self.sending.remove(spool)
                spool.close()

    def _take_up(self, spool: SideSpool, epoch: object, service_ms: int, clock: "Clock") -> None:
        if spool.backlog() or spool.epoch != epoch:
            spool.anchor(clock.boot, clock.base_ms)  # it may have been written in this boot, before the date was known
            spool.heard(epoch, service_ms)
            self.sending.append(spool)
            return
        if min(service_ms, clock.now_ms()) - (spool.acknowledged_ms or 0) > KEEP_ACKNOWLEDGED_MS:
            spool.discard()
        spool.close()

    def _open(self, name: str) -> "SideSpool | None":
        lock = self._lock and self._lock(self._root + "/" + name)
        if self._lock and not lock:
            return None
        spool = SideSpool(self._root, name, self._agent_id)
        spool.lock = lock
        return spool
