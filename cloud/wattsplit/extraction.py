"""The agent's extraction, compiled and run over whole arrays."""

from collections.abc import Callable, Iterable

import numba
import numpy as np
from numba.extending import register_jitable

from wattsplit.readings import Readings
from wattsplit.recording import Recording, Rows, Track, as_rows
from wattsplit.span import MINUTE_MS
from wattsplit_shared import slow_trace, transitions
from wattsplit_shared.channel import longest_silence_ms
from wattsplit_shared.tables import COLUMNS, MINUTES, SAMPLES

_CHUNK_READINGS = 1 << 18

register_jitable(slow_trace.close_minute)
_extract_transitions = numba.njit(cache=True, nogil=True)(transitions.extract_transitions)
_extract_minutes = numba.njit(cache=True, nogil=True)(slow_trace.extract_minutes)


def extract(series: Iterable[Readings], *, on_progress: Callable[[int], object] = lambda readings: None) -> Recording:
    """What an agent would have sent for these readings."""
    return Recording.merge(Recording({one.channel.label: _extract_track(one, on_progress)}) for one in series)


def _extract_track(readings: Readings, on_progress: Callable[[int], object]) -> Track:
    period_ms = readings.channel.period_ms
    silence_ms, margin = longest_silence_ms(period_ms), transitions.margin_for(period_ms)
    transition_state = np.zeros(transitions.STATE_SIZE, np.int64)
    minute_state = np.zeros(slow_trace.STATE_SIZE, np.int64)
    parts: dict[int, list[Rows]] = {SAMPLES: [], MINUTES: []}
    for first in range(0, len(readings.t_ms), _CHUNK_READINGS):
        chunk = slice(first, first + _CHUNK_READINGS)
        t_ms = np.array(readings.t_ms[chunk], np.int64)
        power_dw = _deci(readings.power_w[chunk])
        reactive_dvar = np.zeros_like(t_ms) if readings.reactive_var is None else _deci(readings.reactive_var[chunk])
        final = chunk.stop >= len(readings.t_ms)

        out = np.empty((len(t_ms) + margin) * len(COLUMNS[SAMPLES]), np.int64)
        rows = _extract_transitions(
            t_ms, power_dw, reactive_dvar, silence_ms, transitions.THRESHOLD_DW, margin, transition_state, out
        )
        parts[SAMPLES].append(as_rows(SAMPLES, out)[:rows].copy())

        per_reading = slow_trace.rows_per_reading(silence_ms)
        room = min(len(t_ms) * per_reading, (t_ms[-1] - t_ms[0]) // MINUTE_MS) + 2 * per_reading
        out = np.empty(room * len(COLUMNS[MINUTES]), np.int64)
        rows = _extract_minutes(t_ms, power_dw, reactive_dvar, period_ms, silence_ms, final, minute_state, out)
        parts[MINUTES].append(as_rows(MINUTES, out)[:rows].copy())
        on_progress(len(t_ms))
    return Track(readings.channel, {table: np.concatenate(rows) for table, rows in parts.items() if rows})


def _deci(values: np.ndarray) -> np.ndarray:
    return np.rint(values.astype(np.float64) * 10).astype(np.int64)
