"""What `replay` must know of a channel before it sends it, gathered in memory that does not grow with the file."""

import operator
from collections import Counter
from itertools import accumulate, pairwise
from pathlib import Path

from wattsplit_edge.errors import AgentError
from wattsplit_shared.channel import longest_silence_ms
from wattsplit_shared.log_habits import MAY_BE_ENERGY_MS, OTHER_PACE, ROWS_OF_A_PACE, is_change_only

_ROWS_TO_JUDGE = 2000
_SAMPLED_TIMES = 1000
_LEAST_PEAK_W = 30
_MOST_AT_A_SLOWER_PACE = 0.01  # of the log's time; so little is left as gaps


class Survey:
    def __init__(self) -> None:
        self.readings = self.last_ms = 0
        self.head_ms: list[int] = []
        self.some_ms: list[int] = []  # an even sample
        self.extremes_ms: list[int] = []
        self.extremes_w: list[float] = []
        self._head_w: list[float] = []
        self._stride = 1
        self._steps: Counter[int] = Counter()
        self._paces_ms: Counter[int] = Counter()  # the time spent at each slow pace
        self._pace_ms = self._rows_at_pace = 0

    def add(self, t_ms: list[int], watts: list[float]) -> None:
        steps_ms = list(map(operator.sub, t_ms, [self.last_ms, *t_ms]))[not self.readings :]
        for step_ms, count in Counter(steps_ms).items():
            self._steps[_rounded(step_ms)] += count
        if max(steps_ms, default=0) > longest_silence_ms(1):
            self._follow_pace(steps_ms)
        if self.readings < _ROWS_TO_JUDGE:
            self.head_ms += t_ms
            self._head_w += watts
        self.some_ms += t_ms[-self.readings % self._stride :: self._stride]
        if len(self.some_ms) > 2 * _SAMPLED_TIMES:
            self.some_ms, self._stride = self.some_ms[::2], 2 * self._stride
        self.extremes_ms = [min(t_ms + self.extremes_ms), max(t_ms + self.extremes_ms)]
        self.extremes_w = [min(watts + self.extremes_w), max(watts + self.extremes_w)]
        self.readings, self.last_ms = self.readings + len(t_ms), t_ms[-1]

    def period_ms(self) -> int:
        """The median step."""
        steps_ms = sorted(self._steps)
        totals = accumulate(map(self._steps.__getitem__, steps_ms))
        return next((ms for ms, total in zip(steps_ms, totals) if 2 * total >= self.readings - 1), 1000)

    def check_pace(self) -> None:
        """A channel has one period, and a longer silence is a gap. So a log whose values hold longer is not sent."""
        changes_w = [abs(after - before) for before, after in pairwise(self._head_w)]
        if is_change_only([after - before for before, after in pairwise(self.head_ms)], changes_w):
            raise ValueError("it is written only when the value changes")
        silence_ms = longest_silence_ms(self.period_ms())
        slower_ms = sum(spent_ms for pace_ms, spent_ms in self._paces_ms.items() if pace_ms > silence_ms)
        if slower_ms and slower_ms > _MOST_AT_A_SLOWER_PACE * (self.last_ms - self.head_ms[0]):
            raise ValueError("its rows come at a slower pace for part of the time")

    def check_is_watts(self, path: Path) -> None:
        """For a column that states no unit."""
        head_w = self._head_w
        if len(set(head_w)) > 20 and all(map(operator.le, head_w, head_w[1:])):
            raise ValueError("its values only rise, like an energy counter")
        if self.period_ms() >= MAY_BE_ENERGY_MS:
            raise ValueError("its rows are so far apart that they may be energy, and it states no unit")
        if 0 < max(map(abs, self.extremes_w), default=0) < _LEAST_PEAK_W:
            raise AgentError(
                f"{path}: its values stay under {_LEAST_PEAK_W}: give --unit kW, or --unit W if that is so"
            )

    def _follow_pace(self, steps_ms: list[int]) -> None:
        for step_ms in steps_ms:
            if not self._pace_ms / OTHER_PACE <= step_ms <= self._pace_ms * OTHER_PACE:
                self._pace_ms, self._rows_at_pace = step_ms, 0
            self._rows_at_pace += 1
            if self._rows_at_pace >= ROWS_OF_A_PACE:
                rows = ROWS_OF_A_PACE if self._rows_at_pace == ROWS_OF_A_PACE else 1
                self._paces_ms[_rounded(step_ms)] += rows * step_ms


def _rounded(step_ms: int) -> int:
    """To three digits, so that there are few different steps."""
    return round(step_ms, 3 - len(str(step_ms)))
