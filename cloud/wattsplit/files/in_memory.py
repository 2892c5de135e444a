"""Readings that are already in memory, as the Python API is given them."""

import numpy as np
from numpy.typing import ArrayLike

from wattsplit.core.errors import InputError
from wattsplit.core.readings import MeterLog
from wattsplit.core.timezones import check_timezone
from wattsplit.files.home import Flows, channels
from wattsplit.files.pace import with_holding
from wattsplit.files.trace import LoggedSeries, in_order
from wattsplit.files.vocabulary import Flow
from wattsplit.files.watts import without_error_codes, without_impossible
from wattsplit_shared.wire import MAX_TIME_MS


def from_arrays(
    t: ArrayLike,
    power_w: ArrayLike,
    *,
    reactive_var: ArrayLike | None = None,
    solar_w: ArrayLike | None = None,
    timezone: str | None = None,
) -> MeterLog:
    """The grid's power at times in Unix seconds or datetime64 (UTC). Rows may be unsorted, repeated or NaN."""
    times = np.asarray(t)
    try:
        if times.dtype.kind == "O":
            times = np.array([moment.timestamp() for moment in times])
        t_ms = times.astype("M8[ms]").astype(np.int64) if times.dtype.kind == "M" else np.rint(times * 1000.0)
    except (TypeError, ValueError, AttributeError):
        raise InputError("t must hold Unix seconds or datetime64") from None
    timed = (t_ms >= 0) & (t_ms < MAX_TIME_MS)
    if times.ndim != 1 or 2 * np.count_nonzero(timed) <= times.size:
        raise InputError("t must be a row of Unix seconds or datetime64, from 1970 to 2099")
    rows = slice(None) if timed.all() else timed
    t_ms = t_ms[rows].astype(np.int64, copy=False)
    notes: list[str] = []

    def clean(values: ArrayLike, name: str) -> LoggedSeries:
        array = np.asarray(values)
        if array.shape != times.shape or array.dtype.kind not in "fiu":
            raise InputError(f"{name} must hold one number for each of the {len(times):,} times")
        array = array if array.dtype.kind == "f" else array.astype(np.float64)
        trace = without_error_codes(LoggedSeries(t_ms, array[rows]), name, notes)
        trace = in_order(without_impossible(trace, name, notes), name)
        if np.isnan(trace.values).all():
            raise InputError(f"{name} has no readings")
        return with_holding(trace, name, notes)

    flows = Flows({Flow.GRID: {0: [clean(power_w, "power_w")]}}, {})
    if solar_w is not None:
        flows.traces[Flow.SOLAR] = {0: [clean(solar_w, "solar_w")]}
    if reactive_var is not None:
        flows.reactive = clean(reactive_var, "reactive_var")
    return MeterLog(channels(flows, notes), notes, timezone and check_timezone(timezone))
