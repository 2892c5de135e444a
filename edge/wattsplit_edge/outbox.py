"""Which batches the service has yet to acknowledge."""


class Outbox:
    """Numbered batches in memory. `Spool` keeps them on disk instead."""

    def __init__(self) -> None:
        self.first = 0  # the oldest batch still kept
        self.end = 0  # the next batch's number
        self.pending: "list[list[int]]" = []  # [first, end) ranges, in order, so that months of backlog take no room
        self.epoch: object = None
        self._batches: "dict[int, tuple[int, int, bytes]]" = {}

    def put(self, stream: int, sequence: int, payload: bytes) -> None:
        self._batches[self.end] = (stream, sequence, payload)
        self._extend(self.end + 1)

    def load(self, number: int) -> "tuple[int, int, bytes] | None":
        """Stream, sequence and payload. None if the batch is lost, and so no longer pending."""
        return self._batches[number]

    def backlog(self) -> int:
        return sum(end - first for first, end in self.pending)

    def acknowledge(self, number: int) -> None:
        self._settle(number, number + 1)

    def heard(self, epoch: object, time_ms: int) -> bool:
        """Note an acknowledgement's epoch. True if it is new: the service was restored, and needs everything again."""
        restored = self.epoch is not None and epoch != self.epoch
        if restored:
            self.pending = [[self.first, self.end]] if self.first < self.end else []
        self.epoch = epoch
        return restored

    def _extend(self, end: int) -> None:
        if self.pending and self.pending[-1][1] == self.end:
            self.pending[-1][1] = end
        elif end > self.end:
            self.pending.append([self.end, end])
        self.end = end

    def _settle(self, first: int, end: int) -> None:
        parts = []
        for low, high in self.pending:
            parts += [[low, min(high, first)], [max(low, end), high]]
        self.pending = [part for part in parts if part[0] < part[1]]
