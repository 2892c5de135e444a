"""Section 3.2: clustering graph by graph, and merging the small clusters."""

from bisect import bisect, insort

import numpy as np

from wattsplit.core.arrays import Floats, Indices
from wattsplit.engine.sts_ugsp.graph import graph_clusters
from wattsplit.engine.sts_ugsp.parameters import Parameters
from wattsplit.engine.sts_ugsp.sequences import Sequences


def cluster(sequences: Sequences, parameters: Parameters) -> Indices:
    """Each STS's cluster. Consecutive STSs share a graph of at most `nodes`, since a larger one chains."""
    labels, found = np.empty(len(sequences), np.int64), 0
    for nodes in np.array_split(np.arange(len(sequences)), -(-len(sequences) // parameters.nodes)):
        labels[nodes] = found + graph_clusters(sequences[nodes], parameters.rho)
        found = labels[nodes].max() + 1
    return merge_small_clusters(labels, sequences.magnitude_w, parameters)


def cluster_magnitudes_w(labels: Indices, magnitude_w: Floats) -> Floats:
    """Eq. 9."""
    return np.bincount(labels, magnitude_w) / np.bincount(labels)


def merge_small_clusters(labels: Indices, magnitude_w: Floats, parameters: Parameters) -> Indices:
    """A cluster of J0 STSs or fewer joins the larger one with the closest magnitude, if that is close enough."""
    sizes, means_w = np.bincount(labels), cluster_magnitudes_w(labels, magnitude_w).tolist()
    into = np.arange(len(sizes))
    larger: list[tuple[float, int]] = []  # the clusters that stay, by magnitude
    for label in np.argsort(-sizes, kind="stable").tolist():
        own_w = means_w[label]
        if larger and sizes[label] <= parameters.j0:
            at = bisect(larger, (own_w, label))
            gap_w, other_w, other = min((abs(w - own_w), w, key) for w, key in larger[max(at - 1, 0) : at + 1])
            if gap_w <= parameters.merge_within * max(own_w, other_w):
                into[label] = other
                continue
        insort(larger, (own_w, label))
    return np.unique(into, return_inverse=True)[1][labels]
