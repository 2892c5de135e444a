"""The published methods' speed against their printed procedures. `benchmarks.papers` runs it."""

import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from wattsplit.core.arrays import Indices
from wattsplit.core.readings import Readings
from wattsplit.engine.mains import Mains
from wattsplit.engine.settings import Settings
from wattsplit.engine.sts_ugsp.graph import WEAKEST_EDGE, dtw_distances, graph_clusters
from wattsplit.engine.sts_ugsp.parameters import Parameters, parameters_for
from wattsplit.engine.sts_ugsp.sequences import Sequences, extract_sequences
from wattsplit.engine.tuning import extract_for
from wattsplit.extraction import extract
from wattsplit.files import from_arrays
from wattsplit.results.analysis import Analysis
from wattsplit.results.evaluation.home import MeteredHome
from wattsplit_shared.spectral import KERNEL_WIDTH_DW, WINDOW

Result = TypeVar("Result")


def timed(work: Callable[[], Result], repeats: int = 1) -> tuple[float, Result]:
    """The least CPU time of so many runs."""
    seconds = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.process_time()
            result = work()
            seconds.append(time.process_time() - start)
    return min(seconds), result


def analyse(series: list[Readings], settings: Settings) -> Analysis:
    return Analysis(extract_for(series, settings), settings)


def time_deltas(home: MeteredHome) -> None:
    series, count = from_arrays(home.t_ms / 1000, home.mains_w).series, len(home.t_ms)
    changes_dw = 10 * np.diff(home.mains_w)[: (count - 1) // (WINDOW - 1) * (WINDOW - 1)].reshape(-1, WINDOW - 1)
    adjacency, edge = np.zeros((len(changes_dw), WINDOW, WINDOW)), np.arange(WINDOW - 1)
    adjacency[:, edge, edge + 1] = adjacency[:, edge + 1, edge] = np.exp(-((changes_dw / KERNEL_WIDTH_DW) ** 2))
    laplacians = adjacency.sum(axis=2)[:, :, None] * np.eye(WINDOW) - adjacency
    cases: dict[str, Callable[[], object]] = {
        "one batched numpy.linalg.eigh of the windows": partial(np.linalg.eigh, laplacians),
        "sc-m, from readings to appliances (the paper: 472)": partial(analyse, series, Settings("sc-m")),
        "sc-ev, from readings to appliances (the paper: 599)": partial(analyse, series, Settings("sc-ev")),
        "sts-ugsp, from readings to appliances": partial(analyse, series, Settings("sts-ugsp")),
    }
    for name, work in cases.items():
        print(f"{1e6 * timed(work, 3)[0] / count:8.2f} us a reading: {name}")


def printed_clusters(sequences: Sequences, parameters: Parameters) -> Indices:
    """Eqs. 4 to 7 with one dense pseudo-inverse a cluster. It is given our own fast DTW."""
    distances = dtw_distances(sequences).astype(np.float64)
    adjacency = np.exp(-((distances / np.maximum(np.median(distances, axis=1), 1e-9)[:, None] / parameters.rho) ** 2))
    adjacency = np.maximum(adjacency, adjacency.T)
    adjacency[adjacency < WEAKEST_EDGE] = 0.0
    np.fill_diagonal(adjacency, 0.0)
    labels = np.full(len(sequences), -1)
    while len(left := np.flatnonzero(labels < 0)):
        weights = adjacency[np.ix_(left, left)]
        laplacian = np.diag(weights.sum(axis=1)) - weights
        signal = np.append(1.0, np.linalg.pinv(laplacian[1:, 1:], hermitian=True) @ -laplacian[0, 1:])
        labels[left[signal >= parameters.q]] = labels.max() + 1
    return labels


def time_clustering(home: MeteredHome, nodes: int) -> None:
    mains = Mains(extract(from_arrays(home.t_ms / 1000, home.mains_w).series, deltas=False), filter_noise=False)
    parameters = parameters_for(mains.period_ms, {})
    rises = extract_sequences(mains.transitions, parameters)[0][:nodes]
    ours_s, ours = timed(lambda: graph_clusters(rises, parameters.rho), 3)
    printed_s, printed = timed(lambda: printed_clusters(rises, parameters))
    print(
        f"Clustering {len(rises)} STSs in one graph, with distances: {ours_s:.3f} s. As printed: {printed_s:.1f} s, "
        f"{printed_s / ours_s:.0f} times as long (the paper: 7 s for 500). "
        f"{ours.max() + 1} clusters, {'the same' if np.array_equal(ours, printed) else 'NOT the same'} in both."
    )
