"""SC-M and SC-EV the slow, obvious way: floats, dense matrices and `numpy.linalg.eigh`."""

from itertools import pairwise

import numpy as np

CUT_BELOW = 1e-3
LEAST_DELTA_DW = 200


def laplacian(weights):
    adjacency = np.diag(weights, 1) + np.diag(weights, -1)
    return np.diag(adjacency.sum(axis=1)) - adjacency


def eigenvectors(levels_dw, sigma=15.0, clusters=4):
    changes_w = np.abs(np.diff(levels_dw)) / 10
    weights = np.exp(-(changes_w**2) / sigma**2)
    cuts = sorted(i + 1 for i in np.argsort(-changes_w, kind="stable")[: clusters - 1] if weights[i] < CUT_BELOW)
    modes = []
    for part, (first, end) in enumerate(pairwise([0, *cuts, len(levels_dw)])):
        values, vectors = np.linalg.eigh(laplacian(np.maximum(weights[first : end - 1], CUT_BELOW)))
        for mode, (value, vector) in enumerate(zip(values, vectors.T, strict=True)):
            column = np.zeros(len(levels_dw))
            column[first:end] = vector * np.sign(vector[0]) * (-1) ** part if mode else (-1) ** part * abs(vector)
            modes.append((round(value, 10) if mode else -1, part, column))
    return np.column_stack([column for *_, column in sorted(modes, key=lambda mode: mode[:2])[:clusters]])


def k_means(rows):
    def distances(centres):
        return ((rows[:, None] - np.array(centres)) ** 2).sum(axis=2).round(10)

    centres = [rows[0]]
    while len(centres) < rows.shape[1]:
        centres.append(rows[distances(centres).min(axis=1).argmax()])
    labels = None
    while not np.array_equal(labels, labels := distances(centres).argmin(axis=1)):
        centres = [rows[labels == c].mean(axis=0) if c in labels else centre for c, centre in enumerate(centres)]
    return labels


def deltas(t_ms, power_dw, silence_ms, window=25, clusters=4, sigma=15.0, k=0.1):
    """The (time, deciwatts) events of SC-M and of SC-EV, for readings at least half a second apart."""
    mean_events, eigen_events = [], []
    for stretch in np.split(np.arange(len(t_ms)), np.flatnonzero(np.diff(t_ms) > silence_ms) + 1):
        for first in range(0, len(stretch) - 1, window - 1):
            times, levels = t_ms[stretch[first : first + window]], power_dw[stretch[first : first + window]]
            rows = eigenvectors(levels, sigma, min(clusters, len(levels)))
            labels = k_means(rows)
            means = np.array([np.floor(levels[labels == label].mean() + 0.5) for label in labels])
            moves = np.abs(np.diff(rows.sum(axis=1))) > k
            for events, changes in ((mean_events, np.diff(means)), (eigen_events, np.diff(levels) * moves)):
                events += [
                    (int(t), int(d)) for t, d in zip(times[1:], changes, strict=True) if abs(d) >= LEAST_DELTA_DW
                ]
    return mean_events, eigen_events
