"""Bringing the verdict up to date.

Each UTC day is judged by itself, from the readings within REACH_MS of it and the verdict on the day before. So the
verdict depends on the readings alone, and not on the pieces in which they arrived.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from wattsplit.core.recording import Recording
from wattsplit.core.span import DAY_MS, Span
from wattsplit.engine.judge.finding import REACH_MS, RULES_VERSION, find_faults
from wattsplit.engine.judge.mending import mended
from wattsplit.engine.model import Fault, Verdict


class Judge:
    """It lasts for one update, in which the stored readings do not change."""

    def __init__(self, read: Callable[[Span], Recording], days: Sequence[int], stored: Verdict) -> None:
        """`days` lists in order every UTC day with data."""
        self._read, self._days, self._is_outdated = read, list(days), stored.version != RULES_VERSION
        self._faults: dict[int, list[Fault]] = defaultdict(list)
        self._judged: set[int] = set()
        for fault in stored.faults:
            for day in _days_of(Span(fault.start_ms, fault.end_ms)):
                start_ms, end_ms = _span_of(day).within(Span(fault.start_ms, fault.end_ms))
                self._faults[day].append(replace(fault, start_ms=start_ms, end_ms=end_ms))

    @property
    def verdict(self) -> Verdict:
        return Verdict(RULES_VERSION, self._faults_on(self._days))

    def reopened(self, changed: Span | None) -> Span | None:
        """What to analyse again: the changed time, and the days near it on which the verdict is now another."""
        if self._is_outdated and self._days:
            return Span(_span_of(self._days[0]).start_ms, _span_of(self._days[-1]).end_ms)
        if changed is None:
            return None
        whole_days = changed.rounded_out(DAY_MS)
        earlier = self._revised(Span(whole_days.start_ms - REACH_MS, whole_days.start_ms + DAY_MS))
        start_ms, end_ms = min([changed.start_ms, *(day * DAY_MS for day in earlier)]), changed.end_ms
        following = Span(whole_days.end_ms - DAY_MS, whole_days.end_ms + REACH_MS)
        while later := self._revised(following):
            end_ms = max(end_ms, _span_of(later[-1]).end_ms)
            following = Span(following.end_ms, following.end_ms + REACH_MS)
        return Span(start_ms, end_ms)

    def read(self, span: Span) -> Recording:
        """The recording in the span, with its faults mended."""
        recording = self._judge(span) or self._read(span)
        return mended(recording.between(span), self._faults_on(_days_of(span)))

    def _revised(self, span: Span) -> list[int]:
        """Judge the span's days, and return those on which the verdict changes."""
        before = {day: set(self._faults[day]) for day in self._with_data(span)}
        self._judge(span)
        return [day for day, faults in before.items() if faults != set(self._faults[day])]

    def _judge(self, span: Span) -> Recording | None:
        """Returns the recording around the span, if it had to be read."""
        days = self._with_data(span)
        if self._judged.issuperset(days):
            return None
        recording = self._read(span.rounded_out(DAY_MS).widened(REACH_MS))
        for day in days:
            if day not in self._judged:
                nearby = recording.between(_span_of(day).widened(REACH_MS))
                faults = find_faults(nearby, _span_of(day), self._faults[day - 1])
                if set(faults) != set(self._faults[day]):
                    self._judged.discard(day + 1)
                self._faults[day] = faults
                self._judged.add(day)
        return recording

    def _with_data(self, span: Span) -> list[int]:
        days = _days_of(span)
        return [day for day in self._days if day in days]

    def _faults_on(self, days: Iterable[int]) -> tuple[Fault, ...]:
        """In time order. A fault that goes on through midnight is one fault, unless it counts its readings."""
        joined: list[Fault] = []
        open_ended: dict[tuple[str, str, float, int], int] = {}
        for day in days:
            for fault in sorted(self._faults[day], key=lambda one: (one.start_ms, one.channel, one.kind)):
                alike = (fault.kind, fault.channel, fault.size)
                place = len(joined) if fault.readings else open_ended.pop((*alike, fault.start_ms), len(joined))
                if place < len(joined):
                    joined[place] = replace(joined[place], end_ms=fault.end_ms)
                else:
                    joined.append(fault)
                open_ended[*alike, fault.end_ms] = place
        return tuple(joined)


def _span_of(day: int) -> Span:
    return Span(day * DAY_MS, (day + 1) * DAY_MS)


def _days_of(span: Span) -> range:
    return range(span.start_ms // DAY_MS, -(-span.end_ms // DAY_MS))
