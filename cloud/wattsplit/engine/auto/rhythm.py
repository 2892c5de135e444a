"""A fridge's rhythm as a semi-Markov chain over minutes: on and off in turn, each for about its usual time."""

import numba
import numpy as np

from wattsplit.core.arrays import Floats, Indices
from wattsplit.engine.auto.bursts import Bursts
from wattsplit.engine.auto.graph import LikeGraph

_LONGEST_MINUTES = 200
_OUT_OF_RHYTHM = -9.0  # the log odds of a pause of any length
_HOPELESS, _QUIET_STRIDE = -4.0, 4  # of minutes that score no better, only every so many are tried as a switch
_IN_RHYTHM = -2  # in the place of the minute at which a long pause began
_SHORTEST_PAUSE_S = 180  # a compressor cannot start again sooner
# In the logarithm of seconds: the kernel that finds the commonest pause, and how far from it a pause is still usual.
_PAUSE_KERNEL, _USUAL_PAUSES = 0.15, 0.45
_FAVOURS_SHORT = 0.7  # a pause that spans a missed cycle is long, so long ones count for less
_USUAL_SPREADS = (0.1, 0.4)  # the least and the most, in the logarithm of minutes
_UNUSUAL_SHARE, _UNUSUAL_SPREAD = 0.15, 0.65
SPREAD_PER_MEDIAN_DEVIATION = 1.5  # of a normal distribution


def usual_pauses_s(cycles: Bursts) -> Floats:
    """The pauses near the commonest one. Others span a missed cycle, or end at another fridge's."""
    pauses_s = np.concatenate([cycles.start_s[ahead:] - cycles.end_s[:-ahead] for ahead in (1, 2)])
    log_s = np.log(np.minimum(pauses_s[pauses_s > _SHORTEST_PAUSE_S], 60 * _LONGEST_MINUTES))
    if not len(log_s):
        return cycles.duration_s
    commonest = log_s[np.argmax(LikeGraph(log_s / _PAUSE_KERNEL).spread(np.exp(-_FAVOURS_SHORT * log_s)))]
    return np.exp(log_s[np.abs(log_s - commonest) < _USUAL_PAUSES])


def log_lengths(lengths_s: Floats) -> Floats:
    """The log probability of each length in minutes: mostly the usual one, now and then far from it."""
    logs = np.log(np.maximum(lengths_s, 60) / 60)
    middle, minutes = np.median(logs), np.arange(1, _LONGEST_MINUTES + 1)
    spread = float(np.clip(SPREAD_PER_MEDIAN_DEVIATION * np.median(np.abs(logs - middle)), *_USUAL_SPREADS))
    density = sum(
        share * np.exp(-0.5 * ((np.log(minutes) - middle) / width) ** 2) / (np.sqrt(2 * np.pi) * width * minutes)
        for share, width in ((1 - _UNUSUAL_SHARE, spread), (_UNUSUAL_SHARE, _UNUSUAL_SPREAD))
    )
    return np.log(np.append(0, density) + np.finfo(np.float32).tiny)


@numba.njit(cache=True, nogil=True)
def best_path(
    rise_score: Floats, fall_score: Floats, on_cost: Floats, log_on: Floats, log_off: Floats, idle: float
) -> Indices:
    """The minutes at which each cycle starts and ends, by Viterbi's algorithm."""
    count = len(rise_score)
    # The best score of a path that switches in each minute. Each switch offers itself to the minutes ahead.
    rose, fell = np.full(count + len(log_on), -np.inf), np.full(count + len(log_off), -np.inf)
    restarts_from = np.full(count, _IN_RHYTHM)
    best_fall, best_so_far = -1, 0.0
    for minute in range(count):
        best_so_far += idle
        if best_so_far + _OUT_OF_RHYTHM > rose[minute]:
            rose[minute], restarts_from[minute] = best_so_far + _OUT_OF_RHYTHM, best_fall
        rose[minute] += rise_score[minute] + on_cost[minute + 1]
        fell[minute] += fall_score[minute] - on_cost[minute]
        if _is_tried(rise_score, minute):
            _offer(rose[minute], log_on[2:], fell[minute + 2 :])
        if _is_tried(fall_score, minute):
            _offer(fell[minute], log_off[2:], rose[minute + 2 :])
        if minute and fell[minute - 1] > best_so_far:
            best_fall, best_so_far = minute - 1, fell[minute - 1]
    cycles, at = np.empty((count, 2), np.int64), count
    while best_fall >= 0:
        at, start = at - 1, _best_offer(rose, rise_score, log_on, best_fall)
        cycles[at, 0], cycles[at, 1] = start, best_fall
        in_rhythm = restarts_from[start] == _IN_RHYTHM
        best_fall = _best_offer(fell, fall_score, log_off, start) if in_rhythm else restarts_from[start]
    return cycles[at:]


@numba.njit(cache=True, nogil=True)
def _is_tried(score: Floats, minute: int) -> bool:
    return score[minute] > _HOPELESS or not minute % _QUIET_STRIDE


@numba.njit(cache=True, nogil=True)
def _offer(score: float, log_lengths: Floats, ahead: Floats) -> None:
    """It keeps no note of who offered, so that the processor can do many lengths at once."""
    for length in range(len(log_lengths)):
        offered, held = score + log_lengths[length], ahead[length]
        ahead[length] = offered if offered > held else held


@numba.njit(cache=True, nogil=True)
def _best_offer(best: Floats, score: Floats, log_lengths: Floats, minute: int) -> int:
    """The earlier switch that made the best offer to this minute."""
    source, highest = -1, -np.inf
    for earlier in range(max(minute - len(log_lengths) + 1, 0), minute - 1):
        if _is_tried(score, earlier) and best[earlier] + log_lengths[minute - earlier] > highest:
            source, highest = earlier, best[earlier] + log_lengths[minute - earlier]
    return source
