"""Logging that months of the same fault cannot flood. MicroPython has no `logging`."""

import sys

_REPEAT_MS = 3_600_000
_SOONEST_MS = 60_000


def log(message: str) -> None:
    try:
        print("wattsplit-edge: " + message, file=sys.stderr)
    except OSError:  # the log is on a full disk
        pass


class Trouble:
    """One part's faults: the same one is logged once an hour, and another after a minute."""

    def __init__(self, quiet: bool = False) -> None:
        """`quiet` is for a command that reports the last fault itself."""
        self._quiet = quiet
        self.message = ""  # empty while all is well
        self._logged = ""
        self._logged_ms = -_REPEAT_MS
        self._owes_relief = False

    def report(self, message: str, now_ms: int) -> None:
        self.message = message
        pause_ms = _REPEAT_MS if message == self._logged else _SOONEST_MS
        if not self._quiet and now_ms - self._logged_ms >= pause_ms:
            self._logged, self._logged_ms, self._owes_relief = message, now_ms, True
            log(message)

    def clear(self, relief: str) -> None:
        if self._owes_relief:
            log(relief)
        self.message, self._owes_relief = "", False
