"""Solar on a meter with no sign. It shows the distance between load and sun, so the export is a hump at noon."""

import numpy as np

from wattsplit.core.arrays import Floats, Times, runs_of
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS, QUARTER_MS, Span
from wattsplit.engine.judge.minutes import METER_NOISE_W, Mask, Minutes, at_rest, inside, percentile
from wattsplit.engine.judge.sun import glides, share_by_hour, sums_by_night

_COARSEST_UNSIGNED_PERIOD_MS = 5.5 * MINUTE_MS
_SHORTEST_NIGHT_HOURS = 5
_LEAST_BASE_LOAD_W = 20
_NEAR_ZERO_W = 15  # less than a home draws. The sun moves about so far in a minute.
_TIMES_AS_CROWDED = 3  # as the next band up. A reading that only passes through zero fills both alike.
_AT_BASE_LOAD = 1.5  # times the night's lowest level
_BANDS, _BAND_SHARE = 3, 0.25  # the levels below the base load, in bands of this share of it. The lower two are dips.
_MOST_UNEVEN_BANDS = 6
_DAYLIGHT_MS = (3 * HOUR_MS, 19 * HOUR_MS)
_LEAST_SHARE_IN_HUMP, _SURE_SHARE_IN_HUMP = 0.1, 0.5  # of the daylight, with dips below the base load and without
_LEAST_BOUNCES_A_DAY = 3
_CLOUDY_SHARE_GLIDING, _TIMES_AS_GLIDING, _LEAST_CLOUDY_HOURS = 0.12, 3, 5  # an hour of the clock, against the night
_HUMP_W = 100
_TWILIGHT_MS = HOUR_MS

# For a clamp of VA. These were chosen on a real roof's clouds, against simulated inverter air conditioners.
_NOON_HOURS = 8  # those of the clock that glide most. They are compared with as many opposite them.
_STEEP_GLIDE = 0.08  # of the reading, in a minute. An air conditioner glides too, but more gently.
_LEAST_SHARE_STEEP, _STEEP_BY_CHANCE = 0.04, 0.002  # of the minutes by day; of any minutes
_SURE_SHARE_STEEP = 0.12  # with so much, a day without clouds may be among them
_SURE_TIMES_AS_STEEP, _FAINT_TIMES_AS_STEEP = 6, 4  # as the night
_LEAST_DAILY_SHARE_GLIDING, _LEAST_DAYS, _LEAST_MINUTES_OF_A_DAY = 0.05, 2, 300
_HUMP_PERCENTILE, _LEAST_HUMP = 65, 1.1  # times the night's. Sunshine that only lessens the import makes a dip.
_MOST_SHARE_AT_THE_FLOOR = 0.1  # of the minutes by day. A battery or an export limiter holds the reading there.
_LEAST_LIT = 0.08  # how far an hour of daylight lies from the night's gliding towards the noon's
_MOST_HOURS_BESIDE_NOON, _LOW_SUN_MS = 4, 2 * HOUR_MS  # a low sun shows few clouds


def unsigned_daylight(minutes: Minutes, day: Span) -> tuple[list[Span], bool]:
    """The hours around the day in which export shows as import, and whether that is sure."""
    if minutes.period_ms > _COARSEST_UNSIGNED_PERIOD_MS or percentile(minutes.low_w, 0.1) < 0:
        return [], False
    by_zeros = _daylight_by_zeros(minutes)
    daylight, is_sure = (by_zeros, True) if by_zeros else _daylight_by_clouds(minutes)
    if not daylight:
        return [], False
    midnights_ms = (day.start_ms - DAY_MS, day.start_ms, day.end_ms)
    spans = [Span(t_ms + daylight.start_ms, t_ms + daylight.end_ms) for t_ms in midnights_ms]
    # A doubt must have some sign on the day itself, or it would reach back to before the panels were fitted.
    if not is_sure and _is_cloudless(minutes.between(day), spans):
        return [], False
    return spans, is_sure


def _is_cloudless(today: Minutes, daylight: list[Span]) -> bool:
    gliding = glides(today.mean_w)[inside(today.t_ms[1:-2], *np.array(daylight).T)]
    return bool(np.count_nonzero(gliding) < _LEAST_SHARE_STEEP * len(gliding))


