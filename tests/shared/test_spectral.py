import ast
import inspect

import numpy as np
import pytest

from tests import naive_spectral
from tests.signals import START_MS, joined, steady, streamed
from wattsplit_shared import spectral, spectral_eigen
from wattsplit_shared.tables import EIGEN_DELTAS, MEAN_DELTAS

KERNEL = spectral.kernel_weights(spectral.KERNEL_WIDTH_DW)


def eigenvectors(levels_dw):
    rows = spectral_eigen.lowest_eigenvectors(spectral.path_weights(levels_dw, KERNEL, 4), len(levels_dw), 4)
    return np.reshape(rows, (-1, 4)) / spectral_eigen.VECTOR_ONE


@pytest.mark.parametrize("width_dw", [10, 150, 10_000])
def test_the_kernel_is_a_gaussian_down_to_the_cut(width_dw):
    expected = np.exp(-((np.arange(3 * width_dw) / width_dw) ** 2))
    actual = np.array(spectral.kernel_weights(width_dw)) / spectral_eigen.WEIGHT_ONE
    np.testing.assert_allclose(actual, expected[expected >= 1e-3], atol=2e-9)


@pytest.mark.parametrize("noise_dw", [0, 30, 120, 400])
def test_eigenvectors_match_a_dense_solver(noise_dw):
    rng = np.random.default_rng(noise_dw)
    for _ in range(60):
        nodes = rng.integers(4, 26)
        steps_dw = (rng.random(nodes) < 0.06) * rng.normal(0, 5000, nodes)
        levels_dw = (np.cumsum(steps_dw) + rng.normal(0, noise_dw, nodes)).astype(int)
        np.testing.assert_allclose(eigenvectors(levels_dw.tolist()), naive_spectral.eigenvectors(levels_dw), atol=1e-4)


@pytest.mark.parametrize("change_w", [2000, -90])
@pytest.mark.parametrize("at", [1, 12, 23, 24, 25, 26, 47, 48, 49, 59])
def test_a_switch_is_found_once_wherever_it_falls_in_a_window(at, change_w):
    tables = joined(streamed(steady([150] * at + [150 + change_w] * (60 - at))))
    assert tables[MEAN_DELTAS] == tables[EIGEN_DELTAS] == [START_MS + 3000 * at, 10 * change_w]


def test_four_clusters_hold_the_three_largest_of_five_switches():
    tables = joined(streamed(steady(np.repeat(np.cumsum([0, 900, 100, -700, 60, 2000]), 4))))
    assert tables[EIGEN_DELTAS][1::2] == [9000, -7000, 20_000]
    assert tables[MEAN_DELTAS][1::2] == [9500, -6200, 20_300]


@pytest.mark.parametrize("module", [spectral, spectral_eigen])
def test_no_float_can_arise_so_boards_with_32_bit_floats_agree(module):
    for node in ast.walk(ast.parse(inspect.getsource(module))):
        assert not isinstance(node, ast.Div | ast.Pow | ast.Import)
        assert not isinstance(getattr(node, "value", None), float)
        assert not (isinstance(node, ast.ImportFrom) and node.module == "math")
