"""Energy counters: telling one from a series of readings, and the energy between its rows."""

import numpy as np

from wattsplit.core.arrays import Times
from wattsplit.core.span import HOUR_MS
from wattsplit.files.trace import Values

MAX_HOME_W = 100_000
_LONGEST_BLIP_ROWS = 3


def count_moves(values: Values) -> tuple[int, int]:
    """How often the values rise, and how often they fall."""
    known = ~np.isnan(values)
    values = values if known.all() else values[known]
    return int(np.count_nonzero(values[1:] > values[:-1])), int(np.count_nonzero(values[1:] < values[:-1]))


def usual_rate_per_hour(t_ms: Times, values: Values) -> float:
    """Whatever resets and false readings the counter has."""
    known = ~np.isnan(values)
    moves = np.abs(np.diff(values[known]))
    if not moves.any():
        return 0.0
    sound = moves <= 200 * np.percentile(moves[moves > 0], 50, method="lower")
    return float(moves[sound].sum() * HOUR_MS / np.diff(t_ms[known])[sound].sum())


def mend(t_ms: Times, counter_wh: Values) -> tuple[Times, Values, int]:
    """The counter's sound rows, the energy from each to the next (NaN if unknown), and how many faults it had."""
    known = ~np.isnan(counter_wh)
    if not known.all():
        t_ms, counter_wh = t_ms[known], counter_wh[known]
    moves_wh = np.diff(counter_wh)
    some_wh = moves_wh[:1_000_000]
    step_wh = float(np.percentile(some_wh[some_wh > 0], 25, method="lower")) if (some_wh > 0).sum() > 2 else 0.0

    def most_wh(elapsed_ms: Times) -> Values:
        return elapsed_ms * (MAX_HOME_W / HOUR_MS) + 2 * step_wh

    def jumps_in(t_ms: Times, counter_wh: Values, moves_wh: Values) -> Times:
        large = np.flatnonzero((moves_wh < 0) | (moves_wh > 2 * step_wh))
        halved = (counter_wh[large + 1] >= 0) & (counter_wh[large + 1] < counter_wh[large] / 2)
        return large[halved | (np.abs(moves_wh[large]) > most_wh(t_ms[large + 1] - t_ms[large]))]

    jumps = jumps_in(t_ms, counter_wh, moves_wh)
    if not len(jumps):
        return t_ms, moves_wh, 0
    # A false reading is a jump that is undone: by the next jump, or within a few rows.
    false = np.zeros(len(t_ms) + 1, np.int8)
    pending = np.ones(len(jumps), np.bool_)
    last = len(t_ms) - 1
    returns = [np.minimum(jumps + 1 + rows, last) for rows in range(1, _LONGEST_BLIP_ROWS + 1)]
    for back in [*returns, np.append(jumps[1:] + 1, jumps[-1] + 1)]:
        gained_wh, leap_wh = counter_wh[back] - counter_wh[jumps], counter_wh[back] - counter_wh[back - 1]
        undone = pending & (gained_wh >= 0) & (gained_wh <= most_wh(t_ms[back] - t_ms[jumps]))
        undone &= (leap_wh * moves_wh[jumps] < 0) & (2 * np.abs(leap_wh) > np.abs(moves_wh[jumps]))
        undone &= gained_wh < np.abs(moves_wh[jumps])
        np.add.at(false, jumps[undone] + 1, 1)
        np.add.at(false, back[undone], -1)
        pending &= ~undone & ~np.isin(jumps + 1, back[undone])
    sound = np.cumsum(false[:-1], dtype=np.int8) == 0
    t_ms, counter_wh = t_ms[sound], counter_wh[sound]
    moves_wh = np.diff(counter_wh)
    resets = jumps_in(t_ms, counter_wh, moves_wh)
    since_wh = counter_wh[resets + 1]
    from_zero = (moves_wh[resets] < 0) & (since_wh > 0) & (since_wh <= most_wh(t_ms[resets + 1] - t_ms[resets]))
    moves_wh[resets] = np.where(from_zero, since_wh, np.nan)
    return t_ms, moves_wh, int((~sound).sum()) + len(resets)
