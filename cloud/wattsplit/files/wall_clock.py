"""From a wall clock's times to UTC. The hour that repeats in autumn is told apart by the order of the rows."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS
from wattsplit.files.options import Ambiguous

_QUARTER_MS = 15 * MINUTE_MS  # clocks change only on the quarter of an hour
_PADDING_ROWS = 4  # utilities pad the skipped hour, or stamp an interval's end with its first moment
_CHUNK_ROWS = 1 << 20
_MONTHS_OF_CHANGE = (3, 4, 9, 10, 11)


def to_utc(local_ms: NDArray[np.int64], timezone: str, subject: str) -> None:
    """Convert in place. Rows must be in the order in which they were logged."""
    if timezone == "UTC" or not len(local_ms):
        return
    first = local_ms.min() // _QUARTER_MS
    quarter_ms = np.arange(first, local_ms.max() // _QUARTER_MS + 1) * _QUARTER_MS
    summer, winter = (_offsets_ms(quarter_ms, timezone, choice) for choice in ("earliest", "latest"))
    skipped = summer.is_null().to_numpy()
    early_ms, late_ms = (one.forward_fill().backward_fill().fill_null(0).to_numpy() for one in (summer, winter))
    is_odd = skipped | (early_ms != late_ms)

    odd_rows = []
    for start in range(0, len(local_ms), _CHUNK_ROWS):
        chunk = local_ms[start : start + _CHUNK_ROWS]
        quarters = chunk // _QUARTER_MS - first
        odd = is_odd[quarters]
        odd_rows.append(start + np.flatnonzero(odd))
        chunk -= np.where(odd, 0, early_ms[quarters])
    rows = np.concatenate(odd_rows)
    nights = (local_ms[rows] + 12 * HOUR_MS) // DAY_MS
    for night in np.unique(nights):
        these = rows[nights == night]
        t_ms = local_ms[these]
        quarters = t_ms // _QUARTER_MS - first
        if skipped[quarters[0]] and len(these) > _PADDING_ROWS:
            cause = f"{subject} has readings at {_written(t_ms[0])}, a time that {timezone} skipped"
            raise Ambiguous(cause, "timezone", ["UTC"])
        late = _is_second_pass(t_ms, starts_log=these[0] == 0 and these[-1] + 1 < len(local_ms))
        local_ms[these] = t_ms - np.where(late, late_ms[quarters], early_ms[quarters])


def check_no_repeated_hour(local_ms: NDArray[np.int64], subject: str) -> None:
    """Refuse a log in an unknown zone whose clock is put back an hour on a weekend night in autumn."""
    backward = np.flatnonzero(local_ms[1:] <= local_ms[:-1])
    if not len(backward):
        return
    steps_ms = np.diff(local_ms[:1000])
    step_ms = np.median(steps_ms[steps_ms > 0]) if (steps_ms > 0).any() else HOUR_MS
    fall_ms = local_ms[backward] - local_ms[backward + 1]
    for row in backward[np.abs(fall_ms + step_ms - HOUR_MS) <= 10 * MINUTE_MS][:1000]:
        after = local_ms[row + 1].astype("M8[ms]").item()
        if after.month in _MONTHS_OF_CHANGE and after.weekday() >= 5 and (after.hour < 4 or after.hour == 23):
            cause = f"{subject}: the clock goes back from {_written(local_ms[row])} to {after:%H:%M:%S}"
            raise Ambiguous(f"{cause}, as at the end of summer time", "timezone", ["Europe/Berlin"])


def _offsets_ms(local_ms: NDArray[np.int64], timezone: str, ambiguous: str) -> pl.Series:
    local = pl.Series(local_ms)
    zoned = local.cast(pl.Datetime("ms")).dt.replace_time_zone(
        timezone, ambiguous=pl.Series([ambiguous]), non_existent="null"
    )
    return local - zoned.dt.epoch("ms")


def _is_second_pass(t_ms: NDArray[np.int64], starts_log: bool) -> NDArray[np.bool_]:
    steps_ms = np.diff(t_ms)
    if (steps_ms < -5 * MINUTE_MS).any():
        return np.arange(len(t_ms)) > steps_ms.argmin()
    repeats = np.append(False, steps_ms == 0)
    if 3 * repeats.sum() >= len(t_ms):  # sorted, so that the two passes alternate
        return repeats
    return np.full(len(t_ms), starts_log)


def _written(t_ms: np.int64) -> str:
    return str(t_ms.astype("M8[ms]").astype("M8[s]")).replace("T", " ")
