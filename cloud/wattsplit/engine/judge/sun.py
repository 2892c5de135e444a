"""What sunshine looks like on the grid's meter."""

import numpy as np

from wattsplit.core.arrays import Floats, Times
from wattsplit.core.span import HOUR_MS, MINUTE_MS
from wattsplit.engine.judge.minutes import Mask, Minutes, at_rest

EXPORT_W = 30  # less may be a meter's offset
LEAST_EXPORT_MINUTES = 5
LONGEST_ROW_WITHIN_A_DAY_MS = 3 * HOUR_MS  # longer rows net the day against the night

_HOURS_WITHOUT_EXPORT = 8  # longer than the shortest night, since a low sun does not cover a base load
_MOST_SHARE_AT_NIGHT = 0.01  # of the minutes with export
_STEEPEST_DAWN_W_PER_MINUTE = 60
_LEAST_GLIDE_W, _MOST_UNEVEN_GLIDE = 10, 4  # a minute's change, and the factor between those of one glide
_LEAST_SHARE_GLIDING, _SURE_SHARE_GLIDING = 0.02, 0.08  # of the minutes with export. Loads gave 0.06 at most.
_LEAST_SUNNY_MINUTES = 300
_MOST_SHARE_LEVEL = 0.3  # of the minutes with export. A pump on a timer, on a reversed phase, is level throughout.


def export_follows_the_sun(t_ms: Times, mean_w: Floats, period_ms: float) -> bool:
    """Whether there is export that keeps clear of some hours of the day, and that comes and goes by degrees."""
    exporting = mean_w < -EXPORT_W
    if np.count_nonzero(exporting) < LEAST_EXPORT_MINUTES:
        return False
    if period_ms > LONGEST_ROW_WITHIN_A_DAY_MS:
        return True
    crossings_w = np.abs(np.diff(mean_w))[exporting[1:] != exporting[:-1]]
    is_gradual = (crossings_w < _STEEPEST_DAWN_W_PER_MINUTE * max(period_ms / MINUTE_MS, 1)).any()
    return spares_the_night(t_ms[exporting]) and bool(is_gradual or share_gliding(mean_w) > _LEAST_SHARE_GLIDING)


def export_may_be_sunshine(minutes: Minutes) -> bool:
    """Too little to be sure of the sun, but no cause for doubt: it keeps to half of the clock and is seldom level."""
    exporting = minutes.mean_w < -EXPORT_W
    if not covers_the_clock(minutes) or not spares_the_night(minutes.t_ms[exporting], night_hours=12):
        return False
    return bool(at_rest(minutes.mean_w)[exporting].mean() < _MOST_SHARE_LEVEL)


def covers_the_clock(minutes: Minutes) -> bool:
    return not spares_the_night(minutes.t_ms, night_hours=1)


def import_is_sunshine(t_ms: Times, mean_w: Floats) -> bool:
    """Whether hours of import keep clear of the night and move with passing clouds, as behind a reversed clamp."""
    importing = mean_w > EXPORT_W
    if np.count_nonzero(importing) < _LEAST_SUNNY_MINUTES:
        return False
    return spares_the_night(t_ms[importing]) and share_gliding(-mean_w) > _SURE_SHARE_GLIDING


def spares_the_night(t_ms: Times, night_hours: int = _HOURS_WITHOUT_EXPORT) -> bool:
    """Whether hardly any of these times fall in some run of so many hours of the clock."""
    by_hour = np.bincount(t_ms // HOUR_MS % 24, minlength=24)
    return bool(sums_by_night(by_hour, night_hours).min() <= _MOST_SHARE_AT_NIGHT * len(t_ms))


def share_by_hour(t_ms: Times, flags: Mask) -> Floats:
    """For each hour of the clock, the share of its minutes that are flagged."""
    hour = t_ms // HOUR_MS % 24
    return np.bincount(hour, flags, 24) / np.maximum(np.bincount(hour, minlength=24), 1)


def sums_by_night(by_hour: Floats | Times, night_hours: int) -> Floats:
    """For each hour of the clock, the sum over a night that begins with it."""
    return np.convolve(np.tile(by_hour, 2), np.ones(night_hours), mode="valid")[:24]


def share_gliding(mean_w: Floats) -> float:
    """How much of the export has three like changes in a row, as when a cloud passes. A switch is over within two.

    Under large loads the sun only exports between clouds, so no slow dawn takes the reading through zero.
    """
    exporting = mean_w < -EXPORT_W
    return float(np.count_nonzero(glides(mean_w) & exporting[1:-2]) / max(int(np.count_nonzero(exporting)), 1))


def glides(mean_w: Floats) -> Mask:
    """Whether there are three like changes in a row, for each minute but the first and the last two."""
    changes_w = np.diff(mean_w)
    three_w = np.array([changes_w[:-2], changes_w[1:-1], changes_w[2:]]) * np.sign(changes_w[1:-1])
    least_w = three_w.min(axis=0)
    return (least_w >= _LEAST_GLIDE_W) & (three_w.max(axis=0) <= _MOST_UNEVEN_GLIDE * least_w)
