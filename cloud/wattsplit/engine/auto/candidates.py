"""Every rise and fall that may be a switch, and every pair of them that may be one load going on and off."""

from dataclasses import dataclass

import numba
import numpy as np

from wattsplit.core.arrays import Floats, Indices
from wattsplit.engine.auto.network import Features, ramps, squash
from wattsplit.engine.auto.trace import Trace, window_means

MIN_SWITCH_W = 28.0
LONGEST_BURST_S = 20 * 3600.0
SIZE_KNOTS_W = (25, 45, 80, 140, 250, 450, 700, 1000, 1300, 1650, 2000, 2400, 2800, 3300, 4500, 6500, 12_000)
DURATION_KNOTS_S = (1, 8, 25, 60, 130, 260, 480, 900, 1800, 3600, 9000, 40_000)
_MIN_PART = 0.04  # a change under this share of a switch is not its first or last
_LEAST_RAMP_W_PER_S, _LONGEST_RAMP_S = 12.0, 120.0
_LONGEST_GAP_S = 600.0
_LOOSE_CANDIDATES, _CLOSE_CANDIDATES, _CLOSE_RATIO = 5, 3, 1.08
_MOST_FALLS_SCANNED = 1500
_STEP_READINGS = 3  # a switch shows in this many at most. One that takes more is a ramp
# The mains must hold this share of a load throughout: of its fall, and of the least that its fall could be.
_HELD_SHARE, _HOPELESS_SHARE = 0.6, 0.7
_MEAN_OVER_READINGS, _MEAN_OVER_S = 4, 40
_UNREST_WINDOWS_S = np.array([-420, -60, 120, 480])  # before, around and after an edge
_LARGEST_DRIFT_W = 25.0  # between two readings


@dataclass(frozen=True)
class Edges:
    """From the level at point `before` to that at `after`. They overlap: a transition can be read in several ways."""

    before: Indices
    after: Indices
    size_w: Floats  # positive for falls too

    def __getitem__(self, which: np.ndarray) -> "Edges":
        return Edges(self.before[which], self.after[which], self.size_w[which])


@dataclass(frozen=True)
class Candidates:
    rises: Edges
    falls: Edges
    features: Features

    def __getitem__(self, which: np.ndarray) -> "Candidates":
        return Candidates(self.rises[which], self.falls[which], self.features[which])


def find_edges(trace: Trace, sign: int) -> Edges:
    change_w, watts = sign * trace.change_w, sign * trace.watts
    before = np.flatnonzero(change_w[1:] >= trace.least_change_w)
    found = []
    for length in range(1, _STEP_READINGS + 1):
        before = before[before + length < len(watts)]
        after = before + length
        size_w, last_w = watts[after] - watts[before], change_w[after]
        # A rise may overshoot and come back, as a motor's does. A fall may not.
        least_w = np.maximum(_MIN_PART * size_w, trace.least_change_w)
        whole = ((np.abs(last_w) if sign > 0 else last_w) >= least_w) & (change_w[before + 1] >= least_w)
        keep = whole & (size_w >= MIN_SWITCH_W)
        found.append((before[keep], after[keep], size_w[keep]))
        before = before[trace.sharp[after] & (size_w > 0)]
    # A soft start, as a charger's is, takes more readings than that.
    turns = np.flatnonzero(np.diff(change_w >= _LEAST_RAMP_W_PER_S * trace.period_s, prepend=False, append=False))
    before, after = turns[::2] - 1, turns[1::2] - 1
    ramp = (
        (after - before > _STEP_READINGS)
        & (trace.t_s[after] - trace.t_s[before] <= _LONGEST_RAMP_S)
        & ~trace.daylight[after]
    )
    found.append((before[ramp], after[ramp], (watts[after] - watts[before])[ramp]))
    edges = Edges(*map(np.concatenate, zip(*found, strict=True)))
    return edges[np.argsort(edges.before, kind="stable")]


def find_candidates(trace: Trace, widest_ratio: float) -> Candidates:
    rises, falls = find_edges(trace, 1), find_edges(trace, -1)
    # Nothing can be on while the mains is too low to hold it, or through a long gap.
    room_w = np.where(trace.daylight, np.inf, trace.watts - trace.floor_w)
    room_w[trace.gap & (trace.seconds > _LONGEST_GAP_S)] = -np.inf
    found = np.empty((len(rises.before) * (_LOOSE_CANDIDATES + _CLOSE_CANDIDATES), 4))
    first_fall = np.searchsorted(falls.before, rises.after)
    count = _scan(
        trace.t_s,
        trace.watts,
        room_w,
        rises.after,
        rises.size_w,
        first_fall,
        falls.before,
        falls.size_w,
        widest_ratio,
        found,
    )
    rise, fall, skipped = found[:count, :3].astype(np.int64).T
    features = Features.of(
        count,
        rise=_edge_features(trace, rises, 1)[rise],
        fall=_edge_features(trace, falls, -1)[fall],
        between=_between_features(trace, rises[rise], falls[fall], found[:count, 3]),
        like_falls_passed=np.log1p(skipped),
        widest_ratio=np.log(widest_ratio),
    )
    return Candidates(rises[rise], falls[fall], features)


