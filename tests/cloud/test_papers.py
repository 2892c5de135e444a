import numpy as np
import pytest

from tests.cloud.engine.published.test_sts_ugsp import naive_clusters, naive_dtw
from tests.signals import awkward
from wattsplit import InputError, disaggregate, papers
from wattsplit.engine.mains import Mains
from wattsplit.engine.sts_ugsp.method import find_cycles
from wattsplit.engine.sts_ugsp.parameters import parameters_for
from wattsplit.extraction import extract
from wattsplit.files import from_arrays

READINGS = awkward(0, 3000)
T_S, WATTS = READINGS.t_ms / 1000, READINGS.power_w


@pytest.fixture(scope="module")
def sides():
    return papers.extract_sts(T_S, WATTS)


def test_distances_and_weights_by_hand():
    distances = papers.dtw_distances([[0, 100, 100], [50, 50, 150], [0, 104], [0, 300]])
    np.testing.assert_allclose(distances[0], [0, 0, 8, 300])
    weights = papers.dtw_graph(distances, rho=1)
    assert weights[0, 1] == 1
    assert (
        weights[0, 2] == weights[2, 0] == pytest.approx(np.exp(-((8 / 6) ** 2)))
    )  # row 2's median is 6, and row 0's only 4
    assert not weights.diagonal().any()


def test_the_graphs_clusters_match_naive_dtw_and_the_pseudo_inverse(sides):
    rising = sides[0][:60]
    lifted = [shape - shape[0] for shape in rising.shapes_w]
    expected = np.array([[naive_dtw(p, q) for q in lifted] for p in lifted])

    distances = papers.dtw_distances(rising)
    labels = papers.graph_clusters(papers.dtw_graph(distances, rho=0.03))

    np.testing.assert_allclose(distances, expected, atol=1e-6)
    assert 1 < labels.max() + 1 < len(rising)
    assert [np.flatnonzero(labels == c).tolist() for c in np.unique(labels)] == naive_clusters(expected, 0.03, 0.5)
    np.testing.assert_array_equal(papers.cluster_sts(rising, rho=0.03, j0=0), labels)


def test_the_steps_in_a_row_are_the_method(sides):
    rising, falling = sides
    mains = Mains(extract(from_arrays(T_S, WATTS).series, deltas=False), filter_noise=False)
    expected = find_cycles(mains, parameters_for(mains.period_ms, {})).pieces

    pairs = papers.match_sts(rising, falling, 10 * papers.cluster_sts(rising) - 1, papers.cluster_sts(falling))

    assert len(expected) > 10
    np.testing.assert_array_equal(rising.t_s[pairs.rise], expected["start_ms"] / 1000)
    np.testing.assert_array_equal(falling.t_s[pairs.fall], expected["end_ms"] / 1000)


def test_a_fast_noisy_meter_is_not_filtered():
    watts = 500 + np.random.default_rng(0).choice([0, 22, 44], 4000)
    t_s = 1.7e9 + np.arange(len(watts))
    rising, falling = papers.extract_sts(t_s, watts, t=40)
    assert len(rising) > 100
    table = disaggregate(t_s, watts, method="sts-ugsp", parameters={"t": 40}).sts_table()
    assert len(table) == len(rising) + len(falling)


@pytest.mark.parametrize("find_deltas", [papers.sc_m_deltas, papers.sc_ev_deltas])
def test_deltas_are_the_switches(find_deltas):
    t_s, delta_w = find_deltas(1.7e9 + np.arange(120), np.repeat([100, 2100, 2180, 180], 30), window=20)
    assert (t_s - 1.7e9).tolist() == [30, 60, 90]
    assert delta_w.tolist() == [2000, 80, -2000]


def test_no_stss_give_no_clusters_and_no_pairs():
    rising, falling = papers.extract_sts(T_S, np.full(len(T_S), 100))
    labels = papers.graph_clusters(papers.dtw_graph(papers.dtw_distances(rising)))
    assert len(papers.match_sts(rising, falling, labels, papers.cluster_sts(falling)).rise) == len(labels) == 0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda sides: papers.extract_sts(T_S, WATTS, sigma=3), "no parameter 'sigma'"),
        (lambda sides: papers.dtw_distances([[1, np.nan]]), "readings, in watts"),
        (lambda sides: papers.dtw_distances([[1]] * 10_001), "10,000 STSs at most"),
        (lambda sides: papers.dtw_graph(np.ones((2, 3))), "square matrix"),
        (lambda sides: papers.dtw_graph(np.ones((2, 2)), rho=0), "rho = 0 is out of range"),
        (lambda sides: papers.cluster_sts(sides[0][::-1]), "time order"),
        (lambda sides: papers.cluster_sts(sides), "that extract_sts returns"),
        (lambda sides: papers.match_sts(*sides, [0], [0]), "one label for each"),
    ],
)
def test_bad_input_is_named(sides, call, cause):
    with pytest.raises(InputError, match=cause):
        call(sides)
