"""Bringing the verdict up to date.

Each UTC day is judged by itself, from the readings within REACH_MS of it and the verdict on the day before. So the
verdict depends on the readings alone, and not on the pieces in which they arrived. Only the last few
days of a live meter may lag, until the next midnight. A doubt reaches back further (`kinds.MAY_TURN_OUT`): a meter
that was still for days was stuck all along if it is found to be stuck at their end.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from wattsplit.core.recording import Recording
from wattsplit.core.span import DAY_MS, HOUR_MS, Span
from wattsplit.engine.judge import kinds
from wattsplit.engine.judge.finding import RULES_VERSION, find_faults
from wattsplit.engine.judge.hearing import REACH_MS
from wattsplit.engine.judge.mending import mended
from wattsplit.engine.model import Fault, Verdict

_LONGEST_LIVE_UPDATE_MS = 3 * HOUR_MS
_ENGINE_CONTEXT_MS = 12 * HOUR_MS  # the engine redoes the days so near to new readings, and reads so far around them


class Judge:
    """It lasts for one update, in which the stored readings do not change."""

    def __init__(
        self, read: Callable[[Span], Recording], days: Sequence[int], stored: Verdict, trust_sign: bool = False
    ) -> None:
        """`days` lists in order every UTC day with data."""
        self._read, self._days, self._trust_sign = read, list(days), trust_sign
        self._is_outdated = (stored.version, stored.trust_sign) != (RULES_VERSION, trust_sign)
        self._faults: dict[int, list[Fault]] = defaultdict(list)
        self._unheard = set(days if self._is_outdated else ())  # the days to judge before they are next read
        self._confirmed: set[int] = set()
        self._held_span, self._held = Span(0, 0), Recording({})
        for fault in stored.faults:
            for day in _days_of(Span(fault.start_ms, fault.end_ms)):
                start_ms, end_ms = _span_of(day).within(Span(fault.start_ms, fault.end_ms))
                self._faults[day].append(replace(fault, start_ms=start_ms, end_ms=end_ms))

    @property
    def verdict(self) -> Verdict:
        return Verdict(RULES_VERSION, self._faults_on(self._days), self._trust_sign)

    def reopened(self, changed: Span | None) -> Span | None:
        """What to analyse again: the changed time, and the days near it on which the verdict is now another."""
        if self._is_outdated and self._days:
            return Span(_span_of(self._days[0]).start_ms, _span_of(self._days[-1]).end_ms)
        if changed is None or not self._days or self._is_more_of_the_same(changed):
            return changed
        whole_days = changed.rounded_out(DAY_MS)
        # The last hours of the day before may have come as more of the same, unseen by the days before that one.
        before_ms = max((day * DAY_MS for day in self._days if day * DAY_MS < whole_days.start_ms), default=None)
        self._unheard.update(self._with_data(whole_days))
        from_ms = (whole_days.start_ms if before_ms is None else before_ms) - REACH_MS
        earlier = self._revised(Span(from_ms, whole_days.start_ms + DAY_MS))
        start_ms, end_ms = min([changed.start_ms, *(day * DAY_MS for day in earlier)]), changed.end_ms
        following = Span(whole_days.end_ms - DAY_MS, whole_days.end_ms + REACH_MS)
        while later := self._revised(following):
            if later[-1] * DAY_MS >= whole_days.end_ms:
                end_ms = _span_of(later[-1]).end_ms
            following = Span(following.end_ms, following.end_ms + REACH_MS)
        return Span(min([start_ms, *(day * DAY_MS for day in self._confirmed)]), end_ms)

    def read(self, span: Span) -> Recording:
        """The recording in the span, with its faults mended."""
        self._judge(span)
        return mended(self._stored(span), self._faults_on(_days_of(span)))

    def _is_more_of_the_same(self, changed: Span) -> bool:
        """Whether a live meter has only added to its latest day, and that day shows the same kinds of fault as before.

        The days before it then wait for midnight, and a sound meter is judged from what the engine reads anyway.
        """
        today = self._days[-1]
        if changed.start_ms // DAY_MS != today or not 0 < changed.length_ms <= _LONGEST_LIVE_UPDATE_MS:
            return False
        is_sound = not self._faults[today] and not self._faults[today - 1]
        context = changed.widened(_ENGINE_CONTEXT_MS).rounded_out(DAY_MS).widened(_ENGINE_CONTEXT_MS)
        nearby = self._stored(context if is_sound else _span_of(today).widened(REACH_MS))
        if not nearby.between(Span(today * DAY_MS, changed.start_ms)).extent():
            return False
        if is_sound and not self._faults_of(today, nearby):
            return True
        before = self._faults[today]
        faults = self._faults_of(today, self._stored(_span_of(today).widened(REACH_MS)))
        if {(one.kind, one.channel) for one in faults} != {(one.kind, one.channel) for one in before}:
            return False
        self._faults[today] = faults
        return True

    def _revised(self, span: Span) -> list[int]:
        """Judge the span's days, and return those on which the verdict changes."""
        before = {day: set(self._faults[day]) for day in self._with_data(span)}
        self._unheard.update(before)
        self._judge(span)
        return [day for day, faults in before.items() if faults != set(self._faults[day])]

    def _judge(self, span: Span) -> None:
        days = self._with_data(span)
        if self._unheard.isdisjoint(days):
            return
        self._judge_each(span)
        last = self._days.index(days[-1])
        while last + 1 < len(self._days) and self._is_in_doubt(self._days[last]):
            last += 1
            self._judge_each(_span_of(self._days[last]))
        for day, next_day in reversed(list(pairwise(self._days[: last + 1]))):
            self._confirm(day, next_day)

    def _is_in_doubt(self, day: int) -> bool:
        return any(one.kind in kinds.MAY_TURN_OUT for one in self._faults[day])

    def _confirm(self, day: int, next_day: int) -> None:
        for place, fault in enumerate(self._faults[day]):
            outcomes = kinds.MAY_TURN_OUT.get(fault.kind, ())
            for later in self._faults[next_day]:
                if later.kind in outcomes and (later.channel, later.size) == (fault.channel, fault.size):
                    self._faults[day][place] = replace(fault, kind=later.kind)
                    self._confirmed.add(day)
        if day in self._confirmed:
            explained = {(kinds.EXPLAINS.get(one.kind), one.channel) for one in self._faults[day]}
            self._faults[day] = [one for one in self._faults[day] if (one.kind, one.channel) not in explained]

    def _judge_each(self, span: Span) -> None:
        days = self._with_data(span)
        if self._unheard.isdisjoint(days):
            return
        recording = self._stored(span.rounded_out(DAY_MS).widened(REACH_MS))
        for day in days:
            if day in self._unheard:
                faults = self._faults_of(day, recording.between(_span_of(day).widened(REACH_MS)))
                if set(faults) != set(self._faults[day]):
                    self._unheard.add(day + 1)
                self._faults[day] = faults
                self._unheard.remove(day)

    def _faults_of(self, day: int, nearby: Recording) -> list[Fault]:
        return find_faults(nearby, _span_of(day), self._faults[day - 1], self._trust_sign)

    def _stored(self, span: Span) -> Recording:
        """As it was sent. The last stretch that was read is kept, since the engine asks for a part of it next."""
        if self._days:
            span = span.within(Span(span.start_ms, _span_of(self._days[-1]).end_ms))
        if span.within(self._held_span) != span:
            self._held_span, self._held = span, self._read(span)
        return self._held.between(span)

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
