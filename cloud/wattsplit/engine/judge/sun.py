"""What sunshine looks like on the grid's meter, with a sign and without one."""

import numpy as np

from wattsplit.core.arrays import Floats, Times, runs_of
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS, QUARTER_MS, Span
from wattsplit.engine.judge.minutes import Mask, Minutes, at_rest, inside, percentile

EXPORT_W = 30  # less may be a meter's offset
LEAST_EXPORT_MINUTES = 5
LONGEST_ROW_WITHIN_A_DAY_MS = 3 * HOUR_MS  # longer rows net the day against the night

_SHORTEST_NIGHT_HOURS = 5
_HOURS_WITHOUT_EXPORT = 8  # longer than the shortest night, since a low sun does not cover a base load
_MOST_SHARE_AT_NIGHT = 0.01  # of the minutes with export
_STEEPEST_DAWN_W_PER_MINUTE = 60
_LEAST_GLIDE_W, _MOST_UNEVEN_GLIDE = 10, 4  # a minute's change, and the factor between those of one glide
_LEAST_SHARE_GLIDING, _SURE_SHARE_GLIDING = 0.02, 0.08  # of the minutes with export. Loads gave 0.06 at most.
_LEAST_SUNNY_MINUTES = 300
_MOST_SHARE_LEVEL = 0.3  # of the minutes with export. A pump on a timer, on a reversed phase, is level throughout.

_COARSEST_UNSIGNED_PERIOD_MS = 5.5 * MINUTE_MS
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
_STEEP_GLIDE = 0.08  # of the reading, in a minute. An inverter air conditioner glides too, but more gently.
_SURE_SHARE_STEEP, _FAINT_SHARE_STEEP = 0.12, 0.06  # of the daylight
_LEAST_SHARE_IN_CLOUDY_HUMP, _LEAST_CLOUDY_DAYS = 0.4, 2
_HUMP_W = 100
_TWILIGHT_MS = HOUR_MS


def export_follows_the_sun(t_ms: Times, mean_w: Floats, period_ms: float) -> bool:
    """Whether there is export that keeps clear of some hours of the day, and that comes and goes by degrees."""
    exporting = mean_w < -EXPORT_W
    if np.count_nonzero(exporting) < LEAST_EXPORT_MINUTES:
        return False
    if period_ms > LONGEST_ROW_WITHIN_A_DAY_MS:
        return True
    crossings_w = np.abs(np.diff(mean_w))[exporting[1:] != exporting[:-1]]
    is_gradual = (crossings_w < _STEEPEST_DAWN_W_PER_MINUTE * max(period_ms / MINUTE_MS, 1)).any()
    return spares_the_night(t_ms[exporting]) and bool(is_gradual or _share_gliding(mean_w) > _LEAST_SHARE_GLIDING)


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
    return spares_the_night(t_ms[importing]) and _share_gliding(-mean_w) > _SURE_SHARE_GLIDING


