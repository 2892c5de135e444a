"""Algorithm 2: cutting the readings around transitions into state transition sequences (STSs)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray

from wattsplit.core.arrays import Floats, Indices, Times
from wattsplit.engine.mains import Transitions
from wattsplit.engine.sts_ugsp.parameters import Parameters


@dataclass(frozen=True)
class Sequences:
    """STSs in time order. Each is `watts[first : last + 1]`."""

    watts: Floats
    first: Indices
    last: Indices
    t_ms: Times  # the operation time: that of the largest change in the STS's direction

    @classmethod
    def of(cls, shapes_w: Sequence[Floats], t_ms: Times) -> "Sequences":
        """From the readings of each STS."""
        lengths = np.array([len(shape) for shape in shapes_w], np.int64)
        ends = np.cumsum(lengths)
        return cls(np.concatenate([np.empty(0), *shapes_w]), ends - lengths, ends - 1, t_ms)

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, which: slice | NDArray[np.bool_] | Indices) -> "Sequences":
        return Sequences(self.watts, self.first[which], self.last[which], self.t_ms[which])

    def shapes_w(self) -> list[Floats]:
        """The readings of each STS."""
        return [self.watts[first : last + 1] for first, last in zip(self.first, self.last, strict=True)]

    @property
    def magnitude_w(self) -> Floats:
        """Eq. 8."""
        return np.abs(self.watts[self.last] - self.watts[self.first])


def extract_sequences(readings: Transitions, parameters: Parameters) -> tuple[Sequences, Sequences]:
    """The rising and the falling STSs."""
    watts = np.ascontiguousarray(readings.watts)
    changed = np.flatnonzero((np.abs(np.diff(watts, prepend=0.0)).round(1) >= parameters.t) & ~readings.starts)
    changed = changed[changed > 0]
    bounds = np.concatenate([[0], np.flatnonzero(readings.starts), [len(watts)]])
    stretch = np.searchsorted(bounds, changed, side="right") - 1
    opens = (np.diff(changed, prepend=0) > parameters.t1) | (np.diff(stretch, prepend=-1) > 0)
    closes = np.roll(opens, -1)
    first = np.maximum(changed[opens] - parameters.t0, bounds[stretch[opens]])
    first[1:] = np.maximum(first[1:], changed[closes][:-1])
    last = np.minimum(changed[closes] + parameters.t1, bounds[stretch[closes] + 1] - 1)

    first, last, operation = _segment(watts, first, last, float(parameters.t), float(parameters.gamma))
    sequences = Sequences(watts, first, last, readings.t_ms[operation])
    change_w = (watts[last] - watts[first]).round(1)
    return sequences[change_w >= parameters.t], sequences[change_w <= -parameters.t]


@numba.njit(cache=True, nogil=True)
def _segment(
    watts: Floats, firsts: Indices, lasts: Indices, threshold_w: float, gamma: float
) -> tuple[Indices, Indices, Indices]:
    """Cut each sequence at its turning points, and the parts again, until each holds one transition."""
    out = np.empty((3, 2 * len(watts)), np.int64)
    ends = np.empty(len(watts), np.int64)  # a stack of the ends of the parts still to look at
    turns = np.empty(len(watts), np.int64)
    count = 0
    for sequence in range(len(firsts)):
        first, ends[0], depth = firsts[sequence], lasts[sequence], 1
        while depth:
            last = ends[depth - 1]
            cuts = _turning_points(watts, first, last, threshold_w, gamma, turns)
            for cut in range(cuts):
                ends[depth + cut] = turns[cuts - 1 - cut]
            depth += cuts
            if not cuts:
                direction, operation = np.sign(watts[last] - watts[first]), first + 1
                for i in range(first + 2, last + 1):
                    if direction * (watts[i] - watts[i - 1]) > direction * (watts[operation] - watts[operation - 1]):
                        operation = i
                out[0, count], out[1, count], out[2, count] = first, last, operation
                count, first, depth = count + 1, last, depth - 1
    return out[0, :count], out[1, :count], out[2, :count]


@numba.njit(cache=True, nogil=True)
def _turning_points(watts: Floats, first: int, last: int, threshold_w: float, gamma: float, turns: Indices) -> int:
    """Write the places to cut, and return how many.

    The candidates are the extremes of the stretches above and below the mean. One is a cut when the lesser of the
    moves into it and out of it is at least T, and at least gamma times the greater, unless it is a starting spike:
    a peak of one reading, after which the power stays up.
    """
    mean_w = 0.0
    for i in range(first, last + 1):
        mean_w += watts[i]
    mean_w /= last + 1 - first
    extremes, turns[0] = 1, first
    for i in range(first + 1, last + 1):
        above = watts[i] > mean_w
        if above != (watts[i - 1] > mean_w):
            turns[extremes] = i
            extremes += 1
        elif watts[i] > watts[turns[extremes - 1]] if above else watts[i] < watts[turns[extremes - 1]]:
            turns[extremes - 1] = i

    cuts, before_w = 0, watts[first]
    for extreme in range(extremes):
        at = turns[extreme]
        if not first < at < last:
            continue
        after_w = watts[turns[extreme + 1]] if extreme + 2 < extremes else watts[last]
        into_w, out_w = watts[at] - before_w, after_w - watts[at]
        if into_w * out_w >= 0 or min(abs(into_w), abs(out_w)) < max(threshold_w, gamma * max(abs(into_w), abs(out_w))):
            continue
        is_held = max(watts[at - 1], watts[at + 1]) - watts[at] > gamma * out_w
        if into_w > 0 and into_w + out_w >= threshold_w and not is_held:
            continue  # a starting spike
        turns[cuts], before_w = at, watts[at]
        cuts += 1
    return cuts
