"""The steps of the published methods, as functions on arrays. They run the same code as the methods themselves.

Algorithms and equations are those of Li et al. for STS-UGSP, and of Ghaffar et al. for SC-M and SC-EV.
docs/methods.md lists the parameters, and what was chosen where a paper is silent. Times are Unix seconds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wattsplit.core.arrays import Floats, Indices
from wattsplit.core.errors import InputError
from wattsplit.core.recording import Recording
from wattsplit.engine.mains import Mains
from wattsplit.engine.methods import checked_settings
from wattsplit.engine.sts_ugsp import clusters, graph, matching
from wattsplit.engine.sts_ugsp.matching import Pairs, Side
from wattsplit.engine.sts_ugsp.parameters import Parameters, parameters_for
from wattsplit.engine.sts_ugsp.sequences import Sequences, extract_sequences
from wattsplit.engine.tuning import extract_for
from wattsplit.files import from_arrays
from wattsplit_shared.channel import GRID
from wattsplit_shared.tables import EIGEN_DELTAS, MAX_POWER_W, MEAN_DELTAS

__all__ = [
    "Deltas",
    "Pairs",
    "STSs",
    "cluster_sts",
    "dtw_distances",
    "dtw_graph",
    "extract_sts",
    "graph_clusters",
    "match_sts",
    "sc_ev_deltas",
    "sc_m_deltas",
]

MAX_GRAPH_NODES = 10_000  # a dense matrix of this size takes 800 MB
MAX_STS_READINGS = 2_000


@dataclass(frozen=True)
class STSs:
    """State transition sequences of one direction, in time order. A slice, a mask or positions pick some of them."""

    t_s: Floats  # the time of each one's largest change
    shapes_w: list[Floats]  # each one's readings
    period_s: float  # the usual time between readings, which chooses the row of the paper's Table 1

    @property
    def magnitude_w(self) -> Floats:
        """Eq. 8: the size of the change from each one's first reading to its last."""
        return _packed(self).magnitude_w

    def __len__(self) -> int:
        return len(self.t_s)

    def __getitem__(self, which: slice | ArrayLike) -> "STSs":
        places = np.atleast_1d(np.arange(len(self))[which if isinstance(which, slice) else np.asarray(which)])
        return STSs(self.t_s[places], [self.shapes_w[place] for place in places], self.period_s)

    def __repr__(self) -> str:
        return f"<{len(self)} STSs, from readings {self.period_s:g} s apart>"


class Deltas(NamedTuple):
    """Switching events, in time order. A switch-off is negative."""

    t_s: Floats
    delta_w: Floats


def extract_sts(times: ArrayLike, power_w: ArrayLike, **parameters: float) -> tuple[STSs, STSs]:
    """Algorithm 2: the rising and the falling STSs in a home's readings. It uses `t`, `t0`, `t1` and `gamma`."""
    mains = Mains(_extract(times, power_w, "sts-ugsp", parameters), filter_noise=False)
    period_s = mains.period_ms / 1000
    rises, falls = extract_sequences(mains.transitions, _parameters(period_s, parameters))
    return STSs(rises.t_ms / 1000, rises.shapes_w(), period_s), STSs(falls.t_ms / 1000, falls.shapes_w(), period_s)


def dtw_distances(sequences: STSs | Sequence[ArrayLike]) -> Floats:
    """Algorithm 1 and Eq. 5: the DTW distance between every two STSs, or any two rows of readings, in watts.

    Each one's starting level is taken off first, the local cost is the absolute difference, and readings are
    rounded to 0.1 W.
    """
    shapes_w = sequences.shapes_w if isinstance(sequences, STSs) else [_numbers(one, "an STS") for one in sequences]
    if len(shapes_w) > MAX_GRAPH_NODES:
        raise InputError(f"a graph holds {MAX_GRAPH_NODES:,} STSs at most: take a slice of the {len(shapes_w):,}")
    if not all(
        one.ndim == 1 and 0 < len(one) <= MAX_STS_READINGS and abs(one).max() <= MAX_POWER_W for one in shapes_w
    ):
        raise InputError(f"each STS must be one row of 1 to {MAX_STS_READINGS:,} readings, in watts")
    if not shapes_w:
        return np.empty((0, 0))
    return graph.dtw_distances(Sequences.of(shapes_w, np.zeros(len(shapes_w), np.int64))).astype(np.float64) / 10