def spares_the_night(t_ms: Times, night_hours: int = _HOURS_WITHOUT_EXPORT) -> bool:
    """Whether hardly any of these times fall in some run of so many hours of the clock."""
    by_hour = np.bincount(t_ms // HOUR_MS % 24, minlength=24)
    return bool(sums_by_night(by_hour, night_hours).min() <= _MOST_SHARE_AT_NIGHT * len(t_ms))


def sums_by_night(by_hour: Floats | Times, night_hours: int) -> Floats:
    """For each hour of the clock, the sum over a night that begins with it."""
    return np.convolve(np.tile(by_hour, 2), np.ones(night_hours), mode="valid")[:24]


def _share_gliding(mean_w: Floats) -> float:
    """How much of the export has three like changes in a row, as when a cloud passes. A switch is over within two.

    Under large loads the sun only exports between clouds, so no slow dawn takes the reading through zero.
    """
    exporting = mean_w < -EXPORT_W
    return float(np.count_nonzero(glides(mean_w) & exporting[1:-2]) / np.count_nonzero(exporting))


def glides(mean_w: Floats) -> Mask:
    """Whether there are three like changes in a row, for each minute but the first and the last two."""
    changes_w = np.diff(mean_w)
    three_w = np.array([changes_w[:-2], changes_w[1:-1], changes_w[2:]]) * np.sign(changes_w[1:-1])
    least_w = three_w.min(axis=0)
    return (least_w >= _LEAST_GLIDE_W) & (three_w.max(axis=0) <= _MOST_UNEVEN_GLIDE * least_w)


def unsigned_daylight(minutes: Minutes, day: Span) -> tuple[list[Span], bool]:
    """The hours around the day in which a meter with no sign shows export as import, and whether that is sure.

    Such a meter shows the distance between load and sun. So at dawn and dusk it glides through every level between the
    base load and zero, which a home by itself never does, and in between it shows a hump. A clamp that gives VA stays
    above zero, and shows only a hump that moves with the clouds.
    """
    if minutes.period_ms > _COARSEST_UNSIGNED_PERIOD_MS or percentile(minutes.low_w, 0.1) < 0:
        return [], False
    # A minute with a false zero says nothing. One that is 0 W throughout comes from a meter that hides export.
    level_w = np.where(minutes.low_w > 0, minutes.low_w, np.inf)
    touches_ms = _touches_of_zero(minutes, level_w) if level_w.min() < _NEAR_ZERO_W else minutes.t_ms[:0]
    if not len(cloudy_ms := _under_clouds_ms(minutes)) and len(touches_ms) < 2:
        return [], False
    base_w = _base_load_w(minutes.t_ms, level_w)
    band = np.minimum(level_w / (_BAND_SHARE * max(base_w, _LEAST_BASE_LOAD_W)), _BANDS).astype(np.int64)
    counts = np.bincount(band, minlength=_BANDS)[: _BANDS - 1]
    resting_ms = minutes.t_ms[at_rest(minutes.mean_w) | ((band == _BANDS) & (level_w <= _AT_BASE_LOAD * base_w))]
    quarters = minutes.firsts_of_each(QUARTER_MS)
    raised = np.minimum.reduceat(minutes.mean_w, quarters) > base_w + _HUMP_W

    # Each is some times that show the sun, and how much of the daylight must then lie in the hump.
    signs_of_sun = [(cloudy_ms, _SURE_SHARE_IN_HUMP)]
    at_zero, above_zero = _minutes_near_zero(minutes)
    is_even = counts.max() < _MOST_UNEVEN_BANDS * counts.min() and above_zero <= _MOST_UNEVEN_BANDS * (at_zero + 1)
    if base_w >= _LEAST_BASE_LOAD_W and is_even and len(touches_ms) >= 2:
        # Under a large base load the sun may only just export. The reading then bounces off zero, with no hump.
        bounces = len(touches_ms) * DAY_MS >= _LEAST_BOUNCES_A_DAY * len(minutes) * MINUTE_MS
        bounces = bounces and base_w > _HUMP_W and minutes.low_w.min() >= 0
        sunlit_ms = np.append(minutes.t_ms[band < _BANDS - 1], cloudy_ms)
        signs_of_sun.insert(0, (sunlit_ms, 0 if bounces else _LEAST_SHARE_IN_HUMP))
    is_never_zero = percentile(minutes.mean_w, 1) >= _NEAR_ZERO_W  # as it is under a battery or an export limiter
    doubted: list[Span] = []
    for sunlit_ms, least_share in signs_of_sun:
        dawn_ms, length_ms = _daylight(sunlit_ms, resting_ms) if len(sunlit_ms) else (0, 0)
        by_day = (minutes.t_ms - dawn_ms) % DAY_MS <= length_ms
        days_at_zero, days = (len(np.unique((t_ms - dawn_ms) // DAY_MS)) for t_ms in (touches_ms, minutes.t_ms[by_day]))
        if not _DAYLIGHT_MS[0] <= length_ms <= _DAYLIGHT_MS[1]:
            continue
        in_hump = raised[by_day[quarters]].mean()
        is_daily = len(touches_ms) >= 2 and 2 * days_at_zero > days
        may_be_clouds = is_never_zero and days >= _LEAST_CLOUDY_DAYS and in_hump >= _LEAST_SHARE_IN_CLOUDY_HUMP
        steep = _share_steep(minutes, by_day) if may_be_clouds else 0.0
        dawns_ms = (day.start_ms + dawn_ms + offset * DAY_MS for offset in (-1, 0, 1))
        daylight = [Span(start_ms, start_ms + length_ms).widened(_TWILIGHT_MS) for start_ms in dawns_ms]
        if (is_daily and in_hump >= least_share) or steep >= _SURE_SHARE_STEEP:
            return daylight, True
        if steep >= _FAINT_SHARE_STEEP:
            doubted = daylight
    return doubted, False


def _under_clouds_ms(minutes: Minutes) -> Times:
    """The minutes that glide, in those hours of the clock in which many do, if the others hardly ever do."""
    hour, gliding = minutes.t_ms[1:-2] // HOUR_MS % 24, glides(minutes.mean_w)
    share = np.bincount(hour, gliding, 24) / np.maximum(np.bincount(hour, minlength=24), 1)
    is_cloudy = share > max(_CLOUDY_SHARE_GLIDING, _TIMES_AS_GLIDING * percentile(share, 20))
    is_cloudy &= np.roll(is_cloudy, 1) | np.roll(is_cloudy, -1)
    return minutes.t_ms[1:-2][gliding & is_cloudy[hour] & (np.count_nonzero(is_cloudy) >= _LEAST_CLOUDY_HOURS)]


def _share_steep(minutes: Minutes, by_day: Mask) -> float:
    mean_w = minutes.mean_w
    is_steep = glides(mean_w) & (np.abs(np.diff(mean_w))[1:-1] > _STEEP_GLIDE * mean_w[1:-2])
    return float(is_steep[by_day[1:-2]].mean()) if by_day[1:-2].any() else 0.0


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
    by_day = inside(today.t_ms, *np.array(daylight).T)
    return bool(dips.any() or _share_steep(today, by_day) >= _FAINT_SHARE_STEEP)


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
