"""Small neural networks, stored as plain arrays. `python -m training` rebuilds them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Matrix: TypeAlias = NDArray[np.float32]
WEIGHTS_FILE = Path(__file__).with_name("networks.npz")
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Network:
    """Layers of rectified linear units. The last row of each layer's matrix is its bias."""

    layers: tuple[Matrix, ...]

    def logits(self, features: Matrix) -> Matrix:
        out = np.empty((len(features), self.layers[-1].shape[1]), np.float32)
        for first in range(0, len(features), _ROWS_AT_ONCE):
            values = features[first : first + _ROWS_AT_ONCE]
            for depth, layer in enumerate(self.layers):
                values = (np.maximum(values, 0, out=values) if depth else values) @ layer[:-1]
                values += layer[-1]
            out[first : first + _ROWS_AT_ONCE] = values
        return out

    def probabilities(self, features: Matrix) -> Matrix:
        return softmax(self.logits(features))


Networks: TypeAlias = dict[str, Network]


def softmax(logits: Matrix) -> Matrix:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def feature_matrix(count: int, *columns: ArrayLike) -> Matrix:
    """Side by side: numbers, vectors of `count` values, and matrices of `count` rows."""
    widths = [np.shape(column)[1] if np.ndim(column) == 2 else 1 for column in columns]
    matrix, at = np.empty((sum(widths), count), np.float32), 0
    for column, width in zip(columns, widths, strict=True):
        matrix[at : at + width] = np.transpose(column)
        at += width
    return matrix.T


def squash(values: ArrayLike, unit: ArrayLike = 1.0) -> Matrix:
    """Linear up to about `unit`, and logarithmic beyond."""
    ratio = np.divide(values, unit, dtype=np.float32)
    return np.copysign(np.log1p(np.abs(ratio)), ratio)


def ramps(values: NDArray, knots: tuple[float, ...]) -> Matrix:
    """Positive values as a column between each two knots, which lets a network draw sharp limits."""
    logs = np.log(np.array(knots, np.float32))
    return np.clip((np.log(np.maximum(values, 1e-3), dtype=np.float32)[:, None] - logs[:-1]) / np.diff(logs), 0, 1)


def load_networks() -> Networks:
    return _read(WEIGHTS_FILE)


def save_networks(networks: Networks, path: Path) -> None:
    layers = {f"{name}.{depth}": layer for name, one in networks.items() for depth, layer in enumerate(one.layers)}
    np.savez_compressed(path, allow_pickle=False, **{key: layer.astype(np.float16) for key, layer in layers.items()})


@cache
def _read(path: Path) -> Networks:
    layers: dict[str, list[Matrix]] = {}
    with np.load(path, allow_pickle=False) as arrays:
        for key in sorted(arrays):
            layers.setdefault(key.partition(".")[0], []).append(arrays[key].astype(np.float32))
    return {name: Network(tuple(matrices)) for name, matrices in layers.items()}
