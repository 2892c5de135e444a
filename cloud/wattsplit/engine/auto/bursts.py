"""Bursts: one load going on and off once. A run of a thermostat or a programme has many."""

from dataclasses import dataclass, fields
from functools import cached_property

import numba
import numpy as np

from wattsplit.core.arrays import Floats, Indices
from wattsplit.engine.auto.candidates import Candidates, Edges
from wattsplit.engine.auto.network import Matrix
from wattsplit.engine.auto.trace import Trace

_SHARED_RATIO = 1.45  # beyond this, the larger edge also holds another load's switch
_SETTLE_S = 75.0  # by then a compressor or a magnetron has reached its steady power
FIRST, RISEN, SETTLED, FALLING, LAST = 0, 2, 3, 4, 6  # columns of a shape


@dataclass(frozen=True)
class Bursts:
    """`shape_w` is the power at each of `shape_points`, indices into the trace, with straight lines between."""

    shape_points: Indices  # three through the rise, one where the power has settled, and three through the fall
    shape_w: Floats
    start_s: Floats
    end_s: Floats
    rise_w: Floats
    fall_w: Floats
    watts: Floats  # the steady power
    probability: Floats  # that the two edges belong together
    features: Matrix

    def __len__(self) -> int:
        return len(self.watts)

    def __getitem__(self, which: np.ndarray) -> "Bursts":
        return Bursts(*(getattr(self, field.name)[which] for field in fields(self)))

    @classmethod
    def join(cls, parts: list["Bursts"]) -> "Bursts":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @classmethod
    def from_pairs(cls, trace: Trace, pairs: Candidates, probability: Floats) -> "Bursts":
        rises, falls, watts = pairs.rises, pairs.falls, trace.watts
        smaller_w = np.minimum(rises.size_w, falls.size_w)
        rise_w, fall_w = (np.where(e.size_w > _SHARED_RATIO * smaller_w, smaller_w, e.size_w) for e in (rises, falls))
        rising = np.minimum(rises.before[:, None] + np.arange(1, 4), rises.after[:, None])
        falling = np.minimum(falls.before[:, None] + np.arange(3), falls.after[:, None] - 1)
        rising[:, -1], falling[:, -1] = rises.after, falls.after - 1
        settled = np.minimum(np.searchsorted(trace.t_s, trace.t_s[rises.after] + _SETTLE_S), falls.before)
        rising_w = (watts[rising] - watts[rises.before, None]) * (rise_w / rises.size_w)[:, None]
        falling_w = (watts[falling] - watts[falls.after, None]) * (fall_w / falls.size_w)[:, None]
        settled_w = np.clip(
            rise_w + watts[settled] - watts[rises.after], np.minimum(rise_w, fall_w), np.maximum(rise_w, fall_w)
        )
        steady_w = np.where(settled < falls.before, (settled_w + fall_w) / 2, (rise_w + fall_w) / 2)
        # A reading that is the mean of its period shows, by its height, how far into it the switch came.
        seconds = trace.seconds
        late_s = (np.clip(1 - rising_w / rise_w[:, None], 0, 1) * seconds[rising]).sum(axis=1)
        partial = np.diff(falling, prepend=falling[:, :1]) > 0
        extra_s = (np.clip(falling_w / fall_w[:, None], 0, 1) * seconds[falling] * partial).sum(axis=1)
        return cls(
            np.column_stack([rising, settled, falling]),
            np.column_stack([rising_w, settled_w, falling_w]),
            trace.t_s[rises.before + 1] + late_s,
            trace.t_s[falls.before + 1] + extra_s,
            rise_w,
            fall_w,
            steady_w,
            probability,
            pairs.features.values,
        )

    @classmethod
    def from_shape(
        cls,
        trace: Trace,
        rises: Edges,
        falls: Edges,
        shape_w: tuple[float, float, float],
        probability: Floats,
        width: int,
    ) -> "Bursts":
        """Bursts of a known appliance, from its power at first, once settled and at the end. They have no features."""
        count, (rise_w, settled_w, fall_w) = len(probability), shape_w
        first, last = rises.before + 1, falls.after - 1
        # In a transition of several readings, the switch is at the largest change.
        first += (rises.after > first) & (2 * trace.change_w[first] < rises.size_w)
        last -= (falls.before < last) & (-2 * trace.change_w[falls.after] < falls.size_w)
        settled = np.minimum(np.searchsorted(trace.t_s, trace.t_s[first] + _SETTLE_S), last)
        return cls(
            np.repeat(np.column_stack([first, settled, last]), (3, 1, 3), axis=1),
            np.tile(np.repeat(shape_w, (3, 1, 3)), (count, 1)),
            trace.t_s[first],
            trace.t_s[last + 1],
            np.full(count, rise_w),
            np.full(count, fall_w),
            np.full(count, (settled_w + fall_w) / 2),
            probability,
            np.zeros((count, width), np.float32),
        )

    @cached_property
    def duration_s(self) -> Floats:
        return np.maximum(self.end_s - self.start_s, 1.0)

    @cached_property
    def joules(self) -> Floats:
        return self.watts * self.duration_s

    def minutes(self, trace: Trace) -> tuple[Indices, Indices]:
        """The first and the last minute of each."""
        first, last = (
            np.minimum(at_s // 60, trace.minute_count - 1).astype(np.int64) for at_s in (self.start_s, self.end_s)
        )
        return first, np.maximum(first, last)

    def power_w(self, trace: Trace) -> Floats:
        """Their sum at every point of the trace."""
        return _draw(trace.t_s, self.shape_points, self.shape_w)


@numba.njit(cache=True, nogil=True)
def _draw(t_s: Floats, points: Indices, shape_w: Floats) -> Floats:
    watts = np.zeros(len(t_s))
    for burst in range(len(points)):
        watts[points[burst, 0]] += shape_w[burst, 0]
        for knot in range(1, points.shape[1]):
            first, last = points[burst, knot - 1], points[burst, knot]
            for point in range(first + 1, last + 1):
                along = (t_s[point] - t_s[first]) / (t_s[last] - t_s[first])
                watts[point] += shape_w[burst, knot - 1] * (1 - along) + shape_w[burst, knot] * along
    return watts
