"""Single readings that are false: impossible spikes, zeros, wrong signs, and a counter that is late."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import median_filter

from wattsplit.core.arrays import Floats, Times, runs_of
from wattsplit.core.recording import Rows
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS
from wattsplit.engine.judge.minutes import LEAST_BASE_LOAD_W, NIL_W, Mask, Minutes, inside, minute_of, percentile
from wattsplit.engine.judge.sun import covers_the_clock, spares_the_night
from wattsplit.engine.mains import COARSEST_PERIOD_MS
from wattsplit.engine.steps import Steps

BRIEF_MS = 5 * MINUTE_MS
SPIKE_W = 30_000  # above a motor's inrush and most instant water heaters, and below the error code 32,767
LASTING_SPIKE_W = 60_000  # above a 200 A or a three-phase 80 A supply
TIMES_THE_USUAL_PEAK = 10
_TIMES_THE_LASTING_PEAK = 2
_INSTANT_HEATER_W, _LEAST_HEATER_MINUTES = 18_000, 3
_LASTING_READINGS, _LASTING_MINUTES = 3, (3, 6)  # power lasts if it holds for so many readings, within these limits
LONE_SPIKE_W = 6000  # above what plugs into a socket; twice this in slow readings, where one may be a whole use
_BACK_WITHIN = 0.1  # of the leap. A compressor runs on at a fifth of its inrush or more.
_SLOW_PERIOD_MS = 15_000
_LEAST_HEATER_W = 10_500  # above an electric shower
_LEAST_VARIED_USES, _HOURS_WITHOUT_HOT_WATER = 3, 5
_ALIKE_USES = 4  # fewer in a week are too few for a heater, and more would not all be alike

_QUIET_MS = 3 * HOUR_MS
_LEAST_HOURS_OF_A_HABIT = 4  # near zero at about one time of day, which a single outage does not reach
_MOST_SHARE_OF_ZEROS = 0.25
_SAME_APPLIANCE, _LEAST_SHARE_OF_SWITCHES = 0.03, 0.04  # how alike its switches are, and how common among all
_MOST_ZEROS = 0.7
_MOST_LONG_ZEROS = 2  # of over an hour, in a week
_LEAST_ZEROS_OF_A_PATTERN, _HOURS_WITHOUT_ZEROS = 15, 9  # by chance, fewer than 1 in 100 leave such a pause
_LEAST_FLIPS, _LEAST_SHARE_MIRRORED = 3, 0.5
_MOST_SHARE_OF_FLIPS = 0.1  # of the minutes
_CATCH_UP_FACTOR = 1.7  # a counter that misses one reading shows twice the power in the next


@dataclass(frozen=True)
class Glitches:
    """Runs of rows in a SAMPLES table, each with a sound reading after it."""

    samples: Rows
    firsts: Times
    ends: Times
    true_w: Floats  # what takes each run's place

    def __len__(self) -> int:
        return len(self.firsts)

    def __getitem__(self, chosen: Mask) -> "Glitches":
        return Glitches(self.samples, self.firsts[chosen], self.ends[chosen], self.true_w[chosen])

    @property
    def start_ms(self) -> Times:
        return self.samples["t_ms"][self.firsts]

    @property
    def end_ms(self) -> Times:
        return self.samples["t_ms"][self.ends]

    @property
    def are_brief(self) -> Mask:
        return self.end_ms - self.start_ms <= BRIEF_MS

    def as_steps(self) -> Steps:
        """The true power during the glitches, and NaN between them."""
        t_ms = np.column_stack([self.start_ms, self.end_ms]).ravel()
        return Steps(t_ms, np.column_stack([self.true_w, np.full(len(self), np.nan)]).ravel())


def spike_limit_w(minutes: Minutes) -> float:
    """The most that this home can draw or export. It rises above SPIKE_W only for a home that uses such power."""
    size_w = np.abs(minutes.mean_w)
    hard_limit_w = max(LASTING_SPIKE_W, TIMES_THE_USUAL_PEAK * percentile(size_w, 75))
    # An instant heater may never run for long. It often shows just below the limit, and false readings seldom do.
    drawn_w = np.where(minutes.high_w < 0, -minutes.low_w, minutes.high_w)  # the clamp may be reversed
    above = np.count_nonzero(drawn_w > SPIKE_W)
    just_below = np.count_nonzero(drawn_w > _INSTANT_HEATER_W) - above
    if just_below >= _LEAST_HEATER_MINUTES and 2 * just_below > above:
        return float(round(hard_limit_w))
    kept_up_w = np.maximum(np.maximum(minutes.low_w, -minutes.high_w), 0.0)
    kept_up_w[kept_up_w > hard_limit_w] = 0.0
    length = int(np.clip(np.ceil(_LASTING_READINGS * minutes.period_ms / MINUTE_MS), *_LASTING_MINUTES))
    lasting_w = sliding_window_view(np.append(kept_up_w, np.zeros(length)), length).min(axis=1).max()
    return float(round(np.clip(_TIMES_THE_LASTING_PEAK * lasting_w, SPIKE_W, hard_limit_w)))


def spikes(samples: Rows, limit_w: Floats | float) -> Glitches:
    """Each gives way to the reading after it."""
    firsts, ends = _enclosed_runs(samples, np.abs(samples["power_dw"]) > 10 * limit_w)
    return Glitches(samples, firsts, ends, samples["power_dw"][ends] / 10)


def lone_spikes(samples: Rows, limit_w: float) -> Glitches:
    """One or two readings that leap by more than the limit, and come back to the level before. An inrush does not.

    Those beyond SPIKE_W are left to `spikes`.
    """
    power_w = samples["power_dw"] / 10
    leaps = np.flatnonzero((np.abs(np.diff(power_w)) > limit_w) & (samples["starts"][1:] == 0)) + 1
    firsts, ends = leaps[:-1], leaps[1:]
    moved_w = np.abs(power_w[ends] - power_w[firsts - 1])
    is_lone = (ends - firsts < _LASTING_READINGS) & (samples["starts"][ends - 1] == 0)
    is_lone &= (moved_w < _BACK_WITHIN * np.abs(power_w[firsts] - power_w[ends])) & (np.abs(power_w[firsts]) <= SPIKE_W)
    is_lone &= np.abs(power_w[firsts]) > np.abs(power_w[ends])
    return Glitches(samples, firsts, ends, power_w[ends])[is_lone]


def lone_spike_limit_w(samples: Rows, minutes: Minutes) -> float:
    """Twice the largest change that lasts. An appliance that is used briefly is at other times used for longer."""
    is_slow = minutes.period_ms > _SLOW_PERIOD_MS
    if minutes.period_ms > COARSEST_PERIOD_MS or (is_slow and len(minutes) * MINUTE_MS < DAY_MS):
        return np.inf
    if is_slow and _are_a_heaters_uses(lone_spikes(samples, LONE_SPIKE_W)):
        return np.inf
    # The readings that are not kept are level with their neighbours, so the kept ones show every change.
    kept_w = median_filter(samples["power_dw"] / 10, 2 * _LASTING_READINGS - 1, mode="mirror")
    largest_w = np.abs(kept_w[2:] - kept_w[:-2]).max(initial=0)
    return float(round(max(_TIMES_THE_LASTING_PEAK * largest_w, (1 + is_slow) * LONE_SPIKE_W), -2))


def _are_a_heaters_uses(lone: Glitches) -> bool:
    """An instant water heater rests at night, and some of its uses are smaller or longer."""
    leap_w = lone.samples["power_dw"][lone.firsts] / 10
    drawn_w = np.where(lone.true_w < 0, np.abs(leap_w), leap_w)  # the clamp may be reversed
    uses = lone[drawn_w > _LEAST_HEATER_W]
    peaks_w = np.unique(drawn_w[drawn_w > _LEAST_HEATER_W])  # a false reading may come again, to the digit
    is_varied = (peaks_w < _INSTANT_HEATER_W).any() or (uses.ends > uses.firsts + 1).any()
    is_likely = len(peaks_w) >= _LEAST_VARIED_USES if is_varied else len(peaks_w) == _ALIKE_USES
    return is_likely and spares_the_night(uses.start_ms, _HOURS_WITHOUT_HOT_WATER)


def codes(samples: Rows, code: float) -> Glitches:
    """Runs of one error code. Each gives way to the reading after it."""
    firsts, ends = _enclosed_runs(samples, samples["power_dw"] == round(10 * code))
    return Glitches(samples, firsts, ends, samples["power_dw"][ends] / 10)


def zeros(samples: Rows) -> Glitches:
    """Runs of about 0 W between readings that are clear of zero, on one side. Each gives way to the next reading."""
    power_w = samples["power_dw"] / 10
    firsts, ends = _enclosed_runs(samples, np.abs(power_w) < NIL_W)
    before_w, after_w = power_w[firsts - 1], power_w[ends]
    clear = (before_w * after_w > 0) & (np.minimum(np.abs(before_w), np.abs(after_w)) >= LEAST_BASE_LOAD_W)
    return Glitches(samples, firsts, ends, after_w)[clear]


def with_sign(samples: Rows, sign: float) -> Glitches:
    """Runs of readings on one side of zero. Each gives way to the reading after it."""
    firsts, ends = _enclosed_runs(samples, sign * samples["power_dw"] >= 10 * NIL_W)
    return Glitches(samples, firsts, ends, samples["power_dw"][ends] / 10)


def rare_sign(minutes: Minutes) -> float | None:
    """The sign that only a few readings have, if there is one. Behind a reversed clamp, it is the positive one."""
    for sign, least_w, most_w in ((-1.0, -minutes.high_w, -minutes.low_w), (1.0, minutes.low_w, minutes.high_w)):
        if np.mean(least_w > 0) <= _MOST_SHARE_OF_FLIPS:
            return sign if most_w.max() > NIL_W else None
    return None


def flips(samples: Rows, sign: float) -> Glitches:
    """Readings whose sign is wrong. If they are, most with that sign are the mirror image of one beside them."""
    found, power_w = with_sign(samples, sign), samples["power_dw"] / 10
    beside_w = power_w[np.array([found.firsts - 1, found.ends])]
    is_mirror = (np.abs(power_w[found.firsts] + beside_w) <= -sign * _BACK_WITHIN * beside_w).any(axis=0)
    is_brief = found.are_brief & (found.ends - found.firsts <= _LASTING_READINGS)
    is_habit = np.count_nonzero(is_mirror & is_brief) >= max(_LEAST_FLIPS, _LEAST_SHARE_MIRRORED * len(found))
    return found[found.are_brief & is_habit]


def are_all_loads_off(zeros: Glitches) -> bool:
    """Whether these are the true zeros of a home with no base load.

    There the level before a zero is one appliance's, which is also seen to switch beside others. A base load never is.
    """
    if not len(zeros) or np.median(zeros.ends - zeros.firsts) < 2:
        return False
    power_w = np.abs(zeros.samples["power_dw"]) / 10
    switches_w = np.abs(np.diff(power_w))[np.minimum(power_w[1:], power_w[:-1]) >= NIL_W]
    switches_w = np.sort(switches_w[switches_w >= LEAST_BASE_LOAD_W])
    beside_w = power_w[np.append(zeros.firsts - 1, zeros.ends)]
    first, end = np.searchsorted(switches_w, np.outer([1 - _SAME_APPLIANCE, 1 + _SAME_APPLIANCE], beside_w))
    return bool(np.mean(end - first > _LEAST_SHARE_OF_SWITCHES * len(switches_w)) > _MOST_ZEROS)


def unless_long_by_habit(zeros: Glitches, minutes: Minutes) -> Glitches:
    """Without the long ones if they are many, as from an idle device or a meter that shows export as 0 W."""
    lengths_ms = zeros.end_ms - zeros.start_ms
    is_long = lengths_ms > HOUR_MS
    are_few = np.count_nonzero(is_long) <= _MOST_LONG_ZEROS
    are_rare = lengths_ms.sum() <= _MOST_SHARE_OF_ZEROS * minutes.rows["covered_ms"].sum()
    return zeros[zeros.are_brief | (are_rare & (~is_long | are_few))]


def stalls(samples: Rows) -> Glitches:
    """Zeros in a counter's power, with the reading that makes up for them. Each gives way to its own mean."""
    stopped = zeros(samples)
    stopped = stopped[stopped.ends + 1 < len(samples)]
    t_ms, size_w, late = samples["t_ms"], np.abs(samples["power_dw"]) / 10, stopped.ends
    mean_w = stopped.true_w * (t_ms[late + 1] - t_ms[late]) / (t_ms[late + 1] - stopped.start_ms)
    usual_w = np.minimum(size_w[stopped.firsts - 1], size_w[late + 1])
    makes_up = (size_w[late] > _CATCH_UP_FACTOR * size_w[late + 1]) & (2 * np.abs(mean_w) >= usual_w)
    follows_on = (samples["starts"][late + 1] == 0) & (usual_w >= LEAST_BASE_LOAD_W)
    return Glitches(samples, stopped.firsts, late + 1, mean_w)[makes_up & follows_on]


