"""What sunshine looks like on the grid's meter, with a sign and without one."""

import numpy as np

from wattsplit.core.arrays import Floats, Times
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS, QUARTER_MS, Span
from wattsplit.engine.judge.minutes import Minutes, percentile

EXPORT_W = 30  # less may be a meter's offset
LEAST_EXPORT_MINUTES = 5

_SHORTEST_NIGHT_HOURS = 5
_MOST_SHARE_AT_NIGHT = 0.01  # of the minutes with export
_STEEPEST_DAWN_W_PER_MINUTE = 60
_LONGEST_ROW_WITHIN_A_DAY_MS = 3 * HOUR_MS

_COARSEST_UNSIGNED_PERIOD_MS = 5.5 * MINUTE_MS
_LEAST_BASE_LOAD_W = 20
_AT_BASE_LOAD = 1.5  # times the night's lowest level
_BANDS, _BAND_SHARE = 3, 0.25  # the levels below the base load, in bands of this share of it
_MOST_UNEVEN_BANDS = 6
_DAYLIGHT_MS = (3 * HOUR_MS, 19 * HOUR_MS)
_LEAST_SHARE_IN_HUMP = 0.1
_HUMP_W = 100
_TWILIGHT_MS = HOUR_MS


def export_follows_the_sun(t_ms: Times, mean_w: Floats, period_ms: float) -> bool:
    """Whether there is export that keeps clear of some hours of the day, and that begins or ends by degrees."""
    exporting = mean_w < -EXPORT_W
    if np.count_nonzero(exporting) < LEAST_EXPORT_MINUTES:
        return False
    if period_ms > _LONGEST_ROW_WITHIN_A_DAY_MS:
        return True
    by_hour = np.bincount(t_ms[exporting] // HOUR_MS % 24, minlength=24)
    by_night = np.convolve(np.tile(by_hour, 2), np.ones(_SHORTEST_NIGHT_HOURS), mode="valid")
    crossings_w = np.abs(np.diff(mean_w))[exporting[1:] != exporting[:-1]]
    is_gradual = (crossings_w < _STEEPEST_DAWN_W_PER_MINUTE * max(period_ms / MINUTE_MS, 1)).any()
    return bool(is_gradual and by_night.min() <= _MOST_SHARE_AT_NIGHT * by_hour.sum())


def unsigned_daylight(minutes: Minutes, day: Span) -> list[Span]:
    """The hours around the day in which a meter with no sign shows export as import, if it does.

    Such a meter shows the distance between load and sun. So at dawn and dusk it glides through every level between the
    base load and zero, which a home by itself never does, and in between it shows a hump.
    """
    if minutes.period_ms > _COARSEST_UNSIGNED_PERIOD_MS or percentile(minutes.low_w, 0.1) < 0:
        return []
    # A minute with a false zero says nothing. One that is 0 W throughout comes from a meter that hides export.
    level_w = np.where(minutes.low_w > 0, minutes.low_w, np.inf)
    if level_w.min() > _BAND_SHARE * percentile(minutes.low_w, 50):
        return []
    base_w = _base_load_w(minutes.t_ms, level_w)
    band = np.minimum(level_w / (_BAND_SHARE * max(base_w, _LEAST_BASE_LOAD_W)), _BANDS).astype(np.int64)
    counts = np.bincount(band, minlength=_BANDS)[:_BANDS]
    if base_w < _LEAST_BASE_LOAD_W or counts.max() >= _MOST_UNEVEN_BANDS * counts.min():
        return []
    dips_ms = minutes.t_ms[band < _BANDS - 1]
    if np.count_nonzero(minutes.high_w == 0) > len(dips_ms):
        return []
    dawn_ms, length_ms = _daylight(dips_ms, minutes.t_ms[(band == _BANDS) & (level_w <= _AT_BASE_LOAD * base_w)])
    if not _DAYLIGHT_MS[0] <= length_ms <= _DAYLIGHT_MS[1]:
        return []
    by_day = (minutes.t_ms - dawn_ms) % DAY_MS <= length_ms
    days_with_dips, days = (len(np.unique((t_ms - dawn_ms) // DAY_MS)) for t_ms in (dips_ms, minutes.t_ms[by_day]))
    quarters = minutes.firsts_of_each(QUARTER_MS)
    raised = np.minimum.reduceat(minutes.mean_w, quarters) > base_w + _HUMP_W
    if 2 * days_with_dips <= days or raised[by_day[quarters]].mean() < _LEAST_SHARE_IN_HUMP:
        return []
    dawns_ms = (day.start_ms + dawn_ms + offset * DAY_MS for offset in (-1, 0, 1))
    return [Span(start_ms, start_ms + length_ms).widened(_TWILIGHT_MS) for start_ms in dawns_ms]


def dips_without_crossing(minutes: Minutes) -> bool:
    return bool(0 < minutes.low_w.min() < _LEAST_BASE_LOAD_W)


def _base_load_w(t_ms: Times, level_w: Floats) -> float:
    """The lowest level in the night: those hours of the clock in which the level rests longest near its lowest."""
    hour, lowest_w = t_ms // HOUR_MS % 24, np.full(24, np.inf)
    np.minimum.at(lowest_w, hour, level_w)
    nights = (np.arange(24)[:, None] + np.arange(_SHORTEST_NIGHT_HOURS)) % 24
    floors_w = np.nan_to_num(lowest_w[nights].min(axis=1), posinf=0.0)
    resting = [
        np.count_nonzero(((hour - first) % 24 < _SHORTEST_NIGHT_HOURS) & (level_w <= _AT_BASE_LOAD * floor_w))
        for first, floor_w in enumerate(floors_w)
    ]
    return float(floors_w[np.argmax(resting)])


def _daylight(dips_ms: Times, resting_ms: Times) -> tuple[int, int]:
    """The time of day of the earliest dip, and the time from there to the latest.

    Both noon and night may be free of dips. The night is the pause with the most minutes that rest at the base load.
    """
    clock_ms = np.sort(dips_ms % DAY_MS)
    pauses_ms = np.diff(clock_ms, prepend=clock_ms[-1] - DAY_MS)
    night = np.bincount(np.searchsorted(clock_ms, resting_ms % DAY_MS) % len(clock_ms)).argmax()
    return int(clock_ms[night]), DAY_MS - int(pauses_ms[night])
