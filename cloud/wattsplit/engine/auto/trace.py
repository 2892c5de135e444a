"""The mains as one row of points: every kept reading, and a point a minute between them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import minimum_filter1d

from wattsplit.core.arrays import Flags, Floats, Indices, Times
from wattsplit.core.span import HOUR_MS, MINUTE_MS
from wattsplit.engine.mains import Mains, Transitions
from wattsplit.engine.model import Supply
from wattsplit.engine.steps import all_times
from wattsplit.engine.supply import in_daylight

_LONGEST_GAP_MS = 12 * HOUR_MS
_FINEST_PERIOD_MS = 3000  # faster readings cost time in proportion, and add little
_FLOOR_HOURS = 12
_LEAST_CHANGE_W = 14.0
_NOISY_QUARTILE_W = 9.0
# Of white noise, a quarter of the changes are under 0.32 standard deviations, and hardly any over 4.
_NOISE_QUARTILES = 4 / 0.32
_MOST_CHANGES_PER_DAY = 2500
_UNREST_W = (15.0, 700.0)  # the changes that count: larger ones are switches
_UNREST_CLIP_W = (60.0, 400.0)


@dataclass(frozen=True)
class Trace:
    t_ms: Times
    t_s: Floats  # from the first minute, with long gaps shortened by whole hours, so that arrays by minute stay small
    watts: Floats  # the level before a gap carries through it
    sharp: Flags  # the change into this point lies between two consecutive readings
    gap: Flags
    floor_w: Floats  # the lowest level within half a day, sunshine apart
    daylight: Flags  # unmeasured solar may be generating
    period_s: float
    seconds: Floats  # how long each point holds
    minute: Indices  # the minute in which each point lies
    minute_points: Indices  # the point that holds at the start of each minute, and at the end of the last
    days: float  # of data

    @classmethod
    def of(cls, mains: Mains, supply: Supply) -> "Trace":
        steps, readings = mains.unmetered, mains.transitions
        inside = np.append(~readings.starts, False)[np.searchsorted(readings.t_ms, steps.t_ms)]
        period_ms = mains.period_ms if mains.period_ms > 0.8 * _FINEST_PERIOD_MS else _FINEST_PERIOD_MS
        if period_ms != mains.period_ms:
            readings = _thinned(readings)
        t_ms = all_times([readings.t_ms, steps.t_ms[~inside]])
        watts = steps.at(t_ms)
        gap = np.isnan(watts)
        watts = np.nan_to_num(watts[np.maximum.accumulate(np.where(gap, 0, np.arange(len(gap))))])
        sharp = np.zeros(len(t_ms), np.bool_)
        sharp[np.searchsorted(t_ms, readings.t_ms[~readings.starts])] = True
        sharp[1:] &= ~gap[1:] & ~gap[:-1]
        skipped_ms = np.maximum(np.diff(t_ms, prepend=t_ms[0]) - _LONGEST_GAP_MS, 0) // HOUR_MS * HOUR_MS
        t_s = (t_ms - t_ms[0] // MINUTE_MS * MINUTE_MS - np.cumsum(skipped_ms)) / 1000
        daylight = in_daylight(t_ms, supply)
        seconds, minute = np.diff(t_s, append=t_s[-1]), (t_s // 60).astype(np.int64)
        minute_points = np.maximum(np.searchsorted(t_s, 60.0 * np.arange(minute[-1] + 2), side="right") - 1, 0)
        floor_w, days = _floor_w(minute // 60, watts, ~gap & ~daylight), float(seconds @ ~gap) / 86_400
        return cls(
            t_ms, t_s, watts, sharp, gap, floor_w, daylight, period_ms / 1000, seconds, minute, minute_points, days
        )

    def without(self, load_w: Floats) -> "Trace":
        return replace(self, watts=self.watts - load_w)

    @cached_property
    def change_w(self) -> Floats:
        return np.diff(self.watts, prepend=self.watts[0]) * self.sharp

    @cached_property
    def above_floor_w(self) -> Floats:
        return (self.watts - self.floor_w) * ~self.gap

    @cached_property
    def minute_level_w(self) -> Floats:
        """Each minute's mean power above the floor. Under hidden solar it stops at 0."""
        return np.maximum(self.by_minute(self.above_floor_w), 0)

    @cached_property
    def total_j(self) -> float:
        return float(np.maximum(self.watts, 0) @ (self.seconds * ~self.gap))

    @cached_property
    def joules(self) -> Floats:
        """The energy up to each point."""
        return np.cumsum(np.append(0.0, (self.watts * self.seconds)[:-1]))

    @cached_property
    def least_change_w(self) -> float:
        """The smallest change that stands out from the meter's noise. It also bounds the work on a restless signal."""
        sizes_w = np.abs(self.change_w[self.sharp])
        readings = self.days * 86_400 / self.period_s
        ranks = np.array([0.75 * readings, _MOST_CHANGES_PER_DAY * max(self.days, 1)], np.int64)
        if len(sizes_w) <= ranks.min():
            return _LEAST_CHANGE_W
        quartile_w, busiest_w = np.append(np.sort(sizes_w)[::-1], 0.0).take(ranks, mode="clip")
        return float(max(_LEAST_CHANGE_W, busiest_w, _NOISE_QUARTILES * quartile_w * (quartile_w > _NOISY_QUARTILE_W)))

    @property
    def minute_count(self) -> int:
        return len(self.minute_points) - 1

    def by_minute(self, values: Floats) -> Floats:
        """Each minute's mean of values that hold from point to point."""
        points = self.minute_points
        into_s = np.clip(60.0 * np.arange(len(points)) - self.t_s[points], 0, self.seconds[points])
        return np.diff(np.cumsum(np.append(0.0, values * self.seconds))[points] + values[points] * into_s) / 60

    def extreme_by_minute(self, values: Floats, pick: np.ufunc) -> Floats:
        """Each minute's highest or lowest value, with `pick` as np.maximum or np.minimum."""
        return pick.reduceat(values, self.minute_points[:-1])

    @cached_property
    def unrest_by_minute(self) -> list[Floats]:
        """The mean size of the changes between readings: small ones such as a screen's, and those of a drum."""
        size_w, readings = np.abs(self.change_w), 60 / self.period_s
        size_w *= (size_w > _UNREST_W[0]) & (size_w < _UNREST_W[1])
        return [
            np.bincount(self.minute, np.minimum(size_w, clip_w), self.minute_count) / readings
            for clip_w in _UNREST_CLIP_W
        ]


