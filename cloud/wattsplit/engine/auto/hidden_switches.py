"""How likely the mains makes it that a fridge switched in each minute, in plain sight or hidden by other loads."""

from dataclasses import dataclass

import numpy as np

from wattsplit.core.arrays import Floats
from wattsplit.engine.auto.candidates import Edges, find_edges
from wattsplit.engine.auto.rhythm import SPREAD_PER_MEDIAN_DEVIATION
from wattsplit.engine.auto.trace import Trace, window_means

UNSEEN = 0.001  # the chance that a switch leaves no mark on a quiet minute
_MOST_HIDDEN = 0.5  # and on the busiest
# In units of the fridge's size: a change that could be its switch, one that could swallow it, and the most that its
# own edge may be off.
_RIVAL_CHANGE, _MASKING_CHANGE, _FARTHEST_SIZE = 0.4, 2.0, 0.6
_SIZE_SPREAD = 0.08  # at least: on a meter of VA, a step's size depends on what else is on
_LEAST_SPREAD_W = 3.0
_AROUND_MINUTES = 14
_LEAST_RIVALS_PER_MINUTE = 0.01
_RIVALS_RANGE = 2.5  # other loads' edges are spread over so many times the fridge's size
_STEP_WEIGHT = 2.0  # in log odds, for a mean level that moves by the fridge's size


@dataclass(frozen=True)
class Cover:
    """For each minute, how well the mains could hide a switch."""

    changes: np.ndarray  # how many it has of about the fridge's size or more
    log_hidden: Floats  # the log probability that a switch would not show as an edge
    step: Floats  # how the mean level moved across it, in units of the fridge's size

    @classmethod
    def of(cls, trace: Trace, background: Trace, size_w: float) -> "Cover":
        changes = np.bincount(trace.minute, np.abs(background.change_w) > _RIVAL_CHANGE * size_w)
        large = np.bincount(trace.minute, np.abs(trace.change_w - background.change_w) > _MASKING_CHANGE * size_w)
        masked = np.minimum((large + changes / 2) * trace.period_s / 60, _MOST_HIDDEN)
        hidden = masked + UNSEEN + trace.by_minute(trace.gap.astype(np.float64))
        level_w = np.pad(background.by_minute(background.watts), 2, mode="edge")
        two_before_w, two_after_w = (level_w[:-4] + level_w[1:-3]) / 2, (level_w[3:-1] + level_w[4:]) / 2
        return cls(changes, np.log(hidden), (two_after_w - two_before_w) / size_w)


def switch_scores(
    trace: Trace, cover: Cover, sign: int, sizes_w: Floats, favour_at: np.ndarray
) -> tuple[Floats, Edges]:
    """For each minute, the log odds of the mains if the fridge switched in it, and the edge. A hidden one has 0 W."""
    size_w = float(np.median(sizes_w))
    spread_w = SPREAD_PER_MEDIAN_DEVIATION * float(np.median(np.abs(sizes_w - size_w)))
    # A step of half the fridge's size speaks neither for a hidden switch nor against one.
    score = cover.log_hidden + _STEP_WEIGHT * np.clip(sign * cover.step - 0.5, -1, 0.5) * (cover.changes > 0)

    edges = find_edges(trace, sign)
    edges = edges[np.abs(edges.size_w - size_w) < _FARTHEST_SIZE * size_w]
    around_s = trace.t_s[edges.before][:, None] + np.array([-30, 30]) * _AROUND_MINUTES
    # The edge itself is among the changes around it, and half of the others go the other way.
    others = np.maximum(window_means(cover.changes, around_s)[:, 0] - 1 / _AROUND_MINUTES, 0) / 2
    rivals_per_w = (others + _LEAST_RIVALS_PER_MINUTE) / (_RIVALS_RANGE * size_w)
    unrest_w = window_means(trace.unrest_by_minute[0], around_s)[:, 0]
    noise_w = np.hypot(max(spread_w, _SIZE_SPREAD * size_w, _LEAST_SPREAD_W), unrest_w)
    fit_per_w = _students_t4((edges.size_w - size_w) / noise_w) / noise_w
    odds = np.log(fit_per_w / rivals_per_w) + favour_at[edges.before + 1 if sign > 0 else edges.after]

    minute, order = trace.minute[edges.before + 1], np.argsort(odds)  # the best edge of each minute is written last
    order = order[odds[order] > score[minute[order]]]
    edges, minute, point = edges[order], minute[order], np.maximum(trace.minute_points[:-1], 1)
    best = Edges(point - 1, point, np.zeros(len(point)))
    score[minute], best.size_w[minute] = odds[order], edges.size_w
    best.before[minute], best.after[minute] = edges.before, edges.after
    return score, best


def _students_t4(x: Floats) -> Floats:
    """The density of Student's t with four degrees of freedom. Its tails forgive an edge that another load moved."""
    return 3 / 8 * (1 + x**2 / 4) ** -2.5
