"""Stretches of time, in Unix milliseconds."""

from typing import NamedTuple

SECOND_MS = 1000
MINUTE_MS = 60 * SECOND_MS
QUARTER_MS = 15 * MINUTE_MS
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS


class Span(NamedTuple):
    """From `start_ms` up to, but not including, `end_ms`."""

    start_ms: int
    end_ms: int

    @property
    def length_ms(self) -> int:
        return max(self.end_ms - self.start_ms, 0)

    def widened(self, by_ms: int) -> "Span":
        return Span(self.start_ms - by_ms, self.end_ms + by_ms)

    def rounded_out(self, unit_ms: int) -> "Span":
        return Span(self.start_ms // unit_ms * unit_ms, -(-self.end_ms // unit_ms) * unit_ms)

    def within(self, other: "Span") -> "Span":
        start_ms = max(self.start_ms, other.start_ms)
        return Span(start_ms, max(start_ms, min(self.end_ms, other.end_ms)))
