"""Keeping a replay's batches for a week, so that `run` can send them again to a service that was restored."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from wattsplit_edge.config import Config
from wattsplit_edge.side_spools import REPLAY_INFIX
from wattsplit_edge.spool import KEEP_ACKNOWLEDGED_MS, Spool

_DRAFT_PREFIX = "unfinished"


class ReplayCopy:
    """It is only a precaution, so a disk that cannot be written does not stop the replay."""

    def __init__(self, config: Config, stream: int) -> None:
        self._root, self._max_bytes = config.spool.parent, config.spool_bytes
        self._folder = self._root / f"{config.agent_id}{REPLAY_INFIX}{stream:x}"
        self._draft = self._root / f"{_DRAFT_PREFIX}{REPLAY_INFIX}{stream:x}"
        self._spool: Spool | None = None
        with suppress(OSError):
            self._draft.mkdir(mode=0o700, parents=True)
            self._spool = Spool(str(self._draft), self._max_bytes)

    def add(self, stream: int, sequence: int, payload: bytes) -> None:
        if self._spool:
            self._spool.append(stream, sequence, payload, 0, 0, 0)

    def keep(self, epoch: object) -> bool:
        """Call it once the service has stored everything. False if there is no whole copy."""
        spool = self._spool
        if not spool or not spool.is_whole():
            return False
        for number in range(spool.end):
            spool.acknowledge(number)
        spool.heard(epoch, time.time_ns() // 1_000_000)
        spool.save()
        try:
            if os.geteuid() == 0:  # the system's agent runs as a plain user, who owns the spools
                owner = self._root.stat()
                for path in (*self._draft.iterdir(), self._draft):
                    os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)
            self._draft.rename(self._folder)
        except OSError:
            return False
        return True

    def close(self) -> None:
        """Remove an unfinished copy, those over a week old, and the oldest if all together are over the limit."""
        shutil.rmtree(self._draft, ignore_errors=True)
        room_bytes, oldest_s = self._max_bytes, time.time() - KEEP_ACKNOWLEDGED_MS / 1000
        with suppress(OSError):
            for folder in sorted(self._root.glob(f"*{REPLAY_INFIX}*"), key=_changed_s, reverse=True):
                room_bytes -= sum(path.stat().st_size for path in folder.iterdir())
                if room_bytes < 0 or _changed_s(folder) < oldest_s:
                    shutil.rmtree(folder)


def _changed_s(folder: Path) -> float:
    return folder.stat().st_mtime
