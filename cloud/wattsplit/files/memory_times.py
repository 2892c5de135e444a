"""Times as Python programs hold them: numbers, text, and the datetimes of Python, numpy, pandas, polars and Arrow."""

from datetime import UTC, datetime
from typing import Any
from zoneinfo import available_timezones

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wattsplit.core.arrays import Flags, Times
from wattsplit.core.errors import InputError
from wattsplit.core.timezones import check_timezone
from wattsplit.files.options import ReadOptions
from wattsplit.files.small_tables import parse_times
from wattsplit.files.wall_clock import in_utc
from wattsplit_shared.wire import MAX_TIME_MS

_MISSING_MS = -1


def read_times(t: Any, timezone: str | None) -> tuple[Times, Flags]:
    """Unix milliseconds, and which rows have a time at all. A time without a zone is in `timezone`, or else in UTC."""
    timezone = None if timezone is None else check_timezone(str(timezone))
    is_zoned = _zone_in_type(t) is not None
    is_local: Flags = np.zeros((), np.bool_)  # for all rows, or for each
    try:
        times = np.asarray(t, "M8[ms]" if is_zoned else None)
        if times.ndim != 1:
            raise ValueError
        if times.dtype.kind in "OU" and all(isinstance(cell, str) for cell in times):
            t_ms = parse_times(pl.Series("t", times.astype(str)), ReadOptions(timezone=timezone))
        elif times.dtype.kind == "O":
            t_ms, is_local = _from_datetimes(times)
        elif times.dtype.kind == "M":
            t_ms, is_local = times.astype("M8[ms]").view(np.int64), np.array(not is_zoned)
        elif times.dtype.kind in "fiu":
            t_ms = _from_seconds(times)
        else:
            raise TypeError
    except InputError:
        raise
    except (TypeError, ValueError, AttributeError):
        raise InputError("t must be one row of Unix seconds, of datetimes, or of dates and times as text") from None

    timed = (t_ms >= 0) & (t_ms < MAX_TIME_MS)
    if 2 * np.count_nonzero(timed) <= len(timed):
        raise InputError("t must hold times from 1970 to 2099. Numbers are read as Unix seconds, not milliseconds")
    if is_local.any():
        rows = timed & is_local
        try:
            t_ms[rows] = in_utc(t_ms[rows], timezone, "t")
        except InputError as error:
            raise InputError(str(error).replace("--timezone", "`timezone`")) from None
    return t_ms, timed


def zone_of(t: Any) -> str | None:
    """The named zone that the times carry, if they do."""
    zone = _zone_in_type(t)
    if zone is None and isinstance(t, list | tuple) and t:
        zone = getattr(t[0], "tzinfo", None)
    return str(zone) if zone is not None and str(zone) in available_timezones() else None


def is_indexed_by_time(table: Any) -> bool:
    """Whether it has a pandas index, other than the row numbers that pandas gives by default."""
    index = getattr(table, "index", None)
    counts_rows = getattr(index, "start", None) == 0 and getattr(index, "step", None) == 1
    return index is not None and not callable(index) and not counts_rows


def _zone_in_type(t: Any) -> object:
    """pandas and Arrow call it `tz`, and polars `time_zone`. Each hands numpy such times in UTC."""
    column_type = getattr(t, "dtype", getattr(t, "type", None))
    return getattr(column_type, "tz", None) or getattr(column_type, "time_zone", None)


def _from_seconds(seconds: NDArray[Any]) -> Times:
    t_ms = np.multiply(seconds, 1000, dtype=np.float64)
    t_ms[~(np.abs(t_ms) < MAX_TIME_MS)] = _MISSING_MS
    return np.rint(t_ms, out=t_ms).astype(np.int64)


def _from_datetimes(moments: NDArray[np.object_]) -> tuple[Times, Flags]:
    """Each time, and whether it is a wall clock's. Such a one is counted as if in UTC, never in this machine's zone."""
    seconds, is_local = np.full(len(moments), np.nan), np.zeros(len(moments), np.bool_)
    for row, moment in enumerate(moments):
        if moment is not None and moment == moment:  # pandas' NaT is a datetime that differs from itself
            is_local[row] = datetime.utcoffset(moment) is None
            seconds[row] = (moment.replace(tzinfo=UTC) if is_local[row] else moment).timestamp()
    return _from_seconds(seconds), is_local
