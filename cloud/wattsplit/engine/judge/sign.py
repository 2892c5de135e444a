"""A reversed clamp. The sun does not shine at night, and a home's loads only ever add to its base load.

No rule knows the local hour, since the time zone is often not given. The minutes are cut into runs of one sign.
Some runs show the home's own consumption, and so tell which way the clamp faced. The others follow their neighbours.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wattsplit.core.arrays import Floats, Times
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS, QUARTER_MS, Span
from wattsplit.engine.judge import kinds
from wattsplit.engine.judge.bare_loads import is_idle_or_negative, loads_are_negative
from wattsplit.engine.judge.battery import hold_at_set_point
from wattsplit.engine.judge.hold import Hold
from wattsplit.engine.judge.minutes import (
    METER_NOISE_W,
    NIL_W,
    REST_MINUTES,
    Mask,
    Minutes,
    at_rest,
    is_never_level,
    percentile,
    runs_of_equal,
)
from wattsplit.engine.judge.nights import judge_nights
from wattsplit.engine.judge.sun import LONGEST_ROW_WITHIN_A_DAY_MS, glides, import_is_sunshine, spares_the_night

_RIGHT, _UNKNOWN, _REVERSED = 1, 0, -1
LONGEST_ROW_WITHIN_A_NIGHT_MS = 6.5 * HOUR_MS
_FLICKER_MINUTES = 2  # so brief a change of sign does not end a run

_LONGER_THAN_DAYLIGHT_MINUTES = 20 * 60
_LEAST_SHARE_SIGNED = 0.9
_TIMES_THE_LOW_TAIL = 1.3

_NIGHT_HOURS = 5
_BASE_LOADS_W = (15, 1000)
_BASE_LOAD_DRIFT = 0.15
_LEAST_SHARE_AT_BASE = 0.2  # of a night's minutes, between a fridge's cycles
_MOST_SHARE_GLIDING = 0.15  # of the minutes of a run that holds a night
_SMALL_LOAD_W = 30
_LARGE_LOAD_W = 300
_KETTLE_W = 1000  # at least. Balcony panels export less.

_LEAST_SHARE_AT_REST = 0.07  # of the negative minutes. The most restless homes tried had 0.09.
_TIMES_AS_RESTFUL = 3

_SHORTEST_TURN_MINUTES = 10
_COARSEST_SHARP_PERIOD_MS = 5 * MINUTE_MS  # in longer rows a dusk is as sudden as a turn
_DUSK_MINUTES = 45  # how long the sun takes to cover a base load, at most
_MIRRORED = 0.05  # the share by which the level may differ in the minutes beside a turn
_LIKE_BASE_LOADS = 4  # the factor by which the level may differ on the two sides of a turn
# In a week, among the runs that tell. More turns are a generator's habit.
_MOST_TURNS, _MOST_TURNS_BESIDE_SOLAR = 4, 1

_LEAST_SHARE_IN_LULLS, _LEAST_SHARE_NEGATIVE = 0.05, 0.97  # of all minutes, and of the others

_LEAST_STANDBY_MS, _COARSEST_PERIOD_TO_SEE_LAG_MS = 3 * DAY_MS, 8500


def find_reversals(minutes: Minutes, day: Span, is_total: bool = True) -> list[tuple[str, Span]]:
    """The REVERSED and TURNING stretches. The first and the last extend to the ends of the day at least."""
    period_ms = minutes.period_ms
    if period_ms > LONGEST_ROW_WITHIN_A_NIGHT_MS:
        return []
    hold = hold_at_set_point(minutes.mean_w, period_ms)
    # On a phase, the lulls may be the nights of an inverter that has it to itself.
    if loads_are_negative(minutes) or (is_total and _is_a_home_between_lulls(minutes, hold)):
        return [(kinds.REVERSED, day)]
    if is_idle_or_negative(minutes):
        return []
    if period_ms > LONGEST_ROW_WITHIN_A_DAY_MS and minutes.mean_w.max() > 0:
        return [(kinds.REVERSED, day)] if judge_nights(minutes) == kinds.REVERSED else []
    runs = _Runs(minutes)
    facing = runs.facing()
    if _REVERSED not in facing:
        is_reversed = _rests_only_when_negative(minutes, day) or judge_nights(minutes) == kinds.REVERSED
        return [(kinds.REVERSED, day)] if is_reversed and not hold.level_w else []
    if hold.level_w and not _is_standby_alone(minutes):
        return []
    by_minute = np.repeat(_spread(facing), np.diff(np.append(np.append(0, runs.firsts[1:]), len(minutes))))
    turns = np.flatnonzero(by_minute[1:] * by_minute[:-1] < 0)
    beside = np.append(turns, turns + 1)
    by_minute[beside[minutes.low_w[beside] * minutes.high_w[beside] < 0]] = _UNKNOWN  # it turned within the minute
    firsts, _ = runs_of_equal(by_minute)
    edges_ms = [day.start_ms, *minutes.t_ms[firsts[1:]].tolist(), day.end_ms]
    return [
        (kinds.REVERSED if way == _REVERSED else kinds.TURNING, Span(edges_ms[i], edges_ms[i + 1]))
        for i, way in enumerate(by_minute[firsts].tolist())
        if way != _RIGHT
    ]


def _is_a_home_between_lulls(minutes: Minutes, hold: Hold) -> bool:
    """Whether a reversed home is what remains without the minutes that are held near zero.

    Those come from a dead sensor, an idle spell, hidden export or a battery, and say nothing about the sign.
    """
    if hold.minutes.mean() < _LEAST_SHARE_IN_LULLS:
        return False
    flows_w = hold.flows_w(minutes.mean_w)
    rest = Minutes(minutes.rows[flows_w != 0])
    if len(rest) < _NIGHT_HOURS * 60 or np.mean(rest.mean_w < 0) < _LEAST_SHARE_NEGATIVE:
        return False
    if import_is_sunshine(minutes.t_ms, -flows_w) or is_never_level(-rest.mean_w, rest.period_ms):
        return False
    has_loads = _is_a_large_load(-rest.mean_w.min(), percentile(-rest.mean_w, 10))
    return has_loads and _Runs(rest).shows_a_reversed_home()


def _is_standby_alone(minutes: Minutes) -> bool:
    """Whether no reading has left one level for days. A battery that held it there would be late for some switch."""
    shows_it = len(minutes) * MINUTE_MS >= _LEAST_STANDBY_MS and minutes.period_ms <= _COARSEST_PERIOD_TO_SEE_LAG_MS
    return bool(shows_it and minutes.high_w.max() - minutes.low_w.min() < _SMALL_LOAD_W)


def _rests_only_when_negative(minutes: Minutes, day: Span) -> bool:
    """This tells where no one night is calm enough to."""
    if minutes.period_ms > REST_MINUTES * MINUTE_MS:
        return False
    mean_w, rests = minutes.mean_w, at_rest(minutes.mean_w)
    negative, positive = mean_w < -NIL_W, mean_w > NIL_W
    if min(np.count_nonzero(negative), np.count_nonzero(positive)) < _NIGHT_HOURS * 60:
        return False
    if rests[negative].mean() < max(_LEAST_SHARE_AT_REST, _TIMES_AS_RESTFUL * rests[positive].mean()):
        return False
    if not _is_a_large_load(-mean_w.min(), -float(np.median(mean_w[negative & rests]))):
        return False
    near = slice(*np.searchsorted(minutes.t_ms, day.widened(DAY_MS // 2)))
    return bool(np.count_nonzero((rests & negative)[near]) > np.count_nonzero((rests & positive)[near]))


def never_imports(minutes: Minutes) -> bool:
    """Whether a counter only runs backwards, and does so in nearly every hour of the clock."""
    hours = np.unique(minutes.t_ms[minutes.mean_w < 0] // HOUR_MS % 24)
    return bool(minutes.mean_w.max() <= 0 and len(hours) * 60 >= _LONGER_THAN_DAYLIGHT_MINUTES)


def is_reversed_beside_solar(minutes: Minutes) -> bool:
    """This tells in a home whose loads never rest. A steady generator that yields to loads by day has no peaks."""
    export_w = -minutes.mean_w[minutes.mean_w < -NIL_W]
    if minutes.period_ms > REST_MINUTES * MINUTE_MS or not import_is_sunshine(minutes.t_ms, minutes.mean_w):
        return False
    return _is_a_large_load(export_w.max(), float(np.median(export_w)))


def _is_a_large_load(peak_w: float, base_w: float) -> bool:
    """An inverter at its limit is as level as a base load, but no large load ever adds to its export."""
    return bool(peak_w >= base_w + _KETTLE_W)


class _Runs:
    """Runs of minutes with one sign. Minutes with no sign, and gaps, do not end a run."""

    def __init__(self, minutes: Minutes) -> None:
        self._minutes, self._size_w = minutes, np.abs(minutes.mean_w)
        sign = np.sign(minutes.mean_w) * (self._size_w > NIL_W)
        firsts, ends = runs_of_equal(sign)
        self._sign = sign * np.repeat(ends - firsts > _FLICKER_MINUTES, ends - firsts)
        signed = np.flatnonzero(self._sign)
        firsts, ends = runs_of_equal(self._sign[signed])
        self.firsts, self._ends, self._counts = signed[firsts], signed[ends - 1] + 1, ends - firsts
        self._signs = self._sign[self.firsts].astype(np.int64)

    def facing(self) -> Times:
        """For each run, which way it shows the clamp to face, if it does."""
        facing = np.zeros(len(self.firsts), np.int64)
        negative = np.flatnonzero((self._signs < 0) & (self._counts >= _SHORTEST_TURN_MINUTES)).tolist()
        facing[self._showing_consumption(_REVERSED)] = _REVERSED
        # In a home without generation every negative run is a mirror image of its surroundings.
        brief = np.flatnonzero((self._signs < 0) & (self._counts < _SHORTEST_TURN_MINUTES)).tolist()
        if all(facing[run] or self._is_mirrored(run) for run in negative) and all(map(self._has_sharp_ends, brief)):
            for run in (run for run in negative if len(facing) > 1 and not facing[run]):
                facing[max(run - 1, 0) : run + 2] = _RIGHT  # a mirror image says nothing against its surroundings
                facing[run] = _REVERSED
        if not facing.any():
            return facing
        facing[self._showing_consumption(_RIGHT)] = _RIGHT
        if not all(self._has_sharp_ends(run) for run in np.flatnonzero(facing == _REVERSED).tolist()):
            # A clamp that is turned beside solar exports by day before, and by night after. A dull day only looks calm.
            is_dull_day = _RIGHT in facing and spares_the_night(self._minutes.t_ms[self._sign < 0])
            return 0 * facing if is_dull_day else _unless_habitual(facing, _MOST_TURNS_BESIDE_SOLAR)
        sharp = [run for run in np.flatnonzero(facing).tolist() if self._has_sharp_ends(run)]
        if len(sharp) == np.count_nonzero(facing) and self._counts[sharp].sum() > self._counts.sum() / 2:
            return self._signs  # the sun takes no part, so every negative run is reversed
        for run in np.flatnonzero((self._signs > 0) & (facing == _UNKNOWN)).tolist():
            if _REVERSED in facing[max(run - 1, 0) : run + 2] and self._is_mirrored(run):
                facing[run] = _RIGHT
        return _unless_habitual(facing, _MOST_TURNS)

    def shows_a_reversed_home(self) -> bool:
        return bool(self._showing_consumption(_REVERSED))

    def _showing_consumption(self, sign: int) -> list[int]:
        """The runs of that sign that cannot be export: they outlast the daylight, or hold a home's night."""
        long_runs = np.flatnonzero((self._signs == sign) & (self._counts >= (_NIGHT_HOURS - 1) * 60)).tolist()
        return [run for run in long_runs if self._outlasts_daylight(run) or self._holds_a_night(run)]

    def _outlasts_daylight(self, run: int) -> bool:
        first, end = self.firsts[run], self._ends[run]
        if self._counts[run] < max(_LONGER_THAN_DAYLIGHT_MINUTES, _LEAST_SHARE_SIGNED * (end - first)):
            return False
        if len(np.unique(self._minutes.t_ms[first:end] // HOUR_MS % 24)) * 60 < _LONGER_THAN_DAYLIGHT_MINUTES:
            return False  # a logger that sleeps with the inverter
        if self._signs[run] > 0:
            return True
        # Under a generator that runs all night, loads lessen the export: the long tail is on the low side.
        export_w = -self._minutes.mean_w[first:end]
        lowest_w, usual_w, highest_w = (percentile(export_w, rank) for rank in (0.5, 50, 99.5))
        is_cut_by_loads = len(self.firsts) > _MOST_TURNS_BESIDE_SOLAR + 1  # the largest are then missing from that tail
        high_w = highest_w - usual_w
        longest_tail_w = high_w / _TIMES_THE_LOW_TAIL if is_cut_by_loads else 2 * high_w + _LARGE_LOAD_W
        is_wind = self._minutes.mean_w.max() > -NIL_W and is_never_level(export_w, self._minutes.period_ms)
        return usual_w - lowest_w <= longest_tail_w and not is_wind

    def _holds_a_night(self, run: int) -> bool:
        """Hours in which the level keeps coming back to one base load, with small loads cycling on top of it."""
        lowest_w, highest_w, bounds = self._hours(run)
        if len(lowest_w) < _NIGHT_HOURS or self._minutes.period_ms > QUARTER_MS:
            return False
        if glides(self._size_w[bounds[0] : bounds[-1]]).mean() > _MOST_SHARE_GLIDING:
            return False  # under thick clouds the export keeps coming back to one level too
        floors_w = np.sort(sliding_window_view(lowest_w, _NIGHT_HOURS))
        base_w = floors_w[:, 0]
        near_base_w = base_w * (1 + _BASE_LOAD_DRIFT) + METER_NOISE_W
        steady = (floors_w[:, -2] <= near_base_w) & (base_w >= _BASE_LOADS_W[0]) & (base_w <= _BASE_LOADS_W[1])
        for hour in np.flatnonzero(steady).tolist():
            night = slice(hour, hour + _NIGHT_HOURS)
            at_base = self._size_w[bounds[hour] : bounds[hour + _NIGHT_HOURS]] <= near_base_w[hour]
            cycles = np.count_nonzero(highest_w[night] - lowest_w[night] >= _SMALL_LOAD_W) > _NIGHT_HOURS / 2
            if cycles and at_base.mean() >= _LEAST_SHARE_AT_BASE and len(at_base) >= (_NIGHT_HOURS - 1) * 60:
                is_sharp = self._minutes.period_ms <= _COARSEST_SHARP_PERIOD_MS and self._has_sharp_ends(run)
                return is_sharp or _is_a_large_load(highest_w.max(), base_w[hour])
        return False

    def _hours(self, run: int) -> tuple[Floats, Floats, Times]:
        """The lowest and the highest size in each 60 rows of the run, and those rows' bounds."""
        first, end = self.firsts[run], self._ends[run]
        # A brief load that outweighs the export has the other sign, which a home's own night never shows.
        size_w, starts = self._signs[run] * self._minutes.mean_w[first:end], np.arange(0, end - first, 60)
        return np.minimum.reduceat(size_w, starts), np.maximum.reduceat(size_w, starts), np.append(first + starts, end)

    def _is_mirrored(self, run: int) -> bool:
        """Whether the sign jumps at the run's ends, between like levels. Sunshine takes it through zero by degrees."""
        if self._minutes.period_ms > _COARSEST_SHARP_PERIOD_MS:
            return False
        if self._keeps_the_floor(run):
            return True
        if not self._has_sharp_ends(run):
            return False
        first, end = self.firsts[run], self._ends[run]
        before, after = (max(first - _DUSK_MINUTES, 0), first), (end, end + _DUSK_MINUTES)
        head, tail = (first, min(first + _DUSK_MINUTES, end)), (max(end - _DUSK_MINUTES, first), end)
        return all(
            self._are_alike(self._size_w[slice(*earlier)], self._size_w[slice(*later)])
            for earlier, later in ((before, head), (tail, after))
        )

    def _keeps_the_floor(self, run: int) -> bool:
        """Whether a rare negative run never nears zero, and has the home's lowest level or meets its mirror image.

        This tells in a restless home, where the levels around a turn differ for other reasons.
        """
        if self._signs[run] > 0 or np.count_nonzero(self._signs < 0) > _MOST_TURNS // 2:
            return False
        minutes, (first, end) = self._minutes, (self.firsts[run], self._ends[run])
        has_one_sign = minutes.low_w * minutes.high_w > 0
        inside_w, outside_w = self._size_w[first:end][has_one_sign[first:end]], minutes.low_w[minutes.low_w > 0]
        if len(outside_w) < _LONGER_THAN_DAYLIGHT_MINUTES or not len(inside_w):
            return False
        floor_w = percentile(outside_w, 0.5)
        if floor_w < _BASE_LOADS_W[0] or 2 * self._size_w[has_one_sign].min() < floor_w:
            return False
        sides = ((slice(max(edge - 2, 0), edge), slice(edge, edge + 3)) for edge in (first - 1, end))
        meets = any(
            (np.abs(minutes.mean_w[earlier, None] + minutes.mean_w[later]) < _MIRRORED * self._size_w[later]).any()
            for earlier, later in sides
        )
        return meets or abs(inside_w.min() - floor_w) < _BASE_LOAD_DRIFT * floor_w

    @staticmethod
    def _are_alike(earlier_w: Floats, later_w: Floats) -> bool:
        """In their base loads, or in the minutes where they meet. Beyond the readings' end nothing differs."""
        if not len(earlier_w) or not len(later_w):
            return True
        low_w, high_w = sorted(percentile(side_w, 10) for side_w in (earlier_w, later_w))
        meeting = np.isclose(earlier_w[-2:, None], later_w[:2], rtol=_BASE_LOAD_DRIFT)
        return bool(high_w <= _LIKE_BASE_LOADS * low_w or meeting.any())

    def _has_sharp_ends(self, run: int) -> bool:
        """Whether the level stays clear of zero around each end that the run has within the readings."""
        if self._keeps_the_floor(run):
            return True
        first, end = self.firsts[run], self._ends[run]
        near_zero_w = min(percentile(self._size_w[first:end], 10), percentile(self._size_w, 10)) / 2
        return not any(self._nears_zero(edge, near_zero_w) for edge in (first, end) if 0 < edge < len(self._size_w))

    def _nears_zero(self, edge: int, near_zero_w: float) -> bool:
        around = slice(max(edge - _DUSK_MINUTES, 0), edge + _DUSK_MINUTES)
        low: Mask = self._size_w[around] < max(near_zero_w, NIL_W)
        both_ways = self._minutes.low_w[around] * self._minutes.high_w[around] < 0
        has_false_zero = self._minutes.low_w[around] * self._minutes.high_w[around] == 0
        crossings = np.count_nonzero(np.diff(self._minutes.mean_w[around][~has_false_zero] > 0))
        resting_at_zero = np.count_nonzero(low) > _SHORTEST_TURN_MINUTES
        return bool((low & ~both_ways & ~has_false_zero).any() or resting_at_zero or crossings > 2)


def _unless_habitual(facing: Times, most_turns: int) -> Times:
    return facing if np.count_nonzero(np.diff(facing[facing != _UNKNOWN])) <= most_turns else 0 * facing


def _spread(facing: Times) -> Times:
    """Each run that tells nothing takes its neighbours' facing. Between two that differ it stays unknown."""
    known = np.flatnonzero(facing)
    following = np.searchsorted(known, np.arange(len(facing)))
    before, after = facing[known[np.maximum(following - 1, 0)]], facing[known[np.minimum(following, len(known) - 1)]]
    return np.where(facing != _UNKNOWN, facing, np.where(before == after, before, _UNKNOWN))
