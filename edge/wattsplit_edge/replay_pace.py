"""A replayed channel has one period, and a longer silence is a gap. So values that hold for longer are repeated."""

import operator
from array import array
from itertools import groupby, pairwise

from wattsplit_shared.channel import longest_silence_ms
from wattsplit_shared.log_habits import (
    DAY_MS,
    LONG_STEP_MS,
    ROWS_TO_JUDGE,
    filling_period_ms,
    is_change_only,
    longest_hold_ms,
)

_ROWS_OF_A_PACE = 30
_MAX_ROWS = 40_000_000


def at_one_pace(t_ms: array, power_w: array, notes: list[str]) -> tuple[array, array, int]:
    """Times, watts and their period."""
    steps_ms = list(map(operator.sub, t_ms[1:], t_ms))
    changes_w = [abs(after - before) for before, after in pairwise(power_w[:ROWS_TO_JUDGE])]
    if is_change_only(steps_ms[: len(changes_w)], changes_w):
        period_ms = filling_period_ms(steps_ms)
        silences_ms = [ms if watts or ms > DAY_MS else 0 for ms, watts in zip(steps_ms, power_w)]
        hold_ms = longest_hold_ms([ms for ms in silences_ms if ms > LONG_STEP_MS], sum(silences_ms), len(t_ms))
        held = [row for row, ms in enumerate(silences_ms) if ms <= hold_ms]
        notes.append("It is written only when the value changes, so each value was repeated until the next.")
    else:
        ordered_ms = sorted(steps_ms)
        period_ms = (ordered_ms[(len(steps_ms) - 1) // 2] + ordered_ms[len(steps_ms) // 2]) // 2
        held = _rows_at_a_slower_pace(steps_ms, period_ms)
        notes += ["Where its pace is slower, each value was repeated until the next."] if held else []
    if len(t_ms) + sum(steps_ms[row] for row in held) // period_ms > _MAX_ROWS:
        raise ValueError(f"filling in between its rows would take more than {_MAX_ROWS:,}: upload it instead")
    if not held:
        return t_ms, power_w, period_ms
    filled_ms, filled_w, done = array("q"), array("d"), 0
    for row in held:
        copies_ms = range(t_ms[row] + period_ms, t_ms[row + 1] - period_ms // 2, period_ms)
        filled_ms += t_ms[done : row + 1] + array("q", copies_ms)
        filled_w += power_w[done : row + 1] + power_w[row : row + 1] * len(copies_ms)
        done = row + 1
    return filled_ms + t_ms[done:], filled_w + power_w[done:], period_ms


def _rows_at_a_slower_pace(steps_ms: list[int], period_ms: int) -> list[int]:
    """Many silences one after another are no outages, but the logger set to another interval."""
    longest_ms = longest_silence_ms(period_ms)
    silent = [row for row, ms in enumerate(steps_ms) if ms > longest_ms]
    held = []
    for _, run in groupby(enumerate(silent), lambda pair: pair[1] - pair[0]):
        rows = [row for _, row in run]
        if len(rows) >= _ROWS_OF_A_PACE:
            slower_ms = sorted(steps_ms[row] for row in rows)[len(rows) // 2]
            held += [row for row in rows if steps_ms[row] <= longest_silence_ms(slower_ms)]
    return held