def window_means(by_minute: np.ndarray, bounds_s: Floats) -> Floats:
    """The means between consecutive times along the last axis. The trace's ends count as going on unchanged."""
    total = np.concatenate([[0.0], np.cumsum(by_minute)])
    at = np.clip(bounds_s / 60, 0, len(by_minute))
    whole = np.minimum(at.astype(np.int64), len(by_minute) - 1)
    sums = np.diff(total[whole] + (at - whole) * by_minute[whole])
    lengths = np.diff(at)
    return np.where(lengths > 1e-6, sums / np.maximum(lengths, 1e-6), by_minute[whole[..., 1:]])


def _thinned(readings: Transitions) -> Transitions:
    """One reading in each period, and both ends of each stretch."""
    kept = (np.diff(readings.t_ms // _FINEST_PERIOD_MS, prepend=0) > 0) | readings.starts | np.roll(readings.starts, -1)
    return Transitions(readings.t_ms[kept], readings.watts[kept], readings.starts[kept])


def _floor_w(hour: Indices, watts: Floats, usable: Flags) -> Floats:
    lowest_w = np.full(hour[-1] + 1, np.inf)
    # A single low reading is more likely the meter's fault than the home's floor.
    np.minimum.at(lowest_w, hour[usable], np.maximum(watts, np.roll(watts, -1))[usable])
    floor_w = minimum_filter1d(lowest_w, 2 * _FLOOR_HOURS + 1, mode="nearest")
    return np.where(np.isfinite(floor_w), floor_w, 0.0)[hour]
