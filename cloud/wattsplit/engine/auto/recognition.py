"""Which type of appliance each burst comes from.

A first network judges each burst by its shape and its surroundings. Those guesses then spread over graphs of like
bursts and of neighbours in time, and a second network judges again, knowing what the rest of the home looks like.
"""

import numba
import numpy as np

from wattsplit.core.arrays import Floats, Indices
from wattsplit.core.kinds import TYPE_NAMES, UNKNOWN
from wattsplit.engine.auto.bursts import SETTLED, Bursts
from wattsplit.engine.auto.candidates import DURATION_KNOTS_S, SIZE_KNOTS_W
from wattsplit.engine.auto.graph import LikeGraph, size_coordinate
from wattsplit.engine.auto.network import Matrix, Networks, feature_matrix, ramps, squash
from wattsplit.engine.auto.trace import Trace, window_means

SPURIOUS = "spurious"  # not one load's burst: a cloud, noise, or two edges paired by mistake
CLASSES = (*TYPE_NAMES, UNKNOWN, SPURIOUS)
_TYPES = len(TYPE_NAMES)

_SURROUNDINGS_S = np.array([60.0, 300, 900, 1800, 3600, 7200])
_NEIGHBOUR_BINS_S = np.array([240.0, 900, 2400, 6000, 21_600])
_LIKE_SIZE = 0.11
LARGE_W = 650.0  # above this a burst is a heater or a compressor, and no drum or pump
_MOST_NEIGHBOURS = 300
_LOW_VOLTAGE_ZONES = ("America/", "US/", "Canada/", "Asia/Tokyo", "Asia/Taipei", "Pacific/Honolulu")
_MIXED_ZONES = (
    "Argentina",
    "Buenos_Aires",
    "Santiago",
    "Lima",
    "Montevideo",
    "Asuncion",
    "La_Paz",
    "Sao_Paulo",
    "Nuuk",
)


def voltage_hint(timezone: str) -> float:
    """1 where the time zone suggests 120 V sockets, -1 for 230 V, and 0 where it says nothing."""
    if any(place in timezone for place in _MIXED_ZONES):
        return 0.0
    if timezone.startswith(_LOW_VOLTAGE_ZONES):
        return 1.0
    return -1.0 if "/" in timezone and not timezone.startswith("Etc/") else 0.0


def recognise(trace: Trace, bursts: Bursts, networks: Networks, hint: float) -> Matrix:
    """Each burst's probability of each of CLASSES."""
    features = burst_features(trace, bursts, hint)
    first = networks["burst"].probabilities(features)
    return networks["burst_in_home"].probabilities(home_features(trace, bursts, features, first))


def burst_features(trace: Trace, bursts: Bursts, hint: float) -> Matrix:
    count, large = len(bursts), bursts.watts > LARGE_W
    start_s, end_s = bursts.start_s[:, None], bursts.end_s[:, None]
    bounds_s = np.hstack([start_s - _SURROUNDINGS_S[::-1], start_s, end_s, end_s + _SURROUNDINGS_S])
    large_w = bursts[large].power_w(trace)
    background = trace.without(large_w)
    level_w = window_means(trace.by_minute(np.clip(background.watts - trace.floor_w, -500, 1500)), bounds_s)
    around = [squash(window_means(unrest_w, bounds_s), 4) for unrest_w in background.unrest_by_minute]
    around.append(squash(level_w - level_w[:, [0, 1, -2, -1]].min(axis=1, keepdims=True), 60))
    around.append(squash(window_means(trace.by_minute(large_w), bounds_s[:, [0, 2, 4, 6, 7, 9, 11, 13]]), 200))

    size = size_coordinate(bursts.watts)
    weights = np.column_stack([bursts.probability, bursts.probability * bursts.duration_s])
    sums, nearest = _like_neighbours(bursts.start_s, bursts.end_s, size, weights, _LIKE_SIZE, _NEIGHBOUR_BINS_S)
    missing = nearest < 0
    gap_s = np.maximum(bursts.start_s[nearest] - end_s, start_s - bursts.end_s[nearest])
    return feature_matrix(
        count,
        bursts.features,
        bursts.probability,
        hint,
        ramps(bursts.watts, SIZE_KNOTS_W),
        ramps(bursts.duration_s, DURATION_KNOTS_S),
        np.log(bursts.joules),
        squash(bursts.shape_w[:, SETTLED] - bursts.fall_w, 0.02 * bursts.watts),
        squash(level_w[:, [0, -1]], 100),
        *around,
        squash(sums[:, :, 0], 0.5),
        squash(sums[:, :, 1], 120),
        squash(np.where(missing, 2 * _NEIGHBOUR_BINS_S[-1], np.maximum(gap_s, 0)), 20),
        np.where(missing, 0, np.log(bursts.duration_s[nearest] / bursts.duration_s[:, None])),
        np.where(missing, 3, squash(np.abs(size[nearest] - size[:, None]), 0.01)),
    )