def dtw_graph(distances: ArrayLike, rho: float = Parameters.rho) -> Floats:
    """Eqs. 6 and 7: the adjacency matrix, exp(-(distance / its row's median)^2 / rho^2).

    Of an edge's two weights the larger counts. The diagonal is 0, and so are weights below 1e-10.
    """
    matrix, rho = _square(distances, "distances"), _parameters(0, {"rho": rho}).rho
    return graph.edge_weights(matrix, rho) if len(matrix) else matrix


def graph_clusters(adjacency: ArrayLike) -> Indices:
    """Eq. 4: each node's cluster, numbered from 0 in the order in which the paper's loop finds them.

    The smoothest signal with one node held at 1 is 1 on that node's connected component and 0 elsewhere. So the
    clusters are the components, whatever the paper's q.
    """
    return graph.components(_square(adjacency, "adjacency") >= graph.WEAKEST_EDGE)


def cluster_sts(sequences: STSs, **parameters: float) -> Indices:
    """Section 3.2 as a whole: Eq. 4's clusters in graphs of `nodes` STSs, and then the merging of small ones.

    It uses `rho`, `nodes`, `j0` and `merge_within`.
    """
    packed, chosen = _packed(sequences), _parameters(sequences.period_s, parameters)
    return clusters.cluster(packed, chosen) if len(packed) else np.empty(0, np.int64)


def match_sts(
    rising: STSs, falling: STSs, rising_clusters: ArrayLike, falling_clusters: ArrayLike, **parameters: float
) -> Pairs:
    """Algorithms 3 and 4: which rising STS goes with which falling one, as positions `rise` and `fall`.

    The clusters may come from any clustering. It uses `tau`, `alpha` or `beta`, and `pair_within`.
    """
    rises, falls = _packed(rising), _packed(falling)
    labels = _labels(rising_clusters, rises, "rising_clusters"), _labels(falling_clusters, falls, "falling_clusters")
    chosen = _parameters(rising.period_s, parameters)
    if not len(rises) or not len(falls):
        return Pairs(*np.empty((3, 0), np.int64))
    sides = (
        Side((side.t_ms - rises.t_ms[0]) / round(1000 * rising.period_s), side.magnitude_w, own_labels)
        for side, own_labels in zip((rises, falls), labels, strict=True)
    )
    return matching.match(next(sides), next(sides), chosen)


def sc_m_deltas(times: ArrayLike, power_w: ArrayLike, **parameters: float) -> Deltas:
    """SC-M's events: the changes of cluster mean within each window. It uses `window`, `clusters` and `sigma`."""
    return _deltas(_extract(times, power_w, "sc-m", parameters), MEAN_DELTAS)


def sc_ev_deltas(times: ArrayLike, power_w: ArrayLike, **parameters: float) -> Deltas:
    """SC-EV's events: the changes of power where the eigenvectors' sum changes by more than `k`.

    It also uses `window`, `clusters` and `sigma`.
    """
    return _deltas(_extract(times, power_w, "sc-ev", parameters), EIGEN_DELTAS)


def _extract(times: ArrayLike, power_w: ArrayLike, method: str, parameters: Mapping[str, float]) -> Recording:
    settings = checked_settings(method, "UTC", parameters)
    return extract_for(from_arrays(times, power_w).series, settings)


def _deltas(recording: Recording, table: int) -> Deltas:
    rows = recording.tracks[GRID][table]
    return Deltas(rows["t_ms"] / 1000, rows["delta_dw"] / 10)


def _parameters(period_s: float, given: Mapping[str, float]) -> Parameters:
    return parameters_for(round(1000 * period_s), checked_settings("sts-ugsp", "UTC", given).parameters)


def _packed(sequences: STSs) -> Sequences:
    if not isinstance(sequences, STSs):
        raise InputError("give the rising or the falling STSs that extract_sts returns")
    if (np.diff(sequences.t_s) < 0).any():
        raise InputError("the STSs must be in time order")
    return Sequences.of(sequences.shapes_w, np.rint(1000 * sequences.t_s).astype(np.int64))


def _labels(labels: ArrayLike, sequences: Sequences, name: str) -> Indices:
    """Numbered from 0 with none left out, as matching needs them."""
    if np.shape(labels) != (len(sequences),):
        raise InputError(f"{name} must hold one label for each of the {len(sequences):,} STSs")
    return np.unique(labels, return_inverse=True)[1]


def _square(values: ArrayLike, name: str) -> Floats:
    matrix = _numbers(values, name)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not (matrix >= 0).all():
        raise InputError(f"{name} must be a square matrix of numbers, none of them negative or NaN")
    return matrix


def _numbers(values: ArrayLike, name: str) -> Floats:
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers") from None