@numba.njit(cache=True, nogil=True)
def _scan(
    t_s: Floats,
    watts: Floats,
    room_w: Floats,
    rise_after: Indices,
    rise_w: Floats,
    first_fall: Indices,
    fall_before: Indices,
    fall_w: Floats,
    widest_ratio: float,
    out: Floats,
) -> int:
    """Write (rise, fall, like falls passed over, lowest level between) for the first few like falls after each rise."""
    count = 0
    for rise in range(len(rise_w)):
        point, lowest_w, least_room_w = rise_after[rise], np.inf, np.inf
        loose = close = passed = 0
        for fall in range(first_fall[rise], min(first_fall[rise] + _MOST_FALLS_SCANNED, len(fall_w))):
            while point <= fall_before[fall]:
                lowest_w, least_room_w = min(lowest_w, watts[point]), min(least_room_w, room_w[point])
                point += 1
            if least_room_w < _HOPELESS_SHARE * rise_w[rise] / widest_ratio or close == _CLOSE_CANDIDATES:
                break
            if t_s[fall_before[fall]] - t_s[rise_after[rise]] > LONGEST_BURST_S:
                break
            smaller_w, larger_w = min(rise_w[rise], fall_w[fall]), max(rise_w[rise], fall_w[fall])
            if larger_w > widest_ratio * smaller_w or least_room_w < _HELD_SHARE * smaller_w:
                continue
            passed += 1
            if loose < _LOOSE_CANDIDATES:
                loose += 1
            elif larger_w < _CLOSE_RATIO * smaller_w:
                close += 1
            else:
                continue
            out[count, 0], out[count, 1], out[count, 2], out[count, 3] = rise, fall, passed - 1, lowest_w
            count += 1
    return count


def _edge_features(trace: Trace, edges: Edges, sign: int) -> Features:
    before, after, size_w = edges.before, edges.after, edges.size_w
    change_w = np.pad(sign * trace.change_w, (0, 4))
    ramp = after - before > _STEP_READINGS  # it is described as three equal changes
    inside = [np.where(ramp, size_w / 3, change_w[before + step] * (before + step <= after)) for step in (1, 2, 3)]
    outside = [change_w[point] for point in (before - 1, before, after + 1, after + 2, after + 3)]
    # Means over some readings see through a drum's tumbling or a meter's noise.
    span_s = max(_MEAN_OVER_READINGS * trace.period_s, _MEAN_OVER_S)
    held_j = trace.joules
    mean_before_w = (held_j[before + 1] - np.interp(trace.t_s[before + 1] - span_s, trace.t_s, held_j)) / span_s
    mean_after_w = (np.interp(trace.t_s[after] + span_s, trace.t_s, held_j) - held_j[after]) / span_s
    settling = [sign * (mean_before_w - trace.watts[before]), sign * (mean_after_w - trace.watts[after])]
    unrest_w = window_means(trace.unrest_by_minute[1], trace.t_s[before][:, None] + _UNREST_WINDOWS_S)
    tenth_w = 0.1 * size_w[:, None]
    return Features.of(
        len(size_w),
        size=np.log(size_w),
        readings=np.minimum(after - before, _STEP_READINGS),
        changes_inside=squash(np.transpose(inside), tenth_w),
        changes_outside=squash(np.transpose(outside), tenth_w),
        settling=squash(np.transpose(settling), tenth_w),
        unrest=squash(unrest_w, 0.3 * tenth_w),
    )


def _between_features(trace: Trace, rises: Edges, falls: Edges, lowest_w: Floats) -> Features:
    size_w = np.minimum(rises.size_w, falls.size_w)
    duration_s = trace.t_s[falls.after] - trace.t_s[rises.before + 1]
    before_w, after_w, floor_w = trace.watts[rises.before], trace.watts[falls.after], trace.floor_w[rises.before]
    margins_w = [lowest_w - size_w - level_w for level_w in (before_w, after_w, floor_w)]
    moved_w = np.cumsum(np.abs(trace.change_w))
    # What the level did between switches: a load that decays explains a fall smaller than its rise.
    drifted_w = trace.watts - np.cumsum(trace.change_w * (np.abs(trace.change_w) > _LARGEST_DRIFT_W))
    drift_w = drifted_w[falls.before] - drifted_w[rises.after]
    mismatch_w = falls.size_w - rises.size_w
    mismatches_w = [mismatch_w, np.abs(mismatch_w), np.abs(mismatch_w - drift_w), drift_w]
    return Features.of(
        len(size_w),
        size=ramps(size_w, SIZE_KNOTS_W[::3]),
        duration=ramps(duration_s, DURATION_KNOTS_S[::2]),
        readings=np.log(duration_s / trace.period_s),
        period=np.log(trace.period_s),
        mismatch=squash(np.transpose(mismatches_w), 0.02 * size_w[:, None]),
        mismatch_w=squash(np.abs(mismatch_w), 3),
        margins=squash(np.transpose([*margins_w, after_w - before_w]), 0.1 * size_w[:, None]),
        other_changes=squash(moved_w[falls.before] - moved_w[rises.after], size_w),
        daylight=trace.daylight[rises.before],
    )
