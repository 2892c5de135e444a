"""Limits on how often a caller may act."""

import threading
import time
from collections import Counter

WINDOW_S = 60


class RateLimit:
    """Counts in windows of a minute, so memory is bounded by one minute's callers."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._counts: Counter[str] = Counter()
        self._window_end_s = 0.0
        self._lock = threading.Lock()

    def allows(self, caller: str) -> bool:
        """Count one act, and say whether it is within the limit."""
        with self._lock:
            if time.monotonic() >= self._window_end_s:
                self._counts.clear()
                self._window_end_s = time.monotonic() + WINDOW_S
            self._counts[caller] += 1
            return self._counts[caller] <= self._per_minute
