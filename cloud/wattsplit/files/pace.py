"""How often a log is written: at one pace, at several, or only when the value changes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from wattsplit.core.arrays import Times
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS
from wattsplit.files import limits
from wattsplit.files.limits import check_limit
from wattsplit.files.trace import LoggedSeries, Values, spread_sample, usual_step_ms
from wattsplit_shared.channel import MAX_PERIOD_MS, longest_silence_ms
from wattsplit_shared.log_habits import LONG_STEP_MS, ROWS_TO_JUDGE, filling_period_ms, is_change_only, longest_hold_ms

_OTHER_PACE = 2.5  # times faster or slower
_ROWS_OF_A_PACE = 30
_ROWS_OF_A_SPARSE_PACE = 4
_MAX_STRETCHES = 200
_CHUNK_ROWS = 1 << 16


def with_holding(trace: LoggedSeries, name: str, notes: list[str]) -> LoggedSeries:
    """Notice a change-only log that does not say so, and its outages."""
    if trace.means:
        return trace
    if not trace.on_change and _is_change_only(trace):
        t_ms, steps_ms = trace.t_ms, np.diff(trace.t_ms)
        # Export and solar rest at 0 W for whole nights.
        silences_ms = np.where((trace.values[:-1] != 0) | (steps_ms > DAY_MS), steps_ms, 0)
        long_ms = silences_ms[silences_ms > LONG_STEP_MS].tolist()
        outages = np.flatnonzero(silences_ms > longest_hold_ms(long_ms, int(silences_ms.sum()), len(t_ms))) + 1
        t_ms = np.insert(t_ms, outages, t_ms[outages - 1] + min(_filling_period_ms(steps_ms), LONG_STEP_MS))
        trace = replace(trace, t_ms=t_ms, values=np.insert(trace.values, outages, np.nan), on_change=True)
        notes += [f"{name!r}: silences so long that they are taken as gaps: {len(outages):,}."] if len(outages) else []
    if trace.on_change:
        notes.append(f"{name!r} is written only when it changes, so each value holds until the next.")
    return trace


def _is_change_only(trace: LoggedSeries) -> bool:
    t_ms, values = trace.t_ms[:ROWS_TO_JUDGE], trace.values[:ROWS_TO_JUDGE]
    changes_w = np.nan_to_num(np.abs(np.diff(values)), nan=np.inf)
    return is_change_only(np.diff(t_ms).tolist(), changes_w.tolist())


def _filling_period_ms(steps_ms: Times) -> int:
    return filling_period_ms(spread_sample(steps_ms).tolist())


def _runs(flags: NDArray[np.bool_], least: int) -> list[tuple[int, int]]:
    if not flags.any():
        return []
    starts, ends = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).T
    longest = np.argsort(starts - ends, kind="stable")[:_MAX_STRETCHES]
    return [(int(starts[run]), int(ends[run])) for run in longest if ends[run] - starts[run] >= least]


def stretches(t_ms: Times, depth: int = 3) -> list[tuple[int, int, int]]:
    """(first row, end row, period) for each stretch of a regular log that keeps one pace."""
    period_ms = usual_step_ms(t_ms)
    slow, fast = np.zeros((2, max(len(t_ms) - 1, 0)), np.bool_)
    for start in range(0, len(slow) if depth else 0, _CHUNK_ROWS):
        steps_ms = np.diff(t_ms[start : start + _CHUNK_ROWS + 1])
        slow[start : start + _CHUNK_ROWS] = steps_ms > int(_OTHER_PACE * period_ms)
        fast[start : start + _CHUNK_ROWS] = steps_ms < int(period_ms / _OTHER_PACE)
    others = [(first, end + 1) for first, end in _runs(fast, _ROWS_OF_A_PACE)]
    for first, end in _runs(slow, _ROWS_OF_A_SPARSE_PACE):
        steps_ms = np.diff(t_ms[first : end + 1])
        usual_ms = np.median(steps_ms)
        even = np.mean(np.abs(steps_ms - usual_ms) <= 0.1 * usual_ms) >= 0.7
        if end - first >= _ROWS_OF_A_PACE or (even and usual_ms > longest_silence_ms(period_ms)):
            others.append((first, end + (end + 1 == len(t_ms))))
    found, at = [], 0
    for first, end in sorted(others)[:_MAX_STRETCHES]:
        first = max(first, at)
        found += [(at, first, period_ms)] if first > at else []
        inner = stretches(t_ms[first:end], depth - 1 if len(others) < 10 else 0)
        found += [(first + start, first + stop, inner_ms) for start, stop, inner_ms in inner]
        at = end
    return found + ([(at, len(t_ms), period_ms)] if at < len(t_ms) else [])


def steps_with_silences(t_ms: Times) -> tuple[Times, Times]:
    """For each row of a regular log, the time until the next row, and the period there."""
    first, end, period_ms = np.array(stretches(t_ms)).T
    return np.diff(t_ms, append=t_ms[-1] + period_ms[-1]), np.repeat(period_ms, end - first)


def sample_at(trace: LoggedSeries, t_ms: Times) -> Values:
    """The value that holds at each time, or NaN."""
    if np.array_equal(trace.t_ms, t_ms):
        return trace.values
    rows = np.searchsorted(trace.t_ms, t_ms, side="right") - 1
    holds = rows >= 0
    if not trace.on_change:
        steps_ms, periods_ms = steps_with_silences(trace.t_ms)
        hold_ms = np.where(steps_ms <= np.maximum(3 * periods_ms, longest_silence_ms(1)), steps_ms, periods_ms)
        holds &= t_ms - trace.t_ms[rows] < hold_ms[rows]
    return np.where(holds, trace.values[rows], np.nan)


def regular_parts(trace: LoggedSeries, name: str) -> Iterator[tuple[Times, Values, int]]:
    """Times, known values and period of each part that the extractor can take as it is."""
    by_period: dict[int, list[tuple[Times, Values]]] = defaultdict(list)
    for t_ms, values, period_ms in _held_parts(trace, name) if trace.on_change else _paced_parts(trace):
        known = ~np.isnan(values)
        period_ms = min(max(period_ms, 1), MAX_PERIOD_MS)
        # A row that the log marks as missing must not be bridged when it stands for minutes of energy.
        runs = _runs(known, 1) if period_ms >= 5 * MINUTE_MS and trace.means else []
        if 1 < len(runs) < _MAX_STRETCHES:
            yield from ((t_ms[first:end], values[first:end], period_ms) for first, end in sorted(runs))
        elif known.any():
            by_period[period_ms].append((t_ms, values) if known.all() else (t_ms[known], values[known]))
    for period_ms, parts in by_period.items():
        t_ms, values = parts[0] if len(parts) == 1 else (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        yield t_ms, values, period_ms


def _paced_parts(trace: LoggedSeries) -> Iterator[tuple[Times, Values, int]]:
    for first, end, period_ms in stretches(trace.t_ms):
        yield trace.t_ms[first:end], trace.values[first:end], period_ms


def _held_parts(trace: LoggedSeries, name: str) -> Iterator[tuple[Times, Values, int]]:
    t_ms, values = trace.t_ms, trace.values
    steps_ms = np.diff(t_ms)
    if trace.means:  # a counter: the energy of an outage is known, but not when it was used
        period_ms = usual_step_ms(t_ms)
        outages = np.flatnonzero(steps_ms > max(10 * period_ms, 15 * MINUTE_MS))
        slow = [(first, end, ms) for first, end, ms in stretches(t_ms) if ms > _OTHER_PACE * period_ms]
        coarse = slow or [(row, row + 1, int(steps_ms[row])) for row in outages[:_MAX_STRETCHES].tolist()]
    else:  # Home Assistant keeps only hourly means of what is older than some days
        hourly = (steps_ms == HOUR_MS) & (t_ms[:-1] % (15 * MINUTE_MS) == 0)
        coarse = [(first, end, HOUR_MS) for first, end in _runs(hourly, 3)]
        steps_ms = steps_ms[~hourly] if coarse and not hourly.all() else steps_ms
        period_ms = _filling_period_ms(steps_ms)
    del steps_ms
    if coarse:
        values = values.copy()
        for first, end, coarse_ms in coarse:
            if coarse_ms <= MAX_PERIOD_MS:
                yield t_ms[first:end], trace.values[first:end], coarse_ms
            values[first:end] = np.nan
    yield (*_filled(t_ms, values, period_ms, name), period_ms)


def _filled(t_ms: Times, values: Values, period_ms: int, name: str) -> tuple[Times, Values]:
    """Each value is repeated every period until the next, which keeps its own time."""
    copies = np.diff(t_ms, append=t_ms[-1] + period_ms)
    copies += period_ms // 2
    copies //= period_ms
    copies[np.isnan(values) | (copies < 1)] = 1
    total = int(copies.sum())
    if total == len(t_ms):
        return t_ms, values
    check_limit(total - len(t_ms), limits.MAX_FILLED_ROWS, repr(name), "rows to fill in between its changes")
    filled_ms = np.repeat(t_ms - (np.cumsum(copies) - copies) * period_ms, copies)
    filled_ms += np.arange(0, total * period_ms, period_ms)
    return filled_ms, np.repeat(values, copies)
