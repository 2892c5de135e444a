"""What a battery that nothing measures looks like: it holds the grid at one level, whatever the loads do."""

import numpy as np

from wattsplit.core.arrays import Floats, runs_of
from wattsplit.core.span import MINUTE_MS
from wattsplit.engine.judge.hold import (
    HELD_WITHIN_W,
    LARGE_FLOW_W,
    LEAST_SHARE_HELD,
    SLIGHT_W,
    Hold,
    find_hold,
    most_common_level_w,
)
from wattsplit.engine.judge.minutes import at_rest

_USUAL_SET_POINT_W = 60  # at most
_MOST_SHARE_BESIDE, _MOST_SHARE_BESIDE_IF_COARSE = 0.1, 0.4  # the minutes that rest elsewhere, against the held ones
_LONGEST_CYCLE_MINUTES = 180  # of a fridge
_LEAST_HELD_MINUTES = 180
_LEAST_COARSE_PERIOD_MS = 4 * MINUTE_MS
_LAG_MINUTES = 5  # by then even a slow battery has followed a load
_LEAST_SPELLS = 3
_LEAST_HOURS_OF_EXPORT = 2


def set_point_w(mean_w: Floats, period_ms: float) -> float:
    """The slight export at which a battery holds these minutes, as some are told to. Otherwise 0."""
    slight_w = mean_w[(mean_w < 0) & (mean_w > -SLIGHT_W)]
    if len(slight_w) < _LEAST_HELD_MINUTES:
        return 0.0
    hold = Hold.at(most_common_level_w(slight_w), mean_w)
    is_long_held = hold.stands_out and np.count_nonzero(hold.minutes) >= _LEAST_HELD_MINUTES
    if not is_long_held or _has_a_fridge(hold, mean_w, period_ms):
        return 0.0
    # A flat with no fridge is as still behind a reversed clamp, but its other loads show as brief exports.
    has_loads = len(runs_of(mean_w < hold.level_w - LARGE_FLOW_W)[0]) >= _LEAST_SPELLS
    return hold.level_w if not has_loads or fills_or_empties(mean_w) else 0.0


def _has_a_fridge(hold: Hold, mean_w: Floats, period_ms: float) -> bool:
    """A reversed clamp also shows a slight export at night, but the fridge makes it rest at other levels too."""
    rests = at_rest(mean_w) & ~hold.minutes & (mean_w < 0) & (mean_w > hold.level_w - LARGE_FLOW_W)
    rests &= np.roll(rests, 1)  # one such minute may be noise
    held, share_beside = np.count_nonzero(hold.minutes), np.count_nonzero(rests) / np.count_nonzero(hold.minutes)
    if period_ms >= _LEAST_COARSE_PERIOD_MS and hold.is_often:
        return bool(share_beside > _MOST_SHARE_BESIDE_IF_COARSE)  # each such row seems to be at rest
    cycles = np.count_nonzero(np.diff(np.cumsum(rests)[hold.minutes]))
    return bool(cycles * _LONGEST_CYCLE_MINUTES > held or share_beside > _MOST_SHARE_BESIDE)


def fills_or_empties(mean_w: Floats) -> bool:
    """Whether the grid shows that a battery is at times empty, or full with sun to sell."""
    imports = len(runs_of(mean_w > HELD_WITHIN_W)[0]) >= _LEAST_SPELLS
    hours_w = mean_w[: len(mean_w) // 60 * 60].reshape(-1, 60)
    exports = np.count_nonzero(np.median(hours_w, axis=1) < -LARGE_FLOW_W) >= _LEAST_HOURS_OF_EXPORT
    return bool(imports or exports)


def hold_at_set_point(mean_w: Floats, period_ms: float) -> Hold:
    """Or at zero, if there is no set point."""
    return Hold.at(set_point_w(mean_w, period_ms), mean_w)


def is_often_held(mean_w: Floats, period_ms: float) -> bool:
    """Whether the grid is at zero, or at a set point, for as much of the time as it is behind a battery."""
    return hold_at_set_point(mean_w, period_ms).is_often


def offsets_other_phases(total_w: Floats, phase_w: Floats) -> bool:
    """Whether the phase often jumps while the total stays held, as a battery's does to make up for the other phases.

    A total with a reversed phase in it may also lie near zero, but then every load moves it.
    """
    hold = find_hold(total_w)
    # Loads across two phases also cancel if one is reversed, but at whatever level the other loads leave.
    held = (hold if hold and abs(hold.level_w) < _USUAL_SET_POINT_W else Hold.at(0.0, total_w)).minutes
    later, earlier = slice(_LAG_MINUTES, None), slice(-_LAG_MINUTES)
    jumps = np.abs(phase_w[later] - phase_w[earlier]) > 2 * HELD_WITHIN_W
    return bool(np.count_nonzero(jumps & held[later] & held[earlier]) > LEAST_SHARE_HELD * np.count_nonzero(jumps))
