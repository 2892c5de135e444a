"""The slow trace in watts, and the array steps that the rules share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wattsplit.core.arrays import Floats, Times
from wattsplit.core.recording import Rows
from wattsplit.core.span import MINUTE_MS, Span

Mask = NDArray[np.bool_]

REST_MINUTES = 5
METER_NOISE_W = 10
LEAST_BASE_LOAD_W = 15
LEVEL = 0.03  # the share by which a steady load moves in a minute
_LEAST_SHARE_LEVEL = 0.15
NIL_W = 3  # below this is no home's power, but an open clamp's noise, or the -1 of a reading that failed


@dataclass(frozen=True)
class Minutes:
    rows: Rows

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def t_ms(self) -> Times:
        return np.ascontiguousarray(self.rows["t_ms"])

    @cached_property
    def mean_w(self) -> Floats:
        return (self.rows["import_j"] - self.rows["export_j"]) * 1000 / np.maximum(self.rows["covered_ms"], 1)

    @cached_property
    def low_w(self) -> Floats:
        return self.rows["min_dw"] / 10

    @cached_property
    def high_w(self) -> Floats:
        return self.rows["max_dw"] / 10

    @cached_property
    def peak_w(self) -> Floats:
        """The size of the largest reading, whichever its sign."""
        return np.maximum(self.high_w, -self.low_w)

    @cached_property
    def touches_zero(self) -> Mask:
        """Whether the lowest or the highest reading is nil."""
        return np.minimum(np.abs(self.low_w), np.abs(self.high_w)) < NIL_W

    @cached_property
    def period_ms(self) -> float:
        """The mean spacing of the readings."""
        return float(self.rows["covered_ms"].sum() / max(self.rows["readings"].sum(), 1))

    def between(self, span: Span) -> "Minutes":
        first, end = np.searchsorted(self.t_ms, span)
        return Minutes(self.rows[first:end])

    def span_of(self, first: int, end: int) -> Span:
        """The time of the rows from `first` up to `end`."""
        return Span(int(self.t_ms[first]), int(self.t_ms[end - 1]) + MINUTE_MS)

    def firsts_of_each(self, length_ms: int) -> Times:
        """The row with which each hour, say, begins: the groups for numpy's `reduceat`."""
        return np.flatnonzero(np.diff(self.t_ms // length_ms, prepend=-1))


def at_rest(mean_w: Floats) -> Mask:
    """The minutes whose level is that of a few minutes before. Loads rest between switches, and the sun never does."""
    earlier_w = np.append(np.full(REST_MINUTES, np.inf), mean_w)[: len(mean_w)]
    return np.abs(mean_w - earlier_w) < METER_NOISE_W


def is_never_level(size_w: Floats, period_ms: float) -> bool:
    """As a wind turbine's power is. Even a restless home's is often level for three minutes."""
    is_level, in_use = np.abs(np.diff(size_w)) < LEVEL * size_w[1:] + NIL_W, size_w[2:] >= LEAST_BASE_LOAD_W
    is_seldom = np.count_nonzero(is_level[1:] & is_level[:-1] & in_use) < _LEAST_SHARE_LEVEL * np.count_nonzero(in_use)
    return bool(is_seldom and period_ms < REST_MINUTES * MINUTE_MS)


def runs_of_equal(values: NDArray[np.generic]) -> tuple[Times, Times]:
    """The first index of each run of one value, and the index after its last."""
    edges = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1], [len(values) > 0]]))
    return edges[:-1], edges[1:]


def inside(t_ms: Times, start_ms: Times, end_ms: Times) -> Mask:
    """Whether each time lies in any of the stretches, which may overlap."""
    return np.searchsorted(np.sort(start_ms), t_ms, side="right") > np.searchsorted(np.sort(end_ms), t_ms, side="right")


def minute_of(t_ms: Times) -> Times:
    return t_ms // MINUTE_MS * MINUTE_MS


def percentile(values: Floats, percent: float) -> float:
    """The nearest value. numpy's own costs ten times as much on a day's minutes."""
    rank = round(percent / 100 * (len(values) - 1))
    return float(np.partition(values, rank)[rank])
