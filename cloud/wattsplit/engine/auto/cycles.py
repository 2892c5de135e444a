"""A second decoding for fridges, which keep a rhythm while busier loads hide their switches.

Each fridge is a semi-Markov chain over minutes: on and off for about its usual times, switching where the mains shows
an edge of its size or could have hidden one. Two fridges of one size are two chains.
"""

from dataclasses import dataclass

import numba
import numpy as np

from wattsplit.core.arrays import Flags, Floats, Indices
from wattsplit.engine.auto.bursts import FALLING, FIRST, LAST, RISEN, SETTLED, Bursts
from wattsplit.engine.auto.candidates import Edges, find_edges
from wattsplit.engine.auto.graph import LikeGraph, size_coordinate
from wattsplit.engine.auto.trace import Trace, window_means

_MOST_FRIDGES = 3
_LONGEST_MINUTES = 200
_LEAST_CYCLES, _LEAST_CYCLES_PER_DAY = 6, 3.0
_COMPRESSOR_W = (30, 330)
_LEAST_DUTY = 0.1
_HOPELESS, _QUIET_STRIDE = -4.0, 4  # of minutes that score no better, only every so many are tried as a switch
_UNSEEN = 0.001  # the chance that a switch leaves no mark on a quiet minute
_OUT_OF_RHYTHM = -9.0  # the log odds of a pause of any length
_MISSED_CYCLE = -12.0  # and of each cycle that such a pause leaves out
_SIZE_SPREAD = 0.08  # at least: on a meter of VA, a step's size depends on what else is on
_FOR_RECOGNISED, _AGAINST_TAKEN = 3.0, -2.0  # log odds for an edge of a fridge's burst, and of another load's
_EAGERNESS = 1.5  # the best path alone undercounts a hidden switch, which could lie in any of several minutes
_UNUSUAL_SHARE, _UNUSUAL_SPREAD = 0.15, 0.65


@dataclass(frozen=True)
class Chain:
    bursts: Bursts  # every cycle, seen or inferred
    examples: Flags  # the paired bursts that its size and rhythm were learned from
    replaces: Flags  # the paired bursts that it accounts for


def find_chains(trace: Trace, bursts: Bursts, fridge_probability: Floats, trusted: Flags) -> list[Chain]:
    """`trusted` marks the bursts that are surely another load's."""
    free = (bursts.watts > _COMPRESSOR_W[0]) & (bursts.watts < _COMPRESSOR_W[1]) & (bursts.duration_s > 150)
    size, length = size_coordinate(bursts.watts), np.log(bursts.duration_s)
    alike = LikeGraph(size / 0.035, length / 0.2)
    chains: list[Chain] = []
    background = trace.without(bursts[trusted & (bursts.watts > _COMPRESSOR_W[1])].power_w(trace))
    for _ in range(_MOST_FRIDGES + 2):
        votes = fridge_probability * free
        if len(chains) == _MOST_FRIDGES or votes.sum() < _LEAST_CYCLES:
            break
        seed = np.argmax(alike.spread(votes) * np.sqrt(bursts.joules) * free)
        members = (votes > 0.4) & (np.abs(size - size[seed]) < 0.08) & (np.abs(length - length[seed]) < 0.5)
        free &= ~members
        if members.sum() >= max(_LEAST_CYCLES, 0.2 * _LEAST_CYCLES_PER_DAY * trace.days):
            # Sparing at first, so that it does not take another fridge's cycles.
            favour = np.where(trusted, _AGAINST_TAKEN, _FOR_RECOGNISED * votes)
            chain = _decode(trace, background, bursts, members, favour, -_EAGERNESS)
            if _is_fridge(chain, votes, trace.days):
                chains.append(chain)
                background = background.without(chain.bursts.power_w(trace))
                free = (free | members) & ~chain.replaces
    # With the others' cycles out of the way, each chain may take fainter signs of its own.
    for index in range(len(chains)):
        others = np.any([trusted, *(chain.replaces for chain in chains if chain is not chains[index])], axis=0)
        background = background.without(-chains[index].bursts.power_w(trace))
        favour = np.where(others, _AGAINST_TAKEN, _FOR_RECOGNISED * fridge_probability)
        chains[index] = _decode(trace, background, bursts, chains[index].examples, favour, _EAGERNESS)
        background = background.without(chains[index].bursts.power_w(trace))
    return chains


def _is_fridge(chain: Chain, votes: Floats, days: float) -> bool:
    seen, cycles = chain.bursts.probability, chain.bursts
    if seen.sum() < max(_LEAST_CYCLES, _LEAST_CYCLES_PER_DAY * days) or votes[chain.replaces].sum() < 0.3 * len(seen):
        return False
    return bool(np.median(cycles.duration_s) > _LEAST_DUTY * np.median(np.diff(cycles.start_s)))


