"""Fitting the sequence network with PyTorch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.burst_labels import LabelledTimeline
from training.optimising import exported, minimise, standardisation
from wattsplit.engine.auto.classes import LOAD_CLASSES, TYPES, UNKNOWN_CLASS
from wattsplit.engine.auto.network import Network
from wattsplit.engine.auto.sequence import COARSEST_MINUTES, OUTPUTS, forward, running_sum

_STRETCH_MINUTES = 36 * COARSEST_MINUTES  # about a day and a half
_STRETCHES = 12  # in a batch
_BURST_BLOCK = 512  # batches are padded to a multiple, because PyTorch prepares its kernels anew for each shape
_SCORED_EVERY = 3  # minutes. Their neighbours would add little but time
_DECAY = 0.06
_SHARES_WEIGHT, _RUNNING_WEIGHT = 1.0, 3.0  # beside the bursts' loss
_QUIET_LAYERS = (".out", "mark.")  # they start small, so that the first steps are stable
_STEPS_BETWEEN_REPORTS = 1000


class _TorchLayers(nn.Module):
    """Each layer is made when `forward` first asks for it."""

    def __init__(self, start: Network | None) -> None:
        super().__init__()
        self.layers, self._start = nn.ModuleDict(), start

    def _layer(self, name: str, inputs: int, outputs: int) -> Any:
        key = name.replace(".", "/")
        if key not in self.layers:
            layer = self.layers[key] = nn.Linear(inputs, outputs)
            with torch.no_grad():
                layer.weight.mul_(0.2 if any(part in name for part in _QUIET_LAYERS) else 1.7)
                layer.bias.zero_()
                if self._start:
                    stored = torch.from_numpy(self._start.layers[name])
                    layer.weight.copy_(stored[:-1].T)
                    layer.bias.copy_(stored[-1])
        return self.layers[key]

    def dense(self, name: str, values: Tensor, width: int) -> Tensor:
        return self._layer(name, values.shape[-1], width)(values)

    def convolve(self, name: str, minutes: Tensor, dilation: int) -> Tensor:
        width = minutes.shape[-1]
        layer = self._layer(name, 3 * width, width)
        # As an image one pixel high with its channels last, which needs no copy.
        kernel, image = layer.weight.view(width, 1, 3, width).permute(0, 3, 1, 2), minutes[:, None].permute(0, 3, 1, 2)
        out = functional.conv2d(image, kernel, layer.bias, padding=(0, dilation), dilation=(1, dilation))
        return out.permute(0, 2, 3, 1).reshape(minutes.shape)

    def rectify(self, values: Tensor) -> Tensor:
        return values.relu()

    def add_rows(self, parts: list[tuple[Tensor, Tensor]], row_count: int) -> Tensor:
        rows, values = (torch.cat(column) for column in zip(*parts, strict=True))
        return torch.zeros(row_count, values.shape[1]).scatter_add_(0, rows[:, None].expand_as(values), values.float())

    def running_sum(self, values: Tensor) -> Tensor:
        return _RunningSum.apply(values.float())


class _RunningSum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        return torch.from_numpy(running_sum(values.detach().numpy()))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return torch.from_numpy(running_sum(gradients[0].contiguous().numpy(), backwards=True))


@dataclass(frozen=True)
class _Batch:
    minutes: Tensor
    shares: Tensor
    running: Tensor
    minute_weights: Tensor
    bursts: Tensor
    first: Tensor
    last: Tensor
    burst_targets: Tensor
    burst_weights: Tensor
    unmetered: Tensor  # a row for each stretch

    @classmethod
    def of(cls, homes: Sequence[LabelledTimeline], rng: np.random.Generator) -> "_Batch":
        """A random stretch of each home."""
        by_minute, by_burst = [], []
        for place, home in enumerate(homes):
            timeline, length = home.timeline, _STRETCH_MINUTES - 1
            start = int(rng.integers(max(len(home.minute_weights) - length, 0) + 1))
            columns = (timeline.minutes.values, home.minute_shares, home.minute_running, home.minute_weights)
            minutes, *labels = (_padded(column[start : start + length], _STRETCH_MINUTES) for column in columns)
            by_minute.append([minutes, *(label[::_SCORED_EVERY] for label in labels)])
            own = np.flatnonzero((timeline.last >= start) & (timeline.first < start + length))
            first, last = (
                np.clip(at[own] - start, 0, length - 1) + place * _STRETCH_MINUTES
                for at in (timeline.first, timeline.last)
            )
            by_burst.append(
                [timeline.bursts.values[own], first, last, home.burst_targets[own], home.burst_weights[own]]
            )
        burst_columns = [np.concatenate(column) for column in zip(*by_burst, strict=True)]
        count = (len(burst_columns[0]) // _BURST_BLOCK + 1) * _BURST_BLOCK
        arrays = [*map(np.stack, zip(*by_minute, strict=True)), *(_padded(column, count) for column in burst_columns)]
        tensors = [torch.from_numpy(array) for array in (*arrays, np.array([home.unmetered for home in homes]))]
        return cls(*(tensor.float() if tensor.is_floating_point() else tensor for tensor in tensors))


def _padded(rows: np.ndarray, count: int) -> np.ndarray:
    return np.concatenate([rows, np.zeros((count - len(rows), *rows.shape[1:]), rows.dtype)])


def _partial_cross_entropy(logits: Tensor, targets: Tensor, possible: Tensor) -> Tensor:
    """What the targets lack of 1 belongs to any of the `possible` classes."""
    logs = logits.log_softmax(dim=-1)
    rest = ((logs.exp() * possible).sum(dim=-1) + 1e-12).log()
    return -(targets * logs).sum(dim=-1) - (1 - targets.sum(dim=-1)).clamp(min=0) * rest


class Learner:
    def __init__(self, homes: Sequence[LabelledTimeline], start: Network | None = None) -> None:
        """With `start`, it goes on from that network."""
        torch.manual_seed(0)
        self._layers, self._names, self._rng = _TorchLayers(start), homes[0].timeline.names, np.random.default_rng(0)
        self._mean, self._scale = standardisation(
            np.concatenate([home.timeline.bursts.values[:200] for home in homes[:200]])
        )
        self._losses(_Batch.of(homes[:1], self._rng))
        if start:
            start.check(self._names)
            first = self._layers.layers["burst/0"]
            with torch.no_grad():  # undo what `exported` folded in
                first.get_parameter("bias").add_(first.get_parameter("weight") @ self._mean)
                first.get_parameter("weight").mul_(self._scale)

    def _losses(self, batch: _Batch) -> Tensor:
        """Of the bursts' classes, of the minutes' shares, and of what is running."""
        count = int(batch.burst_weights.count_nonzero())
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.ops.mkldnn._is_mkldnn_bf16_supported()):
            bursts = (batch.bursts - self._mean) / self._scale
            by_burst, by_minute = forward(self._layers, batch.minutes, bursts, batch.first, batch.last, count)
        possible = (
            batch.unmetered[batch.first // _STRETCH_MINUTES]
            | ~batch.unmetered.any(dim=1)[batch.first // _STRETCH_MINUTES, None]
        )
        burst = _partial_cross_entropy(by_burst.float(), batch.burst_targets, possible) @ batch.burst_weights

        by_minute = by_minute.view(*batch.minutes.shape[:2], -1)[:, ::_SCORED_EVERY].float()
        share_logits, running_logits = by_minute.split([len(LOAD_CLASSES), len(TYPES)], dim=-1)
        possible = batch.unmetered[:, None, : len(LOAD_CLASSES)].clone()
        possible[..., UNKNOWN_CLASS] = True
        complete = ~possible[..., : len(TYPES)]
        shares = functional.pad(batch.shares * (complete / 255), (0, 1))
        share = (_partial_cross_entropy(share_logits, shares, possible) * batch.minute_weights).mean()
        judged = (complete | batch.running).float()
        running = functional.binary_cross_entropy_with_logits(running_logits, batch.running.float(), judged)
        return torch.stack(
            [burst / (batch.burst_weights.sum() + 1e-6), _SHARES_WEIGHT * share, _RUNNING_WEIGHT * running]
        )

    def loss_on(self, homes: Sequence[LabelledTimeline], batches: int = 16) -> list[float]:
        rng = np.random.default_rng(0)
        picks = np.resize(np.arange(len(homes)), (batches, _STRETCHES))
        with torch.no_grad():
            losses = [self._losses(_Batch.of([homes[index] for index in pick], rng)) for pick in picks]
        return torch.stack(losses).mean(dim=0).tolist()

    def fit(self, homes: Sequence[LabelledTimeline], steps: int, rate: float, report: Callable[[int], object]) -> None:
        """Muon moves the hidden matrices, which needs about half of Adam's steps."""
        named = dict(self._layers.named_parameters())
        matrices = {name: one for name, one in named.items() if one.ndim == 2 and min(one.shape) >= 32}
        optimisers = [
            torch.optim.Muon(
                list(matrices.values()), rate, weight_decay=_DECAY, ns_steps=4, adjust_lr_fn="match_rms_adamw"
            ),
            torch.optim.AdamW(
                [named[name] for name in named if name not in matrices], rate, weight_decay=0, fused=True
            ),
        ]
        chances = np.sqrt([len(home.minute_weights) for home in homes])
        done = iter(range(steps))

        def batch_loss() -> Tensor:
            if (step := next(done)) and not step % _STEPS_BETWEEN_REPORTS:
                report(step)
            picks = self._rng.choice(len(homes), _STRETCHES, p=chances / chances.sum())
            return self._losses(_Batch.of([homes[index] for index in picks], self._rng)).sum()

        minimise(batch_loss, optimisers, steps)

    def network(self) -> Network:
        layers = {
            key.replace("/", "."): exported(layer, *((self._mean, self._scale) if key == "burst/0" else ()))
            for key, layer in self._layers.layers.items()
        }
        return Network(layers, self._names, OUTPUTS)
