"""A circuit or a phase with no base load. It has no night to show its sign, only loads that start from 0 W."""

import numpy as np

from wattsplit.core.arrays import Times, runs_of
from wattsplit.core.span import DAY_MS, MINUTE_MS
from wattsplit.engine.judge.minutes import LEAST_BASE_LOAD_W, LEVEL, METER_NOISE_W, NIL_W, Minutes
from wattsplit.engine.judge.sun import import_is_sunshine
from wattsplit.engine.mains import COARSEST_PERIOD_MS

_LEAST_SHARE_IDLE = 0.1
_LEAST_STARTS = 3
_SHARP_START_W, _LEAST_SHARE_SHARP = 50, 0.9  # within two minutes
_LEAST_SHARE_LEVEL = 0.1  # of the minutes in use
_SHORTEST_GENERATION_MS = 20 * MINUTE_MS
_ONE_SIZE = 1.25
_LARGEST_GENERATION_W = 1600  # of a household's boiler or fuel cell. A battery that sells more would also charge.


def is_idle_or_negative(minutes: Minutes) -> bool:
    """Whether it keeps coming back to 0 W, and is never above. So is a phase that has a source and nothing else."""
    if minutes.high_w.max() >= NIL_W:
        return False
    is_idle = minutes.peak_w < NIL_W
    return bool(is_idle.mean() >= _LEAST_SHARE_IDLE and len(runs_of(is_idle)[0]) >= _LEAST_STARTS)


def loads_are_negative(minutes: Minutes) -> bool:
    """Whether all that leaves 0 W is negative, and is switched as loads are.

    The sun starts by degrees or moves with the clouds. The wind is never level. A boiler that makes electricity has
    one small size, and runs long, whenever heat is needed.
    """
    if minutes.period_ms > COARSEST_PERIOD_MS or minutes.high_w.max() >= NIL_W:
        return False
    size_w = -minutes.mean_w
    firsts, ends = runs_of(size_w >= NIL_W)
    firsts, ends = firsts[firsts > 0], ends[firsts > 0]
    start_w = -np.minimum(minutes.low_w[firsts], minutes.low_w[np.minimum(firsts + 1, ends - 1)])
    if not len(firsts) or np.mean(start_w >= _SHARP_START_W) < _LEAST_SHARE_SHARP:
        return False
    in_use = size_w[1:] >= LEAST_BASE_LOAD_W
    level_w = size_w[1:][in_use & (np.abs(np.diff(size_w)) < METER_NOISE_W + LEVEL * size_w[1:])]
    if len(level_w) <= _LEAST_SHARE_LEVEL * np.count_nonzero(in_use) or import_is_sunshine(minutes.t_ms, size_w):
        return False
    if np.median(start_w) > _LARGEST_GENERATION_W:
        return True
    lengths_ms = minutes.t_ms[ends[:-1]] - minutes.t_ms[firsts[:-1] - 1]  # the last may be cut off
    return len(firsts) >= _LEAST_STARTS and bool(
        lengths_ms.min() < _SHORTEST_GENERATION_MS
        or level_w.max() > _ONE_SIZE * level_w.min()
        or _follows_a_timer(minutes.t_ms[firsts])
    )


def _follows_a_timer(starts_ms: Times) -> bool:
    """Whether most starts come again a day later, to the minute."""
    a_day_later_ms = starts_ms[:, None] + DAY_MS + MINUTE_MS * np.array([-1, 0, 1])
    return bool(np.isin(a_day_later_ms, starts_ms).any(axis=1).mean() >= 0.5)
