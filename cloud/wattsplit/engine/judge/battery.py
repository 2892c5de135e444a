"""What a battery that nothing measures looks like: it holds the grid at one level, whatever the loads do."""

import numpy as np

from wattsplit.core.arrays import Floats, runs_of
from wattsplit.core.span import MINUTE_MS
from wattsplit.engine.judge.minutes import at_rest

HELD_WITHIN_W = 20
LEAST_SHARE_HELD = 0.15
_FURTHEST_SET_POINT_W = 150
_LEVEL_STEP_W = 5
_LEVELS_W = np.arange(-_FURTHEST_SET_POINT_W, _FURTHEST_SET_POINT_W + 1, _LEVEL_STEP_W)
_MOST_SHARE_BESIDE = 0.2  # of the held minutes, on either side of them
_MOST_SHARE_AT_OTHER_LEVELS = 0.1  # of the minutes at the set point
_LONGEST_CYCLE_MINUTES = 180  # of a fridge
_LEAST_HELD_MINUTES = 180
_LARGE_FLOW_W = 300
_LEAST_COARSE_PERIOD_MS, _HELD_EXACTLY_W, _MOST_SHARE_NEAR = 12 * MINUTE_MS, 5, 0.3
_LAG_MINUTES = 5  # by then even a slow battery has followed a load
_LEAST_SPELLS = 3
_LEAST_HOURS_OF_EXPORT = 2


def set_point_w(mean_w: Floats, period_ms: float) -> float:
    """The slight export at which a battery holds these minutes, as some are told to. Otherwise 0.

    A reversed clamp also shows a slight export at night, but the fridge makes it rest at other levels too.
    """
    slight_w = mean_w[(mean_w < 0) & (mean_w > -_FURTHEST_SET_POINT_W)]
    if len(slight_w) < _LEAST_HELD_MINUTES:
        return 0.0
    level_w = float(np.median(slight_w))
    held = np.abs(mean_w - level_w) < HELD_WITHIN_W
    elsewhere = at_rest(mean_w) & ~held & (mean_w < 0) & (mean_w > level_w - _LARGE_FLOW_W)
    returns = np.diff(np.cumsum(elsewhere)[held]) > 0  # to the set point, after resting at another level
    cycles = returns.sum() * _LONGEST_CYCLE_MINUTES > held.sum()
    has_fridge = cycles or elsewhere.sum() > _MOST_SHARE_AT_OTHER_LEVELS * held.sum()
    is_exact = period_ms >= _LEAST_COARSE_PERIOD_MS and _is_held_exactly(level_w - mean_w)
    if held.sum() < _LEAST_HELD_MINUTES or (has_fridge and not is_exact):
        return 0.0
    # A flat with no fridge is as still behind a reversed clamp, but its other loads show as brief exports.
    has_loads = len(runs_of(mean_w < level_w - _LARGE_FLOW_W)[0]) >= _LEAST_SPELLS
    return level_w if not has_loads or fills_or_empties(mean_w) else 0.0


def held_level_w(mean_w: Floats) -> float | None:
    """The most common slight import or export, unless a fridge makes the grid rest beside it too."""
    counts, edges_w = np.histogram(mean_w, _LEVELS_W)
    level_w = float(edges_w[np.convolve(counts, np.ones(3), "same").argmax()] + _LEVEL_STEP_W / 2)
    beyond_w = mean_w - level_w
    held = np.count_nonzero(np.abs(beyond_w) < HELD_WITHIN_W)
    resting_w = beyond_w[at_rest(mean_w) & (np.abs(beyond_w) < _LARGE_FLOW_W)]
    beside = max(np.count_nonzero(sign * resting_w >= HELD_WITHIN_W) for sign in (1, -1))
    return level_w if beside < _MOST_SHARE_BESIDE * held else None


def _is_held_exactly(beyond_w: Floats) -> bool:
    """Whether many coarse rows have one level, to a few watts. A fridge's cycles never average out so well."""
    held, near = np.abs(beyond_w) < _HELD_EXACTLY_W, (beyond_w >= _HELD_EXACTLY_W) & (beyond_w < _FURTHEST_SET_POINT_W)
    return bool(held.mean() > LEAST_SHARE_HELD and near.sum() < _MOST_SHARE_NEAR * held.sum())


def fills_or_empties(mean_w: Floats) -> bool:
    """Whether the grid shows that a battery is at times empty, or full with sun to sell."""
    imports = len(runs_of(mean_w > HELD_WITHIN_W)[0]) >= _LEAST_SPELLS
    hours_w = mean_w[: len(mean_w) // 60 * 60].reshape(-1, 60)
    exports = np.count_nonzero(np.median(hours_w, axis=1) < -_LARGE_FLOW_W) >= _LEAST_HOURS_OF_EXPORT
    return bool(imports or exports)


def is_often_held(mean_w: Floats, period_ms: float) -> bool:
    """Whether the grid is at zero, or at a set point, for as much of the time as it is behind a battery."""
    return bool(np.mean(np.abs(mean_w - set_point_w(mean_w, period_ms)) < HELD_WITHIN_W) > LEAST_SHARE_HELD)


def offsets_other_phases(total_w: Floats, phase_w: Floats, period_ms: float) -> bool:
    """Whether the phase often jumps while the total stays held, as a battery's does to make up for the other phases.

    A total with a reversed phase in it may also lie near zero, but then every load moves it.
    """
    held = np.abs(total_w - set_point_w(total_w, period_ms)) < HELD_WITHIN_W
    later, earlier = slice(_LAG_MINUTES, None), slice(-_LAG_MINUTES)
    jumps = np.abs(phase_w[later] - phase_w[earlier]) > 2 * HELD_WITHIN_W
    return bool(np.count_nonzero(jumps & held[later] & held[earlier]) > LEAST_SHARE_HELD * np.count_nonzero(jumps))
