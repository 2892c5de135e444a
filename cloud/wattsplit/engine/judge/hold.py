"""A level near zero at which the grid is held, as by a battery."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from wattsplit.core.arrays import Floats
from wattsplit.engine.judge.minutes import Mask, at_rest, percentile

HELD_WITHIN_W = 20  # at least
SLIGHT_W, LARGE_FLOW_W = 150, 300  # the furthest set point, and more than a fridge draws
LEAST_SHARE_HELD = 0.15

_TIMES_THE_FLICKER, _MOST_FLICKER_W = 3, 40
_APART_MINUTES = 2  # so that they are two readings, even on a slow meter
_LEAST_SHARE_WITHIN = 0.7  # of the minutes that are up to twice as far off
_LEVEL_STEP_W = 5
_LEVELS_W = np.arange(-SLIGHT_W, SLIGHT_W + 1, _LEVEL_STEP_W)
_MOST_SHARE_BESIDE = 0.2  # the minutes that rest at another level, against the held ones
_JOLT_WITHIN_MINUTES = 7  # most of which are held


@dataclass(frozen=True)
class Hold:
    """A level of the grid, and the minutes that are at it."""

    level_w: float
    minutes: Mask
    stands_out: bool  # few minutes are only a little further off

    @classmethod
    def at(cls, level_w: float, mean_w: Floats) -> "Hold":
        """A battery's control hunts around its level, and the more it does, the further a held minute may be."""
        off_w = np.abs(mean_w - level_w)
        is_slight = off_w < SLIGHT_W
        later, earlier = slice(_APART_MINUTES, None), slice(-_APART_MINUTES)
        changes_w = np.abs(mean_w[later] - mean_w[earlier])[is_slight[later] & is_slight[earlier]]
        flicker_w = min(percentile(changes_w, 50), _MOST_FLICKER_W) if len(changes_w) else 0.0
        within_w = max(HELD_WITHIN_W, _TIMES_THE_FLICKER * flicker_w)
        # Wind or restless loads flicker too, but are as often a little further off.
        stands_out = np.count_nonzero(off_w < within_w) > _LEAST_SHARE_WITHIN * np.count_nonzero(off_w < 2 * within_w)
        return cls(level_w, off_w < (within_w if stands_out else HELD_WITHIN_W), bool(stands_out))

    def flows_w(self, mean_w: Floats) -> Floats:
        """What goes beyond the level and lasts. A late battery's jolts do not."""
        beyond_w = np.where(self.minutes, 0.0, mean_w - self.level_w)
        return np.where(median_filter(beyond_w, _JOLT_WITHIN_MINUTES) == 0, 0.0, beyond_w)

    @property
    def is_often(self) -> bool:
        return bool(self.minutes.mean() > LEAST_SHARE_HELD)


def most_common_level_w(mean_w: Floats) -> float:
    """Among the slight imports and exports."""
    counts, edges_w = np.histogram(mean_w, _LEVELS_W)
    level_w = edges_w[np.convolve(counts, [1, 2, 3, 2, 1], "same").argmax()] + _LEVEL_STEP_W / 2
    near_w = mean_w[np.abs(mean_w - level_w) < HELD_WITHIN_W]
    return percentile(near_w, 50) if len(near_w) else 0.0


def find_hold(mean_w: Floats) -> Hold | None:
    """At the most common slight import or export, unless a fridge makes the grid rest beside it too."""
    hold = Hold.at(most_common_level_w(mean_w), mean_w)
    beyond_w = (mean_w - hold.level_w)[at_rest(mean_w) & ~hold.minutes]
    beside = max(np.count_nonzero((side_w > 0) & (side_w < LARGE_FLOW_W)) for side_w in (beyond_w, -beyond_w))
    return hold if hold.stands_out and beside < _MOST_SHARE_BESIDE * np.count_nonzero(hold.minutes) else None
