"""Fitting a network by Adam, on soft labels."""

from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np

from wattsplit.engine.auto.network import Matrix, Network, softmax

_BATCH = 512
_RATE = 3e-3


@dataclass(frozen=True)
class Examples:
    features: np.ndarray
    targets: Matrix
    weights: np.ndarray

    def __getitem__(self, which: np.ndarray) -> "Examples":
        return Examples(*(getattr(self, field.name)[which] for field in fields(self)))

    @classmethod
    def join(cls, parts: list["Examples"]) -> "Examples":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def sample(self, count: int, rng: np.random.Generator) -> "Examples":
        """About `count` of them, the weightiest most often, weighted so that the total loss is as before."""
        chance = np.minimum(self.weights * count / max(self.weights.sum(), 1e-9), 1.0)
        keep = rng.random(len(chance)) < chance
        kept = self[keep]
        return Examples(kept.features, kept.targets, kept.weights / chance[keep])


def fit(examples: Examples, hidden: tuple[int, ...], steps: int, dropout: float = 0.0, decay: float = 0.05) -> Network:
    """One target column is a probability, and several are exclusive classes."""
    rng = np.random.default_rng(0)
    some = examples.features[rng.integers(len(examples.features), size=20_000)].astype(np.float32)
    mean, scale = some.mean(axis=0), np.maximum(some.std(axis=0), 0.2)
    layers = [
        np.pad(rng.normal(0, inputs**-0.5, (inputs, outputs)), ((0, 1), (0, 0))).astype(np.float32)
        for inputs, outputs in pairwise((len(mean), *hidden, examples.targets.shape[1]))
    ]
    momenta, energies = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    chances = np.cumsum(examples.weights, dtype=np.float64)
    for step in range(1, steps + 1):
        batch = examples[np.searchsorted(chances, np.sort(rng.random(_BATCH)) * chances[-1])]
        inputs = (batch.features.astype(np.float32) - mean) / scale
        if dropout:
            inputs *= (rng.random(inputs.shape, np.float32) >= dropout) / np.float32(1 - dropout)
        pace = np.float32(_RATE * min(step / 100, 1) * (1.01 - step / steps))
        for layer, gradient, momentum, energy in zip(
            layers, _gradients(layers, inputs, batch), momenta, energies, strict=True
        ):
            momentum += 0.1 * (gradient - momentum)
            energy += 0.01 * (gradient * gradient + 1e-12 - energy)
            layer -= pace * (momentum / np.sqrt(energy) + decay * layer)
            layer[np.abs(layer) < 1e-20] = momentum[np.abs(momentum) < 1e-20] = 0  # subnormal numbers are very slow
    first = layers[0][:-1] / scale[:, None]  # so that the network takes features as they are
    return Network((np.vstack([first, layers[0][-1] - mean @ first]), *layers[1:]))


def _gradients(layers: list[Matrix], inputs: Matrix, batch: Examples) -> list[Matrix]:
    values = [inputs]
    for layer in layers[:-1]:
        values.append(np.maximum(values[-1] @ layer[:-1] + layer[-1], 0))
    logits = values[-1] @ layers[-1][:-1] + layers[-1][-1]
    if logits.shape[1] == 1:
        error = 1 / (1 + np.exp(-np.clip(logits, -20, 20))) - batch.targets
    else:
        error = softmax(np.maximum(logits, logits.max(axis=1, keepdims=True) - 20)) - batch.targets
    error = (error / len(inputs)).astype(np.float32)
    gradients = []
    for layer, below in zip(layers[::-1], values[::-1], strict=True):
        gradients.append(np.vstack([below.T @ error, error.sum(axis=0)]))
        if below is not inputs:
            error = (error @ layer[:-1].T) * (below > 0)
    return gradients[::-1]