def out_of_character(glitches: Glitches, minutes: Minutes) -> Glitches:
    """The zeros that come when the meter is otherwise never near zero, as it is with sun, a battery or no load."""
    if _come_with_the_sun(minutes):
        return glitches[np.zeros(len(glitches), np.bool_)]
    explained = inside(minutes.t_ms, minute_of(glitches.start_ms), glitches.end_ms)
    near_zero = (minutes.low_w < LEAST_BASE_LOAD_W) & (minutes.high_w > -LEAST_BASE_LOAD_W) & ~explained
    signs = np.sign(minutes.mean_w) * (np.abs(minutes.mean_w) >= NIL_W)
    near_zero[1:] |= signs[1:] * signs[:-1] < 0
    from_ms, until_ms = glitches.start_ms - _QUIET_MS, glitches.end_ms + _QUIET_MS

    def sum_around(t_ms: Times, amounts: Times | Mask) -> Times:
        totals = np.append(0, np.cumsum(amounts))
        return totals[np.searchsorted(t_ms, until_ms)] - totals[np.searchsorted(t_ms, from_ms)]

    brief_ms = sum_around(glitches.start_ms, (glitches.end_ms - glitches.start_ms) * glitches.are_brief)
    are_rare = brief_ms <= _MOST_SHARE_OF_ZEROS * sum_around(minutes.t_ms, minutes.rows["covered_ms"])
    days_by_hour = np.bincount(np.unique(minutes.t_ms[near_zero] // HOUR_MS) % 24, minlength=24)
    is_usual_hour = days_by_hour + np.roll(days_by_hour, 1) + np.roll(days_by_hour, -1) >= _LEAST_HOURS_OF_A_HABIT
    is_alone = (sum_around(minutes.t_ms, near_zero) == 0) & ~is_usual_hour[glitches.start_ms // HOUR_MS % 24]
    return glitches[are_rare & is_alone]


def _come_with_the_sun(minutes: Minutes) -> bool:
    """Many zeros, and none by night: the meter shows export as 0 W, and large loads switch it to and from there."""
    firsts, _ = runs_of(np.abs(minutes.low_w) < NIL_W)
    if len(firsts) < _LEAST_ZEROS_OF_A_PATTERN or not covers_the_clock(minutes):
        return False
    return spares_the_night(minutes.t_ms[firsts], _HOURS_WITHOUT_ZEROS)


def _enclosed_runs(samples: Rows, flags: Mask) -> tuple[Times, Times]:
    """The runs of flagged rows that directly follow a reading, and are directly followed by one."""
    firsts, ends = runs_of(flags)
    enclosed = (firsts > 0) & (ends < len(samples))
    firsts, ends = firsts[enclosed], ends[enclosed]
    adjoining = (samples["starts"][firsts] == 0) & (samples["starts"][ends] == 0)
    return firsts[adjoining], ends[adjoining]
