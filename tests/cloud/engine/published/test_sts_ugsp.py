import numpy as np
import pytest

from tests.signals import START_MS, awkward, real, steady
from wattsplit.engine.mains import Mains
from wattsplit.engine.sts_ugsp.clusters import cluster, merge_small_clusters
from wattsplit.engine.sts_ugsp.graph import dtw_distances, graph_clusters
from wattsplit.engine.sts_ugsp.matching import Side, match
from wattsplit.engine.sts_ugsp.parameters import parameters_for
from wattsplit.engine.sts_ugsp.sequences import extract_sequences
from wattsplit.extraction import extract


def sequences_of(readings, **given):
    mains = Mains(extract([readings], deltas=False))
    return extract_sequences(mains.transitions, parameters_for(mains.period_ms, given))


def shapes(sequences):
    return [sequences.watts[first : last + 1] for first, last in zip(sequences.first, sequences.last, strict=True)]


def naive_dtw(p, q):
    cost = np.full((len(p) + 1, len(q) + 1), np.inf).tolist()
    cost[0][0] = 0
    for i, a in enumerate(p):
        for j, b in enumerate(q):
            cost[i + 1][j + 1] = abs(a - b) + min(cost[i][j], cost[i][j + 1], cost[i + 1][j])
    return cost[-1][-1]


def naive_distances(sequences):
    lifted = [np.rint(10 * (shape - shape[0])).tolist() for shape in shapes(sequences)]
    upper = np.array([[naive_dtw(p, q) if i < j else 0 for j, q in enumerate(lifted)] for i, p in enumerate(lifted)])
    return upper + upper.T


def naive_clusters(distances, rho, q):
    weights = np.exp(-((distances / np.median(distances, axis=1, keepdims=True)) ** 2) / rho**2)
    weights = np.maximum(weights, weights.T) * (1 - np.eye(len(weights)))
    weights[weights < 1e-10] = 0
    left, clusters = np.arange(len(weights)), []
    while len(left):
        adjacency = weights[left][:, left]
        laplacian = np.diag(adjacency.sum(axis=1)) - adjacency
        joins = np.append(True, np.linalg.pinv(laplacian[1:, 1:]) @ (-1 * laplacian[0, 1:]) >= q)
        clusters.append(left[joins].tolist())
        left = left[~joins]
    return clusters


@pytest.mark.parametrize(
    ("source", "rho", "q"), [(0, 0.01, 0.5), (1, 0.03, 0.9), ("redd_1", 0.01, 0.5), ("refit_2", 0.01, 0.5)]
)
def test_distances_and_clusters_match_dense_dtw_and_the_pseudo_inverse(source, rho, q):
    for side in sequences_of(awkward(source, 5000) if isinstance(source, int) else real(source, 60_000)):
        sequences = side[:130]
        distances, labels = naive_distances(sequences), graph_clusters(sequences, rho)
        np.testing.assert_array_equal(dtw_distances(sequences), distances)
        assert 1 < labels.max() + 1 < len(sequences)
        assert [np.flatnonzero(labels == c).tolist() for c in np.unique(labels)] == naive_clusters(distances, rho, q)


def test_identical_sequences_are_one_cluster_although_their_median_distance_is_zero():
    rises, _ = sequences_of(steady(np.repeat([0, 500] * 9 + [0, 2000], 10)))
    assert graph_clusters(rises, 0.01).tolist() == [0] * 9 + [1]
    assert graph_clusters(rises[:1], 0.01).tolist() == [0]


@pytest.mark.parametrize(
    ("period_ms", "row"),
    [(1000, (3, 3, 2000, 0.5)), (3000, (3, 3, 2000, 0.5)), (8000, (2, 2, 1000, 0.9)), (60_000, (1, 1, 500, 0.5))],
)
def test_table_1_follows_the_sample_period(period_ms, row):
    chosen = parameters_for(period_ms, {})
    assert (chosen.t0, chosen.t1, chosen.tau, chosen.alpha) == row
    assert (chosen.t, chosen.gamma, chosen.rho, chosen.j0, chosen.q) == (50, 0.2, 0.01, 50, 0.5)
    assert parameters_for(period_ms, {"beta": 0.25}).alpha == 0.75


