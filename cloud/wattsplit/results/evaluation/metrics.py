"""One appliance's true power, and the measures of an answer against it. Equations are the STS-UGSP paper's."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wattsplit.core.arrays import Floats, Times
from wattsplit.engine.steps import Steps
from wattsplit.engine.usage import JOULES_PER_KWH

_LEAST_ON_W = 20.0


class EventCounts(NamedTuple):
    hits: int
    found: int
    true: int

    @property
    def precision(self) -> float:
        """Eq. 11."""
        return self.hits / max(self.found, 1)

    @property
    def recall(self) -> float:
        """Eq. 12."""
        return self.hits / max(self.true, 1)

    @property
    def f_measure(self) -> float:
        """The harmonic mean of the two, which Eq. 13 misprints."""
        return 2 * self.hits / max(self.found + self.true, 1)


@dataclass(frozen=True)
class Scores:
    events: EventCounts
    acc: float  # Eq. 14
    mae_w: float  # the mean absolute error
    sae: float  # the error of the total energy, as a share of it
    sample_f1: float  # of on and off, reading by reading
    sample_accuracy: float  # likewise: Eq. 7 of the spectral clustering paper
    kwh: float


class Truth:
    """A sub-meter. Readings that it missed count in no measure."""

    def __init__(self, t_ms: Times, seconds: Floats, watts: Floats, tolerance_ms: int, on_w: float | None) -> None:
        """Each reading stands for so many `seconds`. The appliance is on above `on_w`."""
        known = ~np.isnan(watts)
        self.t_ms, self.seconds, self.watts = t_ms[known], seconds[known], np.maximum(watts[known], 0.0)
        self.kwh = float(self.watts @ self.seconds) / JOULES_PER_KWH
        self.on_w = main_state_threshold_w(self.watts, self.seconds) if on_w is None else on_w
        self._tolerance_ms = tolerance_ms
        self._switches = _switches(self.t_ms, self.watts > self.on_w)

    def count_events(self, found: Steps) -> EventCounts:
        """Switch-ons and switch-offs, paired one to one with the true ones within the tolerance."""
        # Only the first reading, and those at which the answer has changed, need looking at.
        rows = np.unique(np.append(np.searchsorted(self.t_ms, found.t_ms), 0))
        t_ms = self.t_ms[rows[rows < len(self.t_ms)]]
        switches = _switches(t_ms, found.at(t_ms, 0.0) > self.on_w)
        hits = sum(_pair_up(*times, self._tolerance_ms) for times in zip(switches, self._switches, strict=True))
        return EventCounts(hits, sum(map(len, switches)), sum(map(len, self._switches)))

    def score(self, found: Steps) -> Scores:
        found_w = found.at(self.t_ms, 0.0)
        error_kwh = float(np.abs(found_w - self.watts) @ self.seconds) / JOULES_PER_KWH
        found_kwh = float(found_w @ self.seconds) / JOULES_PER_KWH
        is_on, seems_on = self.watts > self.on_w, found_w > self.on_w
        return Scores(
            events=self.count_events(found),
            acc=1 - error_kwh / (2 * self.kwh),
            mae_w=error_kwh * JOULES_PER_KWH / float(self.seconds.sum()),
            sae=abs(found_kwh - self.kwh) / self.kwh,
            sample_f1=EventCounts(int((is_on & seems_on).sum()), int(seems_on.sum()), int(is_on.sum())).f_measure,
            sample_accuracy=float((is_on == seems_on).mean()),
            kwh=found_kwh,
        )


def main_state_threshold_w(watts: Floats, seconds: Floats) -> float:
    """A third of the way from standby to the power below which half of the running energy is used."""
    standby_w = float(np.percentile(watts, 5)) if len(watts) else 0.0
    running = watts > standby_w + _LEAST_ON_W
    if not running.any():
        return standby_w + _LEAST_ON_W
    main_w = float(np.quantile(watts[running], 0.5, weights=(watts * seconds)[running], method="inverted_cdf"))
    return standby_w + max((main_w - standby_w) / 3, _LEAST_ON_W)


def percent_noisy(mains_w: Floats, known_w: Floats, seconds: Floats) -> float:
    """Eq. 10: the percentage of the mains that the known appliances do not explain."""
    rest = np.abs(mains_w - np.nan_to_num(known_w)) @ seconds
    return 100 * float(rest) / max(float(np.abs(mains_w) @ seconds), 1e-9)


def _switches(t_ms: Times, is_on: NDArray[np.bool_]) -> tuple[Times, Times]:
    return t_ms[1:][is_on[1:] > is_on[:-1]], t_ms[1:][is_on[1:] < is_on[:-1]]


def _pair_up(found_ms: Times, true_ms: Times, tolerance_ms: int) -> int:
    """Each found event takes the earliest true one within reach that is still free, which makes the most pairs."""
    firsts = np.searchsorted(true_ms, found_ms - tolerance_ms)
    ends = np.searchsorted(true_ms, found_ms + tolerance_ms, side="right")
    pairs = free = 0
    for first, end in zip(firsts[firsts < ends].tolist(), ends[firsts < ends].tolist(), strict=True):
        if max(first, free) < end:
            pairs, free = pairs + 1, max(first, free) + 1
    return pairs
