"""Which sign the night has, told from the clock alone. It needs no single switch, so it works in coarse rows too.

Some hours of the clock are much the same on every day: a home's base load at night. The sun's hours are not.
"""

import numpy as np

from wattsplit.core.arrays import Floats, Times
from wattsplit.core.span import HOUR_MS
from wattsplit.engine.judge import kinds
from wattsplit.engine.judge.minutes import LEAST_BASE_LOAD_W, METER_NOISE_W, Minutes, is_never_level, percentile
from wattsplit.engine.judge.sun import EXPORT_W, spares_the_night

_NIGHT_HOURS, _LEAST_NIGHTS = 5, 3
_MOST_SHARE_OF_OTHER_SIGN = 0.03
_MOST_SPREAD = 0.6  # of the night's usual level
# Than the calmest positive hours. A few long rows may be alike by chance.
_TIMES_AS_CALM, _TIMES_AS_CALM_IN_LONG_ROWS, _LONG_ROW_MS = 2, 6, 1.5 * HOUR_MS
_LEAST_PEAK_FACTOR, _LEAST_PEAK_W = 1.5, 50  # the busiest hour, against the night


def judge_nights(minutes: Minutes) -> str | None:
    """REVERSED if the calmest hours of the clock are negative, and loads add to that level at other hours.

    Weak evidence gives MAY_BE_REVERSED.
    """
    firsts = minutes.firsts_of_each(HOUR_MS)
    t_ms = minutes.t_ms[firsts]
    hourly_w = np.add.reduceat(minutes.mean_w, firsts) / np.diff(firsts, append=len(minutes))
    nights = np.bincount(t_ms // HOUR_MS % 24, minlength=24).min()
    if nights < _LEAST_NIGHTS - 1 or not spares_the_night(t_ms[hourly_w > EXPORT_W]):
        return None
    spread_w, night_w = _calmest_night(t_ms, -hourly_w, LEAST_BASE_LOAD_W)
    most_spread_w = _MOST_SPREAD * night_w + 2 * METER_NOISE_W
    has_loads = -hourly_w.min() > _LEAST_PEAK_FACTOR * night_w + _LEAST_PEAK_W  # they would lessen a generator's export
    if spread_w > 2 * most_spread_w or not has_loads or is_never_level(-minutes.mean_w, minutes.period_ms):
        return None
    # A night may also be about 0 W, behind a battery or while the home is shut down.
    times_as_calm = _calmest_night(t_ms, hourly_w, -LEAST_BASE_LOAD_W)[0] / spread_w
    sure_times = _TIMES_AS_CALM if minutes.period_ms < _LONG_ROW_MS else _TIMES_AS_CALM_IN_LONG_ROWS
    if nights >= _LEAST_NIGHTS and spread_w <= most_spread_w and times_as_calm >= sure_times:
        return kinds.REVERSED
    return kinds.MAY_BE_REVERSED if times_as_calm >= 1 else None


def _calmest_night(t_ms: Times, hourly_w: Floats, least_w: float) -> tuple[float, float]:
    """The spread and the usual level of the calmest hours of the clock that reach `least_w` on every day."""
    is_in_night = (t_ms // HOUR_MS - np.arange(24)[:, None]) % 24 < _NIGHT_HOURS  # for each hour that may begin it
    hours, others = is_in_night.sum(axis=1), (is_in_night & (hourly_w < least_w)).sum(axis=1)
    calmest = (np.inf, 0.0)
    for night in is_in_night[others <= _MOST_SHARE_OF_OTHER_SIGN * hours]:
        low_w, usual_w = percentile(hourly_w[night], 10), percentile(hourly_w[night], 50)
        calmest = min(calmest, (usual_w - low_w + METER_NOISE_W, usual_w))
    return calmest