def home_features(trace: Trace, bursts: Bursts, features: Matrix, first: Matrix) -> Matrix:
    count, size, length = len(bursts), size_coordinate(bursts.watts), np.log(bursts.duration_s + trace.period_s)
    genuine = 1 - first[:, -1].astype(np.float64)
    votes = np.column_stack([first[:, :-1], genuine])

    def consensus(sums: Floats) -> list[Matrix]:
        """The shares of the neighbours' votes, and how many neighbours there are."""
        return [np.sqrt(np.maximum(sums[:, :-1], 0) / (sums[:, -1:] + 0.3)), np.log(np.abs(sums[:, -1]) + 0.3)]

    same_size = LikeGraph(size / 0.025, 0 * size)
    similar = LikeGraph(size / 0.03, length / 0.45)
    twins = LikeGraph(size / 0.015, length / 0.12)
    # A home has one kettle: the type's energy being at other sizes speaks against this burst.
    type_j = first[:, :_TYPES] ** 2 * np.sqrt(bursts.joules)[:, None]
    share_here = same_size.spread(type_j) / (type_j.sum(axis=0) + 100)
    nearby, _ = _like_neighbours(bursts.start_s, bursts.end_s, size, votes, _LIKE_SIZE, np.array([4500.0]))
    large = bursts.watts > LARGE_W
    minute, middle_s = (bursts.start_s // 60).astype(np.int64), (bursts.start_s + bursts.end_s)[:, None] / 2
    programmes = [
        window_means(
            np.bincount(minute, first[:, CLASSES.index(kind)] * which * np.sqrt(bursts.duration_s), trace.minute_count),
            middle_s + np.array([-5400, -1800, 0, 1800, 5400]),
        )
        for kind in ("dishwasher", "washing_machine", "tumble_dryer", "oven")
        for which in (large, ~large)
    ]
    day_angle = 2 * np.pi * bursts.start_s / 86_400
    clock = similar.spread(np.column_stack([np.cos(day_angle), np.sin(day_angle), np.ones(count)]) * genuine[:, None])
    return feature_matrix(
        count,
        features,
        np.log(first + 0.003),
        *consensus(same_size.spread(votes) - votes),
        *consensus(similar.spread(votes) - votes),
        *consensus(twins.spread(votes) - votes),
        *consensus(nearby.sum(axis=1)),
        np.sqrt(share_here),
        squash(np.hstack(programmes), 0.1),
        np.hypot(clock[:, 0], clock[:, 1]) / (clock[:, 2] + 1),
        np.broadcast_to(squash(type_j.sum(axis=0) / (trace.days + 0.5), 100), (count, _TYPES)),
    )


@numba.njit(cache=True, nogil=True)
def _like_neighbours(
    start_s: Floats, end_s: Floats, size: Floats, values: Floats, width: float, bins_s: Floats
) -> tuple[Floats, Indices]:
    """For each burst: `values` summed over like-sized bursts in bins of time, and the two nearest on each side."""
    sums = np.zeros((len(size), 2 * len(bins_s), values.shape[1]))
    nearest = np.full((len(size), 4), -1)
    for burst in range(len(size)):
        for side in range(2):
            found = 0
            for step in range(1, min(len(size) - burst if side else burst + 1, _MOST_NEIGHBOURS)):
                other = burst + step if side else burst - step
                weight = 1 - ((size[other] - size[burst]) / width) ** 2
                if abs(start_s[other] - start_s[burst]) > bins_s[-1] + 14_400:
                    break
                gap_s = max(start_s[other] - end_s[burst], start_s[burst] - end_s[other])
                if weight <= 0 or gap_s >= bins_s[-1]:
                    continue
                if found < 2 and weight > 0.5:
                    nearest[burst, 2 * side + found] = other
                    found += 1
                place = 0
                while gap_s >= bins_s[place]:
                    place += 1
                for column in range(values.shape[1]):
                    sums[burst, side * len(bins_s) + place, column] += weight * values[other, column]
    return sums, nearest
