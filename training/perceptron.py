"""Fitting a perceptron with PyTorch."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from training.examples import Examples
from training.optimising import exported, minimise, standardisation
from wattsplit.engine.auto.network import Network

_BATCH = 1024
_RATE = 4e-3


@dataclass(frozen=True)
class Recipe:
    hidden: tuple[int, ...]
    steps: int
    dropout: float = 0.0  # of the features
    decay: float = 0.05
    towards_median: float = 0.0  # the weight of absolute error, beside cross-entropy


def fit(examples: Examples, outputs: tuple[str, ...], recipe: Recipe) -> Network:
    torch.manual_seed(0)
    rng, values = np.random.default_rng(0), examples.features.values
    mean, scale = standardisation(values[rng.integers(len(values), size=20_000)])
    layers = nn.ModuleList(nn.Linear(*shape) for shape in pairwise((len(mean), *recipe.hidden, len(outputs))))
    rows, chances = torch.from_numpy(np.ascontiguousarray(values)), np.cumsum(examples.weights, dtype=np.float64)

    def batch_loss() -> torch.Tensor:
        batch = np.searchsorted(chances, np.sort(rng.random(_BATCH)) * chances[-1])
        logits = (rows[batch].float() - mean) / scale
        if recipe.dropout:
            logits *= torch.from_numpy(rng.random(logits.shape, np.float32) >= recipe.dropout) / (1 - recipe.dropout)
        for depth, layer in enumerate(layers):
            logits = layer(logits.relu() if depth else logits)
        targets = torch.from_numpy(examples.targets[batch])
        return _losses(logits, targets).mean() + recipe.towards_median * (logits.sigmoid() - targets).abs().mean()

    minimise(
        batch_loss, [torch.optim.AdamW(layers.parameters(), _RATE, weight_decay=recipe.decay, fused=True)], recipe.steps
    )
    matrices = {
        str(depth): exported(layer, *((mean, scale) if not depth else ())) for depth, layer in enumerate(layers)
    }
    return Network(matrices, examples.features.names, outputs)


def loss_of(network: Network, examples: Examples) -> tuple[float, float]:
    """The network's cross-entropy, and that of the best constant answer."""
    targets = torch.from_numpy(examples.targets)
    usual = torch.from_numpy(np.average(examples.targets, 0, examples.weights)).float().clamp(1e-6, 1 - 1e-6)
    constant = (usual.logit() if len(usual) == 1 else usual.log()).expand_as(targets)
    found, baseline = (
        float(np.average(_losses(logits, targets).numpy(), weights=examples.weights))
        for logits in (torch.from_numpy(network.logits(examples.features)), constant)
    )
    return found, baseline


def _losses(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    if targets.shape[1] == 1:
        return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")[:, 0]
    return functional.cross_entropy(logits, targets, reduction="none")