@pytest.mark.parametrize(
    ("middle", "given", "rises_w", "falls_w"),
    [
        ([400, 900, 1000], {}, [1000], []),  # a slow start is one transition
        ([1500, 200], {}, [200], []),  # so is a starting spike
        ([1000, 1000, 880], {}, [880], []),  # and an overshoot of less than gamma
        ([1000, 1000, 0], {}, [1000], [1000]),  # a short run is two
        ([1000, 1000, 300], {}, [1000], [700]),  # and so are two states
        ([1000, 1000, 300], {"gamma": 0.8}, [300], []),
        ([900, 900, 0, 0, 900, 900, 0], {}, [900, 900], [900, 900]),
        ([49], {}, [], []),
        ([49], {"t": 30}, [49], []),
    ],
)
def test_segmentation(middle, given, rises_w, falls_w):
    rises, falls = sequences_of(steady([0] * 10 + middle + middle[-1:] * 10), **given)
    assert (rises.magnitude_w.tolist(), falls.magnitude_w.tolist()) == (rises_w, falls_w)


def test_a_sequence_has_its_margins_and_is_timed_by_its_largest_change():
    rises, _ = sequences_of(steady([0] * 10 + [200, 900] + [1000] * 10), t0=2, t1=1)
    assert shapes(rises)[0].tolist() == [0, 0, 200, 900, 1000, 1000]
    assert rises.t_ms.tolist() == [START_MS + 11 * 3000]


def test_small_clusters_join_the_closest_larger_one():
    labels, magnitude_w = (
        np.repeat(range(5), [60, 55, 3, 2, 1]),
        np.repeat([100, 101, 2000, 97, 1950], [60, 55, 3, 2, 1]),
    )
    firsts = np.unique(labels, return_index=True)[1]
    assert merge_small_clusters(labels, magnitude_w, parameters_for(1, {}))[firsts].tolist() == [0, 1, 2, 0, 2]
    as_printed = parameters_for(1, {"merge_within": 1})
    assert merge_small_clusters(labels, magnitude_w, as_printed)[firsts].tolist() == [0, 1, 1, 0, 1]


def test_graphs_of_bounded_size_do_not_chain():
    watts = np.random.default_rng(0).uniform(100, 3000, 1500).round()
    rises, _ = sequences_of(steady(np.repeat(np.column_stack([0 * watts, watts]).ravel(), 8)))
    largest = [np.bincount(cluster(rises, parameters_for(1, {"nodes": nodes, "j0": 0}))).max() for nodes in (100, 1500)]
    assert largest[0] <= 100
    assert largest[1] > 1000


def pairs_of(rises, falls, **given):
    sides = [np.array(side, float).T for side in (rises, falls)]
    found = match(*(Side(t.copy(), w.copy(), c.astype(np.int64)) for t, w, c in sides), parameters_for(1, given))
    return list(zip(found.rise.tolist(), found.fall.tolist(), strict=True))


def test_matching_weighs_magnitude_against_time_within_tau():
    rises, falls = [(0, 1000, 0)], [(10, 900, 0), (200, 1000, 0)]
    assert pairs_of(rises, falls, alpha=0.5) == [(0, 0)]
    assert pairs_of(rises, falls, alpha=0.9) == [(0, 1)]
    assert pairs_of(rises, falls, alpha=0.9, tau=100) == [(0, 0)]
    assert pairs_of(rises, falls, tau=5) == pairs_of(rises, [(10, 300, 0)]) == []


def test_a_rise_whose_fall_was_missed_does_not_take_the_next_one():
    assert pairs_of([(0, 100, 0), (50, 100, 0)], [(60, 100, 0)]) == [(1, 0)]


def test_the_backward_steps_pair_what_the_forward_steps_left():
    assert pairs_of([(0, 1000, 0), (5, 1100, 1)], [(10, 1050, 0), (500, 1000, 1)]) == [(0, 1), (1, 0)]


@pytest.mark.parametrize("seed", range(5))
def test_pairs_are_one_to_one_in_order_and_alike(seed):
    rng = np.random.default_rng(seed)
    rises, falls = (
        [
            (t, w, w // 100 - 1)
            for t, w in zip(np.sort(rng.uniform(0, 9000, 300)), rng.uniform(100, 900, 300), strict=True)
        ]
        for _ in range(2)
    )
    pairs = pairs_of(rises, falls, tau=200)
    assert len({rise for rise, _ in pairs}) == len({fall for _, fall in pairs}) == len(pairs) > 100
    for rise, fall in pairs:
        assert 0 < falls[fall][0] - rises[rise][0] <= 200
        assert 0.75 <= falls[fall][1] / rises[rise][1] <= 1 / 0.75
