"""Asking Linux whether NTP keeps this machine's clock right. It is for CPython: a board asks its own NTP client."""

import ctypes

_TIME_OK, _TIME_ERROR = 0, 5  # the states between them are those of a leap second
_TIMEX_BYTES = 512  # more than `struct timex` takes on any processor
_adjtimex = getattr(ctypes.CDLL(None), "adjtimex", None)


def is_synchronised() -> bool:
    """False where the system cannot say. Given only zeros, adjtimex(2) changes nothing, and needs no privilege."""
    return _adjtimex is not None and _TIME_OK <= _adjtimex(ctypes.create_string_buffer(_TIMEX_BYTES)) < _TIME_ERROR
