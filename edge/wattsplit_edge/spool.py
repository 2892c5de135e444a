"""The outbox on disk: bounded, safe against power cuts, and able to resend what a restored service has lost."""

import struct

from wattsplit_edge import disk
from wattsplit_edge.clock import EARLIEST_MS, anchored
from wattsplit_edge.errors import AgentError
from wattsplit_edge.log import Trouble, log
from wattsplit_edge.outbox import Outbox
from wattsplit_edge.segments import BLOCK_BYTES, Segments

VERSION = 1
_HEADER = "<QIIq"  # stream, sequence, then the boot and base of a clock that was not yet confirmed, or zeros
_HEADER_BYTES = 24
_DAY_MS = 86_400_000
KEEP_ACKNOWLEDGED_MS = 7 * _DAY_MS
_MAX_UNWRITTEN = 12
_MAX_ANCHORS = 32
_NO_ROOM = (28, 122)  # ENOSPC and EDQUOT, which MicroPython's errno lacks


class Spool(Outbox):
    """Losing `state.json` loses no batch: all are sent again, and the service ignores repeats."""

    def __init__(self, folder: str, max_bytes: int) -> None:
        super().__init__()
        self._state_path = folder + "/state.json"
        self._max_bytes = max_bytes
        self.segments = Segments(folder, min(max(max_bytes // 64 // BLOCK_BYTES, 1), 32) * BLOCK_BYTES)
        self._unwritten: "dict[int, bytes]" = {}  # what a full or broken disk refused
        self._trouble = Trouble()
        self._changed = False

        state = disk.load_json(self._state_path)
        if state.get("version", VERSION) > VERSION:
            raise AgentError(f"the spool in {folder} was written by a later release of wattsplit-edge")
        self.first = self.segments.firsts[0] if self.segments.firsts else state.get("end", 0)
        self.end = state.get("end", self.first)
        self.pending = state.get("pending", [])
        self.epoch = state.get("epoch")
        self.dropped: int = state.get("dropped", 0)
        self.acknowledged_ms: "int | None" = state.get("acknowledged_ms")
        self.problems: "list[str]" = state.get("problems", [])  # for `status`
        self._anchors: "list[list[int]]" = state.get("anchors", [])  # [boot, its true base]
        self._marks: "list[list[int]]" = state.get("marks", [])  # daily: [time, all below this were acknowledged]
        self._extend(max(self.end, self.segments.end))
        self._forget_below(self.first)

    def append(self, stream: int, sequence: int, payload: bytes, boot: int, base_ms: int, steady_ms: int) -> None:
        """Write a batch and sync it. A non-zero `boot` says that its times await `anchor`."""
        number, record = self.end, struct.pack(_HEADER, stream, sequence, boot, base_ms) + payload
        self._extend(number + 1)
        try:
            self._write(number, record)
            self._trouble.clear("the spool can be written again")
        except OSError as error:
            self._trouble.report(f"cannot write the spool, so batches wait in memory: {error}", steady_ms)
            self._unwritten[number] = record
            if len(self._unwritten) > _MAX_UNWRITTEN:
                self._lose(min(self._unwritten))
        while self.segments.disk_bytes() > self._max_bytes and len(self.segments.firsts) > 1:
            self._drop_oldest()

    def load(self, number: int) -> "tuple[int, int, bytes] | None":
        record = self._unwritten.get(number) or self.segments.read(number)
        if record is not None:
            stream, sequence, boot, base_ms = struct.unpack(_HEADER, record[:_HEADER_BYTES])
            if not boot:
                return stream, sequence, record[_HEADER_BYTES:]
            true_base_ms = ([true_ms for known, true_ms in self._anchors if known == boot] or [base_ms])[0]
            if true_base_ms >= EARLIEST_MS:  # else that boot never learned the date
                return stream, sequence, anchored(record[_HEADER_BYTES:], true_base_ms - base_ms)
        self._lose(number)
        return None

    def is_whole(self) -> bool:
        """Whether every batch that it was ever given is on disk."""
        return not (self.first or self.dropped or self._unwritten)

    def anchor(self, boot: int, base_ms: int) -> None:
        """Say when a boot really began, which dates the batches that it sealed with a wrong clock."""
        self._anchors = [pair for pair in self._anchors if pair[0] != boot][1 - _MAX_ANCHORS :] + [[boot, base_ms]]
        self._changed = True
        self.save()

    def acknowledge(self, number: int) -> None:
        super().acknowledge(number)
        self._unwritten.pop(number, None)
        self._changed = True

    def heard(self, epoch: object, time_ms: int) -> bool:
        self._changed = True
        restored = super().heard(epoch, time_ms)
        if restored:
            log(f"the service was restored from a backup: sending {self.backlog()} batches again")
            self._marks = []
        self.acknowledged_ms = time_ms
        if not self._marks or abs(time_ms - self._marks[-1][0]) >= _DAY_MS:
            self._marks.append([time_ms, self.pending[0][0] if self.pending else self.end])
        while time_ms - self._marks[0][0] > KEEP_ACKNOWLEDGED_MS or len(self._marks) > 16:
            expired = self._marks.pop(0)[1]
            while len(self.segments.firsts) > 1 and self.segments.firsts[1] <= expired:
                self._drop_oldest()
        return restored

    def note_problems(self, problems: "list[str]") -> None:
        if len(problems) != len(self.problems):  # their wording alone is not worth a write
            self.problems, self._changed = problems, True

    def save(self) -> None:
        """Record what was acknowledged, if anything changed."""
        if not self._changed:
            return
        self._changed = False
        state = {
            "version": VERSION,
            "end": self.end,
            "pending": self.pending,
            "epoch": self.epoch,
            "dropped": self.dropped,
            "acknowledged_ms": self.acknowledged_ms,
            "problems": self.problems,
            "anchors": self._anchors,
            "marks": self._marks,
        }
        try:
            disk.save_json(self._state_path, state)
        except OSError:
            pass  # `append` reports a disk that cannot be written

    def _write(self, number: int, record: bytes) -> None:
        for last_try in (False, False, True):
            try:
                self.segments.append(number, record)
                return
            except OSError as error:
                self.segments.abandon(number)
                if last_try or error.errno not in _NO_ROOM or len(self.segments.firsts) < 2:
                    raise
                self._drop_oldest()

    def _drop_oldest(self) -> None:
        self.segments.drop_oldest()
        self.first = self.segments.firsts[0]
        self._forget_below(self.first)

    def _forget_below(self, number: int) -> None:
        self._count_dropped(0, number)
        self._unwritten = {kept: record for kept, record in self._unwritten.items() if kept >= number}

    def _lose(self, number: int) -> None:
        self._unwritten.pop(number, None)
        self._count_dropped(number, number + 1)

    def _count_dropped(self, first: int, end: int) -> None:
        backlog = self.backlog()
        self._settle(first, end)
        if self.backlog() < backlog:
            self.dropped += backlog - self.backlog()
            self._changed = True
