"""The slow trace: energy, range and coverage per minute. Each reading holds until the next one."""

from wattsplit_shared.tables import MINUTE_MS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wattsplit_shared.tables import Ints

_WIDTH = 9
# The state begins with the open minute's row, whose energies are still in deciwatt-milliseconds.
_START, _OFFSET, _COVERED, _READINGS, _IMPORT, _EXPORT, _MIN, _MAX, _REACTIVE = range(_WIDTH)
_HOLDING, _HELD_MS, _HELD_DW, _HELD_DVAR = range(_WIDTH, _WIDTH + 4)
STATE_SIZE = _WIDTH + 4
_DW_MS_PER_J = 10_000


def rows_per_reading(silence_ms: int) -> int:
    """The most minutes that one reading can close."""
    return silence_ms // MINUTE_MS + 3


def close_minute(state: "Ints", out: "Ints", rows: int) -> int:
    covered_ms = state[_COVERED]
    if not covered_ms:
        return rows
    state[_IMPORT] = (state[_IMPORT] + _DW_MS_PER_J // 2) // _DW_MS_PER_J
    state[_EXPORT] = (state[_EXPORT] + _DW_MS_PER_J // 2) // _DW_MS_PER_J
    state[_REACTIVE] = (state[_REACTIVE] + covered_ms // 2) // covered_ms
    for column in range(_WIDTH):
        out[_WIDTH * rows + column] = state[column]
        state[column] = 0
    return rows + 1


def extract_minutes(
    t_ms: "Ints",
    power_dw: "Ints",
    reactive_dvar: "Ints",
    period_ms: int,
    silence_ms: int,
    final: bool,
    state: "Ints",
    out: "Ints",
) -> int:
    """Write a MINUTES row for each minute that these readings close, and return how many.

    The reading before a gap holds for one period. So does the last one when `final`, which closes the open minute.
    `state` starts as STATE_SIZE zeros and carries over. Readings that do not advance the time are ignored.
    """
    rows = 0
    count = len(t_ms)
    for i in range(count + 1 if final else count):
        if state[_HOLDING]:
            at_ms, held_dw = state[_HELD_MS], state[_HELD_DW]
            if i < count and t_ms[i] <= at_ms:
                continue
            until_ms = t_ms[i] if i < count and t_ms[i] - at_ms <= silence_ms else at_ms + period_ms
            fresh = 1
            while at_ms < until_ms:
                if at_ms >= state[_START] + MINUTE_MS:
                    rows = close_minute(state, out, rows)
                if not state[_COVERED]:
                    state[_OFFSET] = at_ms % MINUTE_MS
                    state[_START] = at_ms - state[_OFFSET]
                    state[_MIN] = state[_MAX] = held_dw
                span_ms = min(until_ms, state[_START] + MINUTE_MS) - at_ms
                state[_COVERED] += span_ms
                state[_READINGS] += fresh
                state[_IMPORT if held_dw > 0 else _EXPORT] += abs(held_dw) * span_ms
                state[_REACTIVE] += state[_HELD_DVAR] * span_ms
                state[_MIN] = min(state[_MIN], held_dw)
                state[_MAX] = max(state[_MAX], held_dw)
                at_ms += span_ms
                fresh = 0
        state[_HOLDING] = 1 if i < count else 0
        if i < count:
            state[_HELD_MS] = t_ms[i]
            state[_HELD_DW] = power_dw[i]
            state[_HELD_DVAR] = reactive_dvar[i]
    return close_minute(state, out, rows) if final else rows