def _daylight_by_zeros(minutes: Minutes) -> Span | None:
    """From midnight UTC. At dawn and dusk the reading glides through every level between the base load and zero."""
    # A minute with a false zero says nothing. One that is 0 W throughout comes from a meter that hides export.
    level_w = np.where(minutes.low_w > 0, minutes.low_w, np.inf)
    if level_w.min() >= _NEAR_ZERO_W or len(touches_ms := _touches_of_zero(minutes, level_w)) < 2:
        return None
    cloudy_ms = _under_clouds_ms(minutes)
    base_w = _base_load_w(minutes.t_ms, level_w)
    band = np.minimum(level_w / (_BAND_SHARE * max(base_w, _LEAST_BASE_LOAD_W)), _BANDS).astype(np.int64)
    counts = np.bincount(band, minlength=_BANDS)[: _BANDS - 1]
    resting_ms = minutes.t_ms[at_rest(minutes.mean_w) | ((band == _BANDS) & (level_w <= _AT_BASE_LOAD * base_w))]
    quarters = minutes.firsts_of_each(QUARTER_MS)
    raised = np.minimum.reduceat(minutes.mean_w, quarters) > base_w + _HUMP_W

    # Each is some times that show the sun, and how much of the daylight must then lie in the hump.
    signs_of_sun = [(np.append(cloudy_ms, touches_ms), _SURE_SHARE_IN_HUMP)] if len(cloudy_ms) else []
    at_zero, above_zero = _minutes_near_zero(minutes)
    is_even = counts.max() < _MOST_UNEVEN_BANDS * counts.min() and above_zero <= _MOST_UNEVEN_BANDS * (at_zero + 1)
    if base_w >= _LEAST_BASE_LOAD_W and is_even:
        # Under a large base load the sun may only just export. The reading then bounces off zero, with no hump.
        bounces = len(touches_ms) * DAY_MS >= _LEAST_BOUNCES_A_DAY * len(minutes) * MINUTE_MS
        bounces = bounces and base_w > _HUMP_W and minutes.low_w.min() >= 0
        sunlit_ms = np.append(minutes.t_ms[band < _BANDS - 1], cloudy_ms)
        signs_of_sun.insert(0, (sunlit_ms, 0 if bounces else _LEAST_SHARE_IN_HUMP))
    for sunlit_ms, least_share in signs_of_sun:
        dawn_ms, length_ms = _daylight(sunlit_ms, resting_ms)
        by_day = (minutes.t_ms - dawn_ms) % DAY_MS <= length_ms
        days_at_zero, days = (len(np.unique((t_ms - dawn_ms) // DAY_MS)) for t_ms in (touches_ms, minutes.t_ms[by_day]))
        is_daily = _DAYLIGHT_MS[0] <= length_ms <= _DAYLIGHT_MS[1] and 2 * days_at_zero > days
        if is_daily and raised[by_day[quarters]].mean() >= least_share:
            return Span(dawn_ms, dawn_ms + length_ms).widened(_TWILIGHT_MS)
    return None


def _daylight_by_clouds(minutes: Minutes) -> tuple[Span | None, bool]:
    """From midnight UTC, and whether it is sure. A clamp of VA never nears zero, so only the hump's clouds show it."""
    hours, mean_w, gliding = minutes.t_ms[1:-2] // HOUR_MS, minutes.mean_w[1:-2], glides(minutes.mean_w)
    share = share_by_hour(minutes.t_ms[1:-2], gliding)
    first_hour = int(sums_by_night(share, _NOON_HOURS).argmax())
    share = np.roll(share, -first_hour)
    noon_share, night_share = share[:_NOON_HOURS].mean(), share[12 : 12 + _NOON_HOURS].mean()
    if noon_share < _LEAST_DAILY_SHARE_GLIDING:
        return None, False
    by_day, by_night = ((hours - hour) % 24 < _NOON_HOURS for hour in (first_hour, first_hour + 12))
    steep, steep_by_night = _shares_steep(minutes, gliding, by_day, by_night)
    times_as_steep = steep / (steep_by_night + _STEEP_BY_CHANCE)
    is_steep = steep >= _LEAST_SHARE_STEEP and times_as_steep >= _FAINT_TIMES_AS_STEEP
    if not (is_steep and by_night.any() and _is_a_hump(mean_w[by_day], mean_w[by_night])):
        return None, False

    _, day_of, counts = np.unique((hours[by_day] - first_hour) // 24, return_inverse=True, return_counts=True)
    daily_share = (np.bincount(day_of, gliding[by_day]) / counts)[counts >= _LEAST_MINUTES_OF_A_DAY]
    is_daily = len(daily_share) >= _LEAST_DAYS and daily_share.min() >= _LEAST_DAILY_SHARE_GLIDING
    is_lasting = is_daily or (steep >= _SURE_SHARE_STEEP and len(counts) >= _LEAST_DAYS)
    is_lit = share > night_share + _LEAST_LIT * (noon_share - night_share)
    earlier, later = (
        int(np.cumprod(side[:_MOST_HOURS_BESIDE_NOON]).sum()) for side in (is_lit[::-1], is_lit[_NOON_HOURS:])
    )
    daylight = Span((first_hour - earlier) * HOUR_MS, (first_hour + _NOON_HOURS + later) * HOUR_MS)
    return daylight.widened(_LOW_SUN_MS), bool(is_lasting and times_as_steep >= _SURE_TIMES_AS_STEEP)


def _is_a_hump(day_w: Floats, night_w: Floats) -> bool:
    is_held = np.mean(day_w < percentile(day_w, 1) + METER_NOISE_W) > _MOST_SHARE_AT_THE_FLOOR
    return not is_held and percentile(day_w, _HUMP_PERCENTILE) >= _LEAST_HUMP * percentile(night_w, _HUMP_PERCENTILE)


def _under_clouds_ms(minutes: Minutes) -> Times:
    """The minutes that glide, in those hours of the clock in which many do, if the others hardly ever do."""
    t_ms, gliding = minutes.t_ms[1:-2], glides(minutes.mean_w)
    share = share_by_hour(t_ms, gliding)
    is_cloudy = share > max(_CLOUDY_SHARE_GLIDING, _TIMES_AS_GLIDING * percentile(share, 20))
    is_cloudy &= np.roll(is_cloudy, 1) | np.roll(is_cloudy, -1)
    return t_ms[gliding & is_cloudy[t_ms // HOUR_MS % 24] & (np.count_nonzero(is_cloudy) >= _LEAST_CLOUDY_HOURS)]


def _shares_steep(minutes: Minutes, gliding: Mask, *times: Mask) -> list[float]:
    """For each of the times. Like `gliding`, they leave out the first minute and the last two."""
    mean_w = minutes.mean_w
    is_steep = gliding & (np.abs(np.diff(mean_w))[1:-1] > _STEEP_GLIDE * mean_w[1:-2])
    return [float(is_steep[rows].mean()) if rows.any() else 0.0 for rows in times]


def _touches_of_zero(minutes: Minutes, level_w: Floats) -> Times:
    """The times at which the reading comes down to zero on its way to export.

    A home's own lowest level is no such touch, however far below its usual night air conditioning makes it seem.
    Nor is the level at which a battery, an export limiter or a meter that hides export holds the reading.
    """
    near_zero_w = _NEAR_ZERO_W * max(minutes.period_ms / MINUTE_MS, 1)
    firsts, _ = runs_of(level_w < near_zero_w)
    at_zero, above_zero = _minutes_near_zero(minutes)
    is_held = at_zero > _TIMES_AS_CROWDED * (above_zero + 1) or np.count_nonzero(minutes.high_w == 0) > len(firsts)
    return minutes.t_ms[firsts[:0] if is_held else firsts]


def _minutes_near_zero(minutes: Minutes) -> tuple[int, int]:
    """How many lie in the band just above zero, and how many in the next."""
    bands = minutes.mean_w // _NEAR_ZERO_W
    return int(np.count_nonzero(bands == 0)), int(np.count_nonzero(bands == 1))


def is_still_unsigned(today: Minutes, daylight: list[Span]) -> bool:
    """Once it is known, less evidence will do: one dip to near zero, or fewer clouds."""
    if not daylight or today.low_w.min() < 0:
        return False
    dips = (today.low_w > 0) & (today.low_w < _LEAST_BASE_LOAD_W)
    by_day = inside(today.t_ms[1:-2], *np.array(daylight).T)
    return bool(dips.any() or _shares_steep(today, glides(today.mean_w), by_day)[0] >= _LEAST_SHARE_STEEP)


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
    return float(floors_w[np.argmax(resting * (floors_w >= _LEAST_BASE_LOAD_W))])


def _daylight(sunlit_ms: Times, resting_ms: Times) -> tuple[int, int]:
    """The time of day of the earliest sign of the sun, and the time from there to the latest.

    A clear noon may show as few signs as the night. The night is the pause with the most minutes at rest.
    """
    clock_ms = np.sort(sunlit_ms % DAY_MS)
    pauses_ms = np.diff(clock_ms, prepend=clock_ms[-1] - DAY_MS)
    night = np.bincount(np.searchsorted(clock_ms, resting_ms % DAY_MS) % len(clock_ms), minlength=1).argmax()
    return int(clock_ms[night]), DAY_MS - int(pauses_ms[night])