def _decode(trace: Trace, background: Trace, bursts: Bursts, members: Flags, favour: Floats, eagerness: float) -> Chain:
    own = bursts[members]
    rise_w, settled_w, fall_w = (float(np.median(w)) for w in (own.rise_w, own.shape_w[:, SETTLED], own.fall_w))
    cover = _Cover.of(trace, background, fall_w)
    favour_at = [
        np.bincount(bursts.shape_points[:, knot] + (knot == LAST), favour, len(trace.t_s)) for knot in (FIRST, LAST)
    ]
    rise_score, rises = _switch_scores(background, cover, 1, own.rise_w, favour_at[0])
    fall_score, falls = _switch_scores(background, cover, -1, own.fall_w, favour_at[1])
    room_w = background.by_minute(np.where(trace.daylight | trace.gap, 10 * fall_w, background.watts - trace.floor_w))
    on_cost = np.cumsum(np.append(0.0, 1.5 * np.clip(1 - room_w / (0.55 * fall_w), 0, 1)))

    on_s, off_s = own.duration_s, _pauses_s(own)
    for _ in range(2):  # the second time with the lengths that the first found
        idle = _MISSED_CYCLE * 60 / float(np.median(on_s) + np.median(off_s))
        scores = rise_score + eagerness, fall_score + eagerness
        start, end = _best_path(*scores, on_cost, _log_lengths(on_s), _log_lengths(off_s), idle).T
        rose, fell = rises.size_w[start] > 0, falls.size_w[end] > 0
        on_s, off_s = 60.0 * (end - start)[rose & fell], 60.0 * (start[1:] - end[:-1])[rose[1:] & fell[:-1]]
        if min(len(on_s), len(off_s)) < _LEAST_CYCLES:
            break

    # A fridge that has stopped must not be kept going by its rhythm alone.
    real = rose | fell | (np.minimum(rise_score[start], fall_score[end]) > np.log(10 * _UNSEEN))
    real &= (falls.before[end] >= rises.after[start]) & ~trace.gap[rises.after[start]]
    rises, falls, seen = rises[start[real]], falls[end[real]], (0.5 * rose + 0.5 * fell)[real]
    used = np.zeros(len(trace.t_s), np.bool_)
    for edges in (rises[rises.size_w > 0], falls[falls.size_w > 0]):
        used[edges.before + 1] = used[edges.after] = True
    shares_edge = used[bursts.shape_points[:, [FIRST, RISEN, FALLING, LAST]] + np.array([0, 0, 1, 1])].any(axis=1)
    found = Bursts.from_shape(trace, rises, falls, (rise_w, settled_w, fall_w), seen, bursts.features.shape[1])
    return Chain(found, members, shares_edge & (bursts.watts < 1.7 * settled_w))


@dataclass(frozen=True)
class _Cover:
    """For each minute, how well the mains could hide a switch."""

    changes: np.ndarray  # how many it has of about the fridge's size or more
    log_hidden: Floats  # the log probability that a switch would not show as an edge
    step: Floats  # how the mean level moved across it, in units of the fridge's size

    @classmethod
    def of(cls, trace: Trace, background: Trace, size_w: float) -> "_Cover":
        changes = np.bincount(trace.minute, np.abs(background.change_w) > 0.4 * size_w)
        masking = np.bincount(trace.minute, np.abs(trace.change_w - background.change_w) > 2 * size_w) + 0.5 * changes
        hidden = (
            np.minimum(masking * trace.period_s / 60, 0.5) + _UNSEEN + trace.by_minute(trace.gap.astype(np.float64))
        )
        level_w = np.pad(background.by_minute(background.watts), 2, mode="edge")
        return cls(changes, np.log(hidden), (level_w[3:-1] + level_w[4:] - level_w[:-4] - level_w[1:-3]) / (2 * size_w))


