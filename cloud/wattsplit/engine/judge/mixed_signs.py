"""A reversed phase in a total that comes without its phases. That phase's loads count backwards.

It cannot be mended, since nothing shows how much of the base load is on that phase.
"""

from functools import partial

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d

from wattsplit.core.arrays import Floats, Times
from wattsplit.core.span import HOUR_MS, MINUTE_MS
from wattsplit.engine.judge import kinds, sun
from wattsplit.engine.judge.battery import set_point_w
from wattsplit.engine.judge.hold import Hold
from wattsplit.engine.judge.minutes import Mask, runs_of_equal
from wattsplit.engine.steps import Steps

_LEAST_CHANGE_W, _LEAST_SWITCH_W = 100, 300  # a switch may be spread over two readings
_LONGEST_RUN_MS, _LONGEST_BRIEF_RUN_MS = 45 * MINUTE_MS, 20 * MINUTE_MS
_ROUGHLY, _CLOSELY = 0.1, 0.05  # how alike two switches are in size
_SURE_BACKWARD_RUNS = 2
_LEAST_DOUBTFUL_LOG_ODDS = -2.5
_BALCONY_PANELS_W = 800  # at most. They rest at this limit, and so hardly glide.
_SUSTAINED_MINUTES, _AROUND_MINUTES = 15, 181
_DARK_HOURS = 8
_CALM_W, _MINUTES_BEFORE_A_FALL = 40, 4
_MOST_SHARE_CALM_IN_WIND = 0.05  # of the minutes with export, and of the times before a fall

# What each sign adds to the log odds of a reversed phase, against the sun, a battery or a generator. The weights are
# a logistic regression on the cases of `benchmarks.readings`, where a false alarm counts for more than a miss.
_PRIOR = 4.3
_PER_SHARE_GLIDING = -17  # that export has more than the other minutes, as under clouds
_IF_BY_DAY, _IF_OFTEN_HELD = -4.5, -3.2
# These are for the logarithm of one more than a count of falls.
_PER_DEEP_RUN = 2.3  # a generator exports no more for a few minutes than it does for longer. A backward kettle does.
_PER_LIKE_START = -2.0  # a generator's starts have one size, and are not soon undone
_PER_LATE_MATCH = -0.9  # a like rise that comes too late shows how often one comes by chance


def find_backward_loads(readings: Steps, minute_ms: Times, mean_w: Floats) -> str | None:
    """MIXED_SIGNS if the readings fall into export with one switch, and soon rise by as much with another.

    A load beside the sun or a generator does the opposite: it rises first. Weak evidence gives MAY_BE_MIXED.
    """
    exporting = mean_w < -sun.EXPORT_W
    by_day = sun.spares_the_night(minute_ms[exporting])
    if not exporting.any() or (by_day and mean_w.min() > -_BALCONY_PANELS_W) or set_point_w(mean_w, MINUTE_MS):
        return None
    t_ms, change_w, after_w = _switches(readings)
    rises, falls = change_w > 0, (change_w < 0) & (after_w < -sun.EXPORT_W)
    has_like_rise = partial(_has_like_rise, t_ms[rises], change_w[rises], t_ms[falls], -change_w[falls])
    comes_first = ~has_like_rise((-_LONGEST_RUN_MS, 0), _ROUGHLY)
    is_backward = comes_first & has_like_rise((0, _LONGEST_BRIEF_RUN_MS), _CLOSELY)
    if not is_backward.any():
        return None

    sustained_w = minimum_filter1d(median_filter(mean_w, _SUSTAINED_MINUTES, mode="nearest"), _AROUND_MINUTES)
    is_deep = after_w[falls] < Steps(minute_ms, sustained_w).at(t_ms[falls]) - _LEAST_SWITCH_W
    is_late = comes_first & ~is_backward & has_like_rise((_LONGEST_BRIEF_RUN_MS, 2 * _LONGEST_BRIEF_RUN_MS), _CLOSELY)
    is_start = comes_first & ~has_like_rise((0, _LONGEST_BRIEF_RUN_MS), _ROUGHLY)
    log_odds = (
        _PRIOR
        + _PER_SHARE_GLIDING * _more_gliding_in_export(minute_ms, mean_w, by_day)
        + _IF_BY_DAY * by_day
        + _IF_OFTEN_HELD * Hold.at(0.0, mean_w).is_often
        + _PER_DEEP_RUN * np.log1p(np.count_nonzero(is_backward & is_deep))
        + _PER_LIKE_START * np.log1p(_most_of_one_size(-change_w[falls][is_start]))
        + _PER_LATE_MATCH * np.log1p(np.count_nonzero(is_late))
    )
    if log_odds > 0 and np.count_nonzero(is_backward) >= _SURE_BACKWARD_RUNS:
        is_gusty = _is_gusty(minute_ms, mean_w, t_ms[falls][is_backward], -change_w[falls][is_backward])
        return kinds.MAY_BE_MIXED if is_gusty else kinds.MIXED_SIGNS
    return kinds.MAY_BE_MIXED if log_odds > _LEAST_DOUBTFUL_LOG_ODDS else None


