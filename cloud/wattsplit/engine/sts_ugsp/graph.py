"""Algorithm 1 and Eqs. 4 to 7: the graph of DTW distances between STSs, and its clusters."""

import math

import numba
import numpy as np
from numpy.typing import NDArray

from wattsplit.engine.sts_ugsp.sequences import Indices, Sequences

WEAKEST_EDGE = 1e-10  # below this, the pseudo-inverse of Eq. 4 is rounding error


def dtw_distances(sequences: Sequences) -> NDArray[np.float32]:
    """Eq. 5 in deciwatts, once each STS's starting level is taken off. Sums of them are exact in 32-bit floats."""
    lengths = sequences.last - sequences.first + 1
    order = np.argsort(-lengths, kind="stable")
    first, last, steps = sequences.first[order], sequences.last[order], np.arange(lengths.max())[:, None]
    samples_dw = np.rint(10 * (sequences.watts[np.minimum(first + steps, last)] - sequences.watts[first]))
    distances = np.zeros((len(order), len(order)), np.float32)
    _dtw(samples_dw.astype(np.float32), lengths[order], (lengths > steps).sum(axis=1), order, distances)
    return distances + distances.T


@numba.njit(cache=True, nogil=True, fastmath=True)
def _dtw(
    samples: NDArray[np.float32], lengths: Indices, longer_than: Indices, order: Indices, out: NDArray[np.float32]
) -> None:
    """Each column of `samples`, longest first, against all later ones at once, so that the inner loop is SIMD."""
    above, costs = np.empty_like(samples), np.empty_like(samples)
    for i in range(len(lengths) - 1):
        for row in range(lengths[i]):
            own = samples[row, i]
            for column in range(lengths[i + 1]):
                others, left = slice(i + 1, longer_than[column]), max(column - 1, 0)
                theirs, cost = samples[column, others], costs[column, others]
                # On the matrix's top and left edges there is one way in, so it stands for all three.
                beside = costs[left, others] if column else above[0, others]
                over = above[column, others] if row else beside
                corner = above[left, others] if row else beside
                if row or column:
                    for j in range(len(cost)):
                        cost[j] = abs(own - theirs[j]) + min(beside[j], over[j], corner[j])
                else:
                    for j in range(len(cost)):
                        cost[j] = abs(own - theirs[j])
            above, costs = costs, above
        for j in range(i + 1, len(lengths)):
            out[order[i], order[j]] = above[lengths[j] - 1, j]


def graph_clusters(sequences: Sequences, rho: float) -> Indices:
    """Each STS's cluster, numbered in the order in which the paper's loop finds them.

    With one node held at 1, the smoothest signal (Eq. 4) is 1 on that node's connected component and 0 elsewhere,
    so the clusters are the components, whatever q is. Eq. 6 gives an edge two weights, and the larger one counts.
    """
    distances = dtw_distances(sequences)
    ordered, count = np.sort(distances, axis=1), len(distances)  # numpy sorts faster than it selects
    medians = (ordered[:, (count - 1) // 2].astype(np.float64) + ordered[:, count // 2]) / 2
    return _components(distances, medians * rho * math.sqrt(-math.log(WEAKEST_EDGE)))


@numba.njit(cache=True, nogil=True)
def _components(distances: NDArray[np.float32], reach: NDArray[np.float64]) -> Indices:
    labels, waiting = np.full(len(reach), -1), np.empty(len(reach), np.int64)
    clusters = 0
    for seed in range(len(reach)):
        if labels[seed] < 0:
            labels[seed], waiting[0], depth = clusters, seed, 1
            while depth:
                depth -= 1
                node = waiting[depth]
                for other in range(seed, len(reach)):
                    if distances[node, other] <= max(reach[node], reach[other]) and labels[other] < 0:
                        labels[other], waiting[depth] = clusters, other
                        depth += 1
            clusters += 1
    return labels
