"""What phases and reactive power say about a switch, where the meter gives them."""

from dataclasses import dataclass

import numpy as np

from wattsplit.core.arrays import Floats, Indices
from wattsplit.engine.auto.candidates import Candidates
from wattsplit.engine.auto.trace import Trace
from wattsplit.engine.mains import Mains
from wattsplit.engine.steps import Steps
from wattsplit_shared.tables import SAMPLES

_NOISE_W = 25.0
_SHARE_TOLERANCE = 0.25  # of a switch, by which a phase or the vars may differ between its two ends
_MOST_DISAGREEMENT = 4.0  # in log odds


@dataclass(frozen=True)
class Electrical:
    levels: Floats | None = None  # at each point of the trace: the power on phases 1 to 3, then the reactive power

    @classmethod
    def of(cls, mains: Mains, trace: Trace) -> "Electrical":
        samples = mains.grid[SAMPLES]
        if not mains.phases and not samples["reactive_dvar"].any():
            return cls()
        levels = np.zeros((len(trace.t_ms), 4))
        for column, steps in [*enumerate(mains.phases), (3, Steps(samples["t_ms"], samples["reactive_dvar"] / 10))]:
            levels[:, column] = np.nan_to_num(steps.at(trace.t_ms))
        return cls(levels)

    def fingerprint(self, before: Indices, after: Indices, size_w: Floats) -> Floats:
        """Each phase's share of a change of `size_w`, and its vars per watt. All zero where the meter has neither."""
        if self.levels is None:
            return np.zeros((len(size_w), 4))
        return np.clip((self.levels[after] - self.levels[before]) / size_w[:, None], -2, 2)

    def disagreement(self, pairs: Candidates) -> Floats | float:
        """Log odds against a pair whose rise and fall are on different phases, or differ in power factor."""
        if self.levels is None:
            return 0.0
        rises, falls = pairs.rises, pairs.falls
        difference = self.fingerprint(rises.before, rises.after, rises.size_w)
        difference -= self.fingerprint(falls.after, falls.before, falls.size_w)
        tolerance = _SHARE_TOLERANCE + _NOISE_W / np.minimum(rises.size_w, falls.size_w)
        return np.minimum((difference**2).sum(axis=1) / tolerance**2, _MOST_DISAGREEMENT)
