"""Algorithm 1 and Eqs. 4 to 7: the graph of DTW distances between STSs, and its clusters."""

import math

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from wattsplit.core.arrays import Flags, Floats, Indices
from wattsplit.engine.sts_ugsp.sequences import Sequences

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


def edge_weights(distances: NDArray[np.floating], rho: float) -> Floats:
    """Eqs. 6 and 7: exp(-(distance / its row's median)^2 / rho^2). Of an edge's two weights, the larger counts."""
    with np.errstate(divide="ignore", invalid="ignore"):
        scaled = np.where(distances == 0, 0.0, distances / (rho * _row_medians(distances)[:, None]))
    weights = np.exp(-(np.minimum(scaled, scaled.T) ** 2))
    weights[weights < WEAKEST_EDGE] = 0.0
    np.fill_diagonal(weights, 0.0)
    return weights


def graph_clusters(sequences: Sequences, rho: float) -> Indices:
    """Each STS's cluster. Only the presence of an edge matters, so its weight is never worked out."""
    distances = dtw_distances(sequences)
    reach = _row_medians(distances) * rho * math.sqrt(-math.log(WEAKEST_EDGE))
    return components(distances <= reach[:, None])


def components(is_edge: Flags) -> Indices:
    """Eq. 4's clusters, numbered in the order in which the paper's loop finds them. An edge joins both ways.

    With one node held at 1, the smoothest signal is 1 on that node's connected component and 0 elsewhere,
    so the clusters are the components, whatever q is.
    """
    # Built from flat positions, which takes a fraction of the time of scipy's conversion from a dense matrix.
    nodes, edges = len(is_edge), np.flatnonzero(is_edge)
    row_starts = np.searchsorted(edges, np.arange(nodes + 1) * nodes)
    graph = csr_array((np.ones(len(edges)), edges % nodes, row_starts), shape=is_edge.shape)
    return connected_components(graph, directed=False)[1].astype(np.int64)


def _row_medians(distances: NDArray[np.floating]) -> Floats:
    ordered, count = np.sort(distances, axis=1), len(distances)  # numpy sorts faster than it selects
    return (ordered[:, (count - 1) // 2].astype(np.float64) + ordered[:, count // 2]) / 2