def _more_gliding_in_export(minute_ms: Times, mean_w: Floats, by_day: bool) -> float:
    """By what share. Where there is export at night too, only the night counts: the home may have panels as well."""
    glides, exporting = sun.glides(mean_w), mean_w[1:-2] < -sun.EXPORT_W
    first_dark_hour = sun.sums_by_night(sun.share_by_hour(minute_ms[1:-2], glides), _DARK_HOURS).argmin()
    is_dark = (minute_ms[1:-2] // HOUR_MS - first_dark_hour) % 24 < _DARK_HOURS
    counts = is_dark | by_day | (not (is_dark & exporting).any())
    in_export, elsewhere = (
        glides[rows].sum() / max(rows.sum(), 1) for rows in (counts & exporting, counts & ~exporting)
    )
    return float(in_export - elsewhere)


def _is_gusty(minute_ms: Times, mean_w: Floats, fall_ms: Times, fall_w: Floats) -> bool:
    """Whether it is like a wind turbine's export, which is never level, and whose falls do not come out of a calm."""
    moves_w = np.abs(np.diff(mean_w, prepend=mean_w[0]))
    is_calm = maximum_filter1d(moves_w, 2)[mean_w < -_LEAST_SWITCH_W] < _CALM_W
    lately_w = maximum_filter1d(moves_w, _MINUTES_BEFORE_A_FALL, origin=(_MINUTES_BEFORE_A_FALL - 1) // 2)
    is_sudden = Steps(minute_ms, lately_w).at(fall_ms - MINUTE_MS) < _ROUGHLY * fall_w
    is_never_level = np.count_nonzero(is_calm) < _MOST_SHARE_CALM_IN_WIND * len(is_calm)
    return bool(is_never_level and is_sudden.mean() < _MOST_SHARE_CALM_IN_WIND)


def _most_of_one_size(sizes_w: Floats) -> int:
    sizes_w = np.sort(sizes_w)
    return int((np.searchsorted(sizes_w, (1 + _ROUGHLY) * sizes_w) - np.arange(len(sizes_w))).max(initial=0))


def _switches(readings: Steps) -> tuple[Times, Floats, Floats]:
    """When each began, by how much it changed the power, and the higher of the two readings after it."""
    watts = readings.watts
    changes_w = np.diff(watts, prepend=watts[:1])
    directions = np.sign(changes_w) * (np.abs(changes_w) >= _LEAST_CHANGE_W)
    firsts, ends = runs_of_equal(directions)
    change_w = watts[ends - 1] - watts[firsts - 1]
    is_switch = (directions[firsts] != 0) & (ends - firsts <= 2) & (np.abs(change_w) >= _LEAST_SWITCH_W)
    after_w = np.maximum(watts[ends - 1], watts.take(ends, mode="clip"))  # a single false reading is no load
    return readings.t_ms[firsts][is_switch], change_w[is_switch], after_w[is_switch]


def _has_like_rise(
    rise_ms: Times, rise_w: Floats, fall_ms: Times, fall_w: Floats, window_ms: tuple[int, int], tolerance: float
) -> Mask:
    """For each fall, whether the window around it has a rise in the same band of sizes, or in one beside it."""
    band_apart = 1 << 42  # more than any time, so that one sorted key holds both band and time
    rise_keys, fall_keys = (
        np.rint(np.log(size_w) / tolerance).astype(np.int64) * band_apart + t_ms
        for size_w, t_ms in ((rise_w, rise_ms), (fall_w, fall_ms))
    )
    keys = fall_keys + band_apart * np.array([[-1], [0], [1]])
    first, end = np.searchsorted(np.sort(rise_keys), np.add.outer(window_ms, keys))
    return np.asarray((end > first).any(axis=0))
