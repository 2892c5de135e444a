"""The sequence network, which reads a home's minutes and its bursts together.

Each burst is encoded, and marked on the minutes in which it starts, lasts and ends. A one-dimensional U-Net
then looks at the minutes at four scales, out to most of a day on each side. Its last
layer gives each minute's shares of power, and is read back at each burst to tell that burst's class.

`forward` is the only description of it. The engine runs it on numpy, and training on PyTorch.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numba
import numpy as np

from wattsplit.core.arrays import Indices
from wattsplit.engine.auto.classes import CLASSES, LOAD_CLASSES, TYPES
from wattsplit.engine.auto.network import Features, Matrix, Network, sigmoid, softmax

_WIDTHS = (32, 64, 96, 96)  # of each scale, finest first
_STRIDE = 4
_WIDEST_DILATIONS = (1, 4)  # each block also looks twice as far
_BURST_WIDTH = 96
COARSEST_MINUTES = _STRIDE ** (len(_WIDTHS) - 1)
_BURST_OUTPUTS = tuple(f"burst.{name}" for name in CLASSES)
_SHARE_OUTPUTS = tuple(f"share.{name}" for name in LOAD_CLASSES)
_RUNNING_OUTPUTS = tuple(f"running.{name}" for name in TYPES)
OUTPUTS = (*_BURST_OUTPUTS, *_SHARE_OUTPUTS, *_RUNNING_OUTPUTS)


class Layers(Protocol):
    """The operations that differ between numpy and PyTorch. Minutes have the shape (stretches, time, width)."""

    def dense(self, name: str, values: Any, width: int) -> Any: ...

    def convolve(self, name: str, minutes: Any, dilation: int) -> Any:
        """Over each minute and its neighbour at that distance on each side, with zeros past the ends."""

    def rectify(self, values: Any) -> Any:
        """It may overwrite `values`."""

    def add_rows(self, parts: list[tuple[Any, Any]], row_count: int) -> Any:
        """Each part is row numbers, and the values to add to those rows."""

    def running_sum(self, values: Any) -> Any:
        """Down the rows, in single precision."""


def forward(layers: Layers, minutes: Any, bursts: Any, first: Any, last: Any, count: int) -> tuple[Any, Any]:
    """Logits for each burst and for each minute, which side by side are OUTPUTS.

    `first` and `last` are each burst's minutes, counted through all the stretches. The stretches' length is a multiple
    of COARSEST_MINUTES, and no burst reaches the very last minute. Bursts after the first `count` are padding.
    """
    stretches, length, finest = minutes.shape[0], minutes.shape[1], _WIDTHS[0]

    def hidden(name: str, values: Any, width: int) -> Any:
        return layers.rectify(layers.dense(name, values, width))

    def block(name: str, values: Any, dilation: int = 1) -> Any:
        inner = layers.rectify(layers.convolve(f"{name}.in", values, dilation))
        return values + layers.convolve(f"{name}.out", inner, 2 * dilation)

    encoded = hidden("burst.1", hidden("burst.0", bursts, _BURST_WIDTH), _BURST_WIDTH)
    start, lasting, end = (layers.dense(f"mark.{name}", encoded, finest) for name in ("start", "lasting", "end"))
    # Each mark is added where it begins and taken off where it ends, so that a running sum draws them all.
    changes = [
        (first, start),
        (first + 1, -start),
        (first, lasting),
        (last + 1, -lasting),
        (last, end),
        (last + 1, -end),
    ]
    changes = [(rows[:count], values[:count]) for rows, values in changes]
    marks = layers.running_sum(layers.add_rows(changes, stretches * length)).reshape(stretches, length, finest)
    values = hidden("minute.1", layers.rectify(layers.dense("minute.0", minutes, finest) + marks), finest)

    finer = []
    for scale, width in enumerate(_WIDTHS[1:]):
        finer.append(block(f"down.{scale}", values) if scale else values)
        values = layers.dense(f"pool.{scale}", finer[-1].reshape(stretches, -1, _STRIDE * _WIDTHS[scale]), width)
    for dilation in _WIDEST_DILATIONS:
        values = block(f"widest.{dilation}", values, dilation)
    for scale, width in reversed(list(enumerate(_WIDTHS[:-1]))):
        spread = layers.dense(f"unpool.{scale}", values, _STRIDE * width).reshape(stretches, -1, width)
        values = block(f"up.{scale}", finer[scale] + spread)

    seen = values.reshape(-1, finest)
    total = layers.running_sum(seen)
    mean = (total[last] - total[first] + seen[first]) / (last - first + 1)[:, None]
    judged = layers.dense("judge.own", encoded, _BURST_WIDTH)
    for name, context in (("start", seen[first]), ("end", seen[last]), ("during", mean)):
        judged = judged + layers.dense(f"judge.{name}", context, _BURST_WIDTH)
    burst_logits = layers.dense("burst.out", hidden("judge.1", layers.rectify(judged), _BURST_WIDTH), len(CLASSES))
    return burst_logits, layers.dense("minute.out", hidden("minute.2", seen, finest), len(OUTPUTS) - len(CLASSES))


@dataclass(frozen=True)
class Timeline:
    """What the network reads."""

    minutes: Features
    bursts: Features
    first: Indices  # the minute in which each burst starts
    last: Indices

    @property
    def names(self) -> tuple[str, ...]:
        return (*(f"minute.{name}" for name in self.minutes.names), *(f"burst.{name}" for name in self.bursts.names))


@dataclass(frozen=True)
class FirstLook:
    """What the network makes of it."""

    probabilities: Matrix  # for each burst, of each of CLASSES
    shares: Matrix  # for each minute, each of LOAD_CLASSES' share of the power above the floor
    running: Matrix  # for each minute, the probability that each of TYPES is running


def first_look(timeline: Timeline, network: Network) -> FirstLook:
    network.check(timeline.names)
    count = len(timeline.minutes.values)
    minutes = np.pad(timeline.minutes.values, ((0, COARSEST_MINUTES - count % COARSEST_MINUTES), (0, 0)))[None]
    by_burst, by_minute = forward(
        _NumpyLayers(network), minutes, timeline.bursts.values, timeline.first, timeline.last, len(timeline.first)
    )
    shares, running = (
        by_minute[:count, np.subtract(network.columns(names), by_burst.shape[1])]
        for names in (_SHARE_OUTPUTS, _RUNNING_OUTPUTS)
    )
    return FirstLook(
        softmax(by_burst[:, network.columns(_BURST_OUTPUTS)]), softmax(shares), sigmoid(running).astype(np.float32)
    )


@dataclass(frozen=True)
class _NumpyLayers:
    network: Network

    def dense(self, name: str, values: Matrix, width: int) -> Matrix:
        layer = self.network.layers[name]
        out = values.astype(np.float32, copy=False) @ layer[:-1]
        out += layer[-1]
        return out

    def convolve(self, name: str, minutes: Matrix, dilation: int) -> Matrix:
        layer = self.network.layers[name]
        before, own, after = np.split(layer[:-1], 3)
        out = minutes @ own
        out += layer[-1]
        out[:, dilation:] += minutes[:, :-dilation] @ before
        out[:, :-dilation] += minutes[:, dilation:] @ after
        return out

    def rectify(self, values: Matrix) -> Matrix:
        return np.maximum(values, 0, out=values)

    def add_rows(self, parts: list[tuple[Indices, Matrix]], row_count: int) -> Matrix:
        width = parts[0][1].shape[1]
        out = np.zeros((row_count, width), np.float32)
        for rows, values in parts:
            np.add.at(out.ravel(), (width * rows[:, None] + np.arange(width)).ravel(), values.ravel())
        return out

    def running_sum(self, values: Matrix) -> Matrix:
        return running_sum(values)


@numba.njit(cache=True, nogil=True)
def running_sum(values: Matrix, backwards: bool = False) -> Matrix:
    """Down the rows. It is ten times as fast as numpy's and PyTorch's, which go through one column at a time."""
    out, total = np.empty(values.shape, np.float32), np.zeros(values.shape[1], np.float32)
    for step in range(len(values)):
        row = len(values) - 1 - step if backwards else step
        for column in range(len(total)):
            total[column] += values[row, column]
            out[row, column] = total[column]
    return out
