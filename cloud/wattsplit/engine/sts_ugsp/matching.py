"""Algorithms 3 and 4: pairing rising STSs with falling ones, cluster by cluster."""

from typing import NamedTuple

import numba
import numpy as np

from wattsplit.core.arrays import Floats, Indices
from wattsplit.engine.sts_ugsp.clusters import cluster_magnitudes_w
from wattsplit.engine.sts_ugsp.parameters import Parameters


class Side(NamedTuple):
    """The rising or the falling STSs, in time order."""

    time: Floats  # in sample periods
    magnitude_w: Floats
    cluster: Indices


class Pairs(NamedTuple):
    rise: Indices
    fall: Indices
    group: Indices  # the same for the pairs that one rising cluster made with one falling cluster


def match(rising: Side, falling: Side, parameters: Parameters) -> Pairs:
    """Algorithm 4. The backward steps are the forward steps with time reversed, on the STSs that are left."""
    rise_is_free, fall_is_free = np.ones(len(rising.time), np.bool_), np.ones(len(falling.time), np.bool_)
    falls = _pass(rising, falling, rise_is_free, fall_is_free, parameters)
    rises = _pass(
        _reversed(falling), _reversed(rising), fall_is_free[::-1].copy(), rise_is_free[::-1].copy(), parameters
    )
    late = np.flatnonzero(rises >= 0)
    falls[len(falls) - 1 - rises[late]] = len(rises) - 1 - late
    rise = np.flatnonzero(falls >= 0)
    cluster_pair = rising.cluster[rise] * len(falling.cluster) + falling.cluster[falls[rise]]
    return Pairs(rise, falls[rise], np.unique(cluster_pair, return_inverse=True)[1])


def _reversed(side: Side) -> Side:
    return Side(-side.time[::-1], side.magnitude_w[::-1].copy(), side.cluster[::-1].copy())


def _pass(
    own: Side, other: Side, own_is_free: np.ndarray, other_is_free: np.ndarray, parameters: Parameters
) -> Indices:
    """Each of `own`'s partners, or -1. Clusters take their turns from the largest magnitude down."""
    firsts = np.searchsorted(other.time, own.time, side="right")
    ends = np.searchsorted(other.time, own.time + parameters.tau, side="right")
    weights = float(parameters.alpha), float(parameters.pair_within)
    _end_at_cheapest(own, other, firsts, ends, weights)
    partners = np.full(len(own.time), -1)
    for label in np.argsort(-cluster_magnitudes_w(own.cluster, own.magnitude_w), kind="stable"):
        members = np.flatnonzero((own.cluster == label) & own_is_free)
        _match_cluster(own, other, members, firsts, ends, weights, other_is_free, partners)
    own_is_free &= partners < 0
    return partners


@numba.njit(cache=True, nogil=True, inline="always")
def _cost(own: Side, other: Side, i: int, j: int, weights: tuple[float, float]) -> float:
    """d = alpha |difference in watts| + beta (readings between them), or infinity for unlike magnitudes."""
    alpha, pair_within = weights
    difference_w = abs(own.magnitude_w[i] - other.magnitude_w[j])
    if difference_w > pair_within * max(own.magnitude_w[i], other.magnitude_w[j]):
        return np.inf
    return alpha * difference_w + (1 - alpha) * (other.time[j] - own.time[i])


@numba.njit(cache=True, nogil=True)
def _end_at_cheapest(own: Side, other: Side, firsts: Indices, ends: Indices, weights: tuple[float, float]) -> None:
    """No STS reaches past its best candidate of all, just because a later one is in the cluster being tried."""
    for i in range(len(firsts)):
        least, end = np.inf, firsts[i]
        for j in range(firsts[i], ends[i]):
            cost = _cost(own, other, i, j, weights)
            if cost < least:
                least, end = cost, j + 1
        ends[i] = end


@numba.njit(cache=True, nogil=True)
def _match_cluster(
    own: Side,
    other: Side,
    members: Indices,
    firsts: Indices,
    ends: Indices,
    weights: tuple[float, float],
    is_free: np.ndarray,
    partners: Indices,
) -> None:
    """Keep the pairs with the opposite cluster whose mean cost is least, and repeat until no cluster offers any."""
    clusters = other.cluster.max() + 1
    offers = np.zeros(clusters, np.bool_)
    for i in members:
        for j in range(firsts[i], ends[i]):
            offers[other.cluster[j]] |= _cost(own, other, i, j, weights) < np.inf
    trial = np.empty(len(members), np.int64)
    while True:
        least, best = np.inf, -1
        for label in range(clusters):
            if offers[label]:
                mean_cost = _pair(own, other, members, label, firsts, ends, weights, is_free, partners, trial)
                offers[label] = mean_cost < np.inf
                if mean_cost < least:
                    least, best = mean_cost, label
        if best < 0:
            return
        _pair(own, other, members, best, firsts, ends, weights, is_free, partners, trial)
        for member in range(len(members)):
            if trial[member] >= 0:
                partners[members[member]], is_free[trial[member]] = trial[member], False


@numba.njit(cache=True, nogil=True)
def _pair(
    own: Side,
    other: Side,
    members: Indices,
    label: int,
    firsts: Indices,
    ends: Indices,
    weights: tuple[float, float],
    is_free: np.ndarray,
    partners: Indices,
    trial: Indices,
) -> float:
    """Algorithm 3: write each unpaired member's cheapest partner in one cluster to `trial`, and return the mean cost.

    The latest member chooses first, so an STS whose own partner was missed does not take its successor's.
    """
    total, count = 0.0, 0
    for member in range(len(members) - 1, -1, -1):
        i, least, trial[member] = members[member], np.inf, -1
        if partners[i] < 0:
            for j in range(firsts[i], ends[i]):
                if other.cluster[j] == label and is_free[j]:
                    cost = _cost(own, other, i, j, weights)
                    if cost < least:
                        least, trial[member] = cost, j
        if trial[member] >= 0:
            is_free[trial[member]], total, count = False, total + least, count + 1
    for j in trial:
        if j >= 0:
            is_free[j] = True
    return total / count if count else np.inf