def _switch_scores(
    trace: Trace, cover: _Cover, sign: int, sizes_w: Floats, favour_at: np.ndarray
) -> tuple[Floats, Edges]:
    """For each minute, the log odds of the mains if the fridge switched in it, and the edge. A hidden one has 0 W."""
    size_w = float(np.median(sizes_w))
    spread_w = max(1.5 * float(np.median(np.abs(sizes_w - size_w))), _SIZE_SPREAD * size_w, 3.0)
    score = cover.log_hidden + 2 * np.clip(sign * cover.step - 0.5, -1, 0.5) * (cover.changes > 0)

    edges = find_edges(trace, sign)
    edges = edges[np.abs(edges.size_w - size_w) < 0.6 * size_w]
    minute, around_s = trace.minute[edges.before + 1], trace.t_s[edges.before][:, None] + np.array([-420, 420])
    others_per_minute = np.maximum(window_means(cover.changes, around_s)[:, 0] - 1 / 14, 0) / 2 + 0.01
    noise_w = np.hypot(spread_w, window_means(trace.unrest_by_minute[0], around_s)[:, 0])
    fit = (1 + ((edges.size_w - size_w) / noise_w) ** 2 / 4) ** -2.5 * 0.375 / noise_w  # Student's t
    odds = np.log(fit * 2.5 * size_w / others_per_minute) + favour_at[edges.before + 1 if sign > 0 else edges.after]
    order = np.argsort(odds)  # so that the best edge of each minute is written last
    order = order[odds[order] > score[minute[order]]]
    edges, minute, point = edges[order], minute[order], np.maximum(trace.minute_points[:-1], 1)
    best = Edges(point - 1, point, np.zeros(len(point)))
    score[minute], best.size_w[minute] = odds[order], edges.size_w
    best.before[minute], best.after[minute] = edges.before, edges.after
    return score, best


def _pauses_s(own: Bursts) -> Floats:
    """The pauses near the commonest one. Others span a missed cycle, or end at another fridge's."""
    pauses_s = np.concatenate([own.start_s[ahead:] - own.end_s[:-ahead] for ahead in (1, 2)])
    log_s = np.log(np.clip(pauses_s[pauses_s > 180], 0, 60 * _LONGEST_MINUTES))
    if not len(log_s):
        return own.duration_s
    commonest = log_s[np.argmax(LikeGraph(log_s / 0.15, 0 * log_s).spread(np.exp(-0.7 * log_s)))]
    return np.exp(log_s[np.abs(log_s - commonest) < 0.45])


def _log_lengths(lengths_s: Floats) -> Floats:
    """The log probability of each length in minutes: mostly the usual one, now and then far from it."""
    logs = np.log(np.maximum(lengths_s, 60) / 60)
    middle, minutes = np.median(logs), np.arange(1, _LONGEST_MINUTES + 1)
    spread = float(np.clip(1.5 * np.median(np.abs(logs - middle)), 0.1, 0.4))
    density = sum(
        share * np.exp(-0.5 * ((np.log(minutes) - middle) / width) ** 2) / (2.5 * width * minutes)
        for share, width in ((1 - _UNUSUAL_SHARE, spread), (_UNUSUAL_SHARE, _UNUSUAL_SPREAD))
    )
    return np.log(np.concatenate([[1e-30], density + 1e-30]))


@numba.njit(cache=True, nogil=True)
def _best_path(
    rise_score: Floats, fall_score: Floats, on_cost: Floats, log_on: Floats, log_off: Floats, idle: float
) -> Indices:
    """The minutes at which each cycle starts and ends, by Viterbi's algorithm."""
    count, longest = len(rise_score), len(log_on) - 1
    rose, fell = np.full(count, -np.inf), np.full(count, -np.inf)
    rose_after, fell_after = np.full(count, -1), np.full(count, -1)
    best_fall, best_so_far = -1, 0.0
    # Each switch offers itself to the minutes ahead.
    for minute in range(count):
        best_so_far += idle
        if best_so_far + _OUT_OF_RHYTHM > rose[minute]:
            rose[minute], rose_after[minute] = best_so_far + _OUT_OF_RHYTHM, best_fall
        rose[minute] += rise_score[minute] + on_cost[minute + 1]
        fell[minute] += fall_score[minute] - on_cost[minute]
        lengths = range(2, min(longest + 1, count - minute))
        if rise_score[minute] > _HOPELESS or not minute % _QUIET_STRIDE:
            for length in lengths:
                if rose[minute] + log_on[length] > fell[minute + length]:
                    fell[minute + length], fell_after[minute + length] = rose[minute] + log_on[length], minute
        if fall_score[minute] > _HOPELESS or not minute % _QUIET_STRIDE:
            for length in lengths:
                if fell[minute] + log_off[length] > rose[minute + length]:
                    rose[minute + length], rose_after[minute + length] = fell[minute] + log_off[length], minute
        if minute and fell[minute - 1] > best_so_far:
            best_fall, best_so_far = minute - 1, fell[minute - 1]
    cycles, at = np.empty((count, 2), np.int64), count
    while best_fall >= 0:
        at -= 1
        cycles[at, 0], cycles[at, 1] = fell_after[best_fall], best_fall
        best_fall = rose_after[fell_after[best_fall]]
    return cycles[at:]
