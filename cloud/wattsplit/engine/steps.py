"""Power as a step function of time."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wattsplit.core.arrays import Floats, Times
from wattsplit.core.recording import Track
from wattsplit.core.span import MINUTE_MS
from wattsplit_shared.channel import longest_silence_ms
from wattsplit_shared.tables import MINUTES, SAMPLES

_MINUTES_IN_A_GROUP, _LEAST_GROUPS, _GROUPS_COMPARED = 30, 9, 50


@dataclass(frozen=True)
class Steps:
    """`watts[i]` holds from `t_ms[i]` until the next time. NaN is a gap, and so is all before the first time."""

    t_ms: Times
    watts: Floats

    @classmethod
    def from_rectangles(cls, start_ms: Times, end_ms: Times, watts: Floats) -> "Steps":
        """The sum of rectangles, which may overlap. It is 0 between and after them."""
        t_ms, where = np.unique(np.concatenate([start_ms, end_ms]), return_inverse=True)
        change_w = np.bincount(where, np.concatenate([watts, -watts]).astype(np.float64), len(t_ms))
        return cls(t_ms, np.maximum(np.cumsum(change_w).round(3), 0.0))

    def at(self, t_ms: Times, before: float = np.nan) -> Floats:
        return np.append(self.watts, before)[np.searchsorted(self.t_ms, t_ms, side="right") - 1]

    def joules_until(self, t_ms: Times) -> Floats:
        """Energy from the beginning until each time, with nothing counted for gaps."""
        if not len(self.t_ms):
            return np.zeros(np.shape(t_ms))
        return np.interp(t_ms, self.t_ms, self._joules)

    def joules(self, start_ms: Times, end_ms: Times) -> Floats:
        return self.joules_until(end_ms) - self.joules_until(start_ms)

    @cached_property
    def _joules(self) -> Floats:
        return np.concatenate([[0.0], np.cumsum(np.nan_to_num(self.watts[:-1]) * np.diff(self.t_ms) / 1000)])


def all_times(times: Iterable[Times]) -> Times:
    """The sorted union of sorted arrays."""
    t_ms = np.sort(np.concatenate(list(times)), kind="stable")
    return t_ms[np.append(True, t_ms[1:] != t_ms[:-1])[: len(t_ms)]]


def typical_period_ms(track: Track) -> int:
    """The spacing of the readings in most of the covered time."""
    minutes = track[MINUTES]
    fresh = np.flatnonzero(minutes["readings"])
    if not len(fresh):
        return track.channel.period_ms
    spacing_ms = np.add.reduceat(minutes["covered_ms"], fresh) / minutes["readings"][fresh]
    # A minute holds a whole number of readings, so only a group of minutes shows the true spacing.
    count = min(len(spacing_ms), max(len(spacing_ms) // _MINUTES_IN_A_GROUP, _LEAST_GROUPS))
    size, longer_groups = divmod(len(spacing_ms), count)
    bounds = np.arange(count + 1) * size + np.minimum(np.arange(count + 1), longer_groups)
    means_ms = np.add.reduceat(spacing_ms, bounds[:-1]) / np.diff(bounds)
    return round(float(np.median(means_ms[:: max(count // _GROUPS_COMPARED, 1)])))


def rebuild(track: Track, period_ms: int) -> Steps:
    """A channel's power: the kept readings where there are some, and what each minute's energy leaves for the rest."""
    minutes, samples = track[MINUTES], track[SAMPLES]
    if not len(minutes):
        return Steps(np.empty(0, np.int64), np.empty(0))
    from_ms = minutes["t_ms"] + minutes["offset_ms"]
    until_ms = np.minimum(from_ms + minutes["covered_ms"], minutes["t_ms"] + MINUTE_MS)
    # A first and a last row that no time reaches spare the checks at both ends.
    sample_ms = np.concatenate([[-(1 << 60)], samples["t_ms"], [1 << 60]])
    sample_w = np.concatenate([[0.0], samples["power_dw"] / 10, [0.0]])
    continues = np.concatenate([[False], samples["starts"][1:] == 0, [False, False]])[: len(sample_ms)]
    spacing_ms = np.diff(sample_ms, append=sample_ms[-1])
    continues &= spacing_ms <= longest_silence_ms(period_ms)
    held_until_ms = sample_ms + np.where(continues, spacing_ms, np.minimum(spacing_ms, period_ms))

    t_ms = all_times([from_ms, until_ms, sample_ms[1:-1], held_until_ms[1:-1][~continues[1:-1]]])
    seconds = np.diff(t_ms, append=t_ms[-1]) / 1000
    minute = np.searchsorted(from_ms, t_ms, side="right") - 1
    covered = (minute >= 0) & (t_ms < until_ms[minute])
    minute = np.maximum(minute, 0)
    sample = np.searchsorted(sample_ms, t_ms, side="right") - 1
    quiet = t_ms >= held_until_ms[sample]
    next_is_nearer = quiet & (sample_ms[sample + 1] < until_ms[minute]) & (held_until_ms[sample] <= from_ms[minute])
    watts = sample_w[sample + next_is_nearer]

    counted_s = seconds * covered
    missing_j = minutes["import_j"] - minutes["export_j"] - np.bincount(minute, watts * counted_s, len(minutes))
    shift_w = missing_j / np.maximum(np.bincount(minute, counted_s * quiet, len(minutes)), 1e-3)
    shifted_w = np.clip(watts + shift_w[minute], minutes["min_dw"][minute] / 10, minutes["max_dw"][minute] / 10)
    return Steps(t_ms, np.where(covered, np.where(quiet, shifted_w, watts), np.nan))
