"""Something that has been on far past its habit."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wattsplit.core import words
from wattsplit.core.arrays import Floats, Times
from wattsplit.core.kinds import UNKNOWN
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS, Span
from wattsplit.core.words import format_power
from wattsplit.engine.model import Appliance
from wattsplit.engine.steps import Steps
from wattsplit.engine.usage import JOULES_PER_KWH
from wattsplit.results.findings.finding import Finding
from wattsplit.results.findings.recent import Recent, falls_of

_FORGETTABLE = ("oven", "space_heater", "water_heater", "toaster", "kettle", "microwave", "tumble_dryer", UNKNOWN)
_SMALLEST_W = 500
_SMALLEST_UNKNOWN_W = 1000  # below it are pumps, fans and lights, which do run all day
_SHORTEST_MS = 3 * HOUR_MS  # a roast takes nearly as long
_THERMOSTAT_PAUSE_MS = 20 * MINUTE_MS
_FEWEST_USES = 3
_LEAST_MEAN_W = 100
_WORTH_TELLING_MS = 7 * DAY_MS
_SAME_SIZE = 0.15


@dataclass(frozen=True)
class UsualUses:
    """An appliance's runs, with those that only a thermostat parts joined."""

    appliance: Appliance
    start_ms: Times
    end_ms: Times
    kwh: Floats

    @classmethod
    def of(cls, recent: Recent, appliance: Appliance) -> "UsualUses":
        runs = recent.runs_of(appliance)
        before_ms = np.maximum.accumulate(np.append(0, runs["end_ms"]))[:-1]
        firsts = np.flatnonzero(runs["start_ms"] - before_ms > _THERMOSTAT_PAUSE_MS)
        end_ms, kwh = np.maximum.reduceat(runs["end_ms"], firsts), np.add.reduceat(runs["kwh"], firsts)
        return cls(appliance, runs["start_ms"][firsts], end_ms, kwh)

    def habit_ms(self, before_ms: int) -> Times:
        return (self.end_ms - self.start_ms)[self.start_ms < before_ms - _THERMOSTAT_PAUSE_MS]

    def is_outlasted_by(self, span: Span) -> bool:
        habit_ms = self.habit_ms(span.start_ms)
        return span.length_ms >= max(_SHORTEST_MS, 2 * habit_ms.max(initial=0))

    def has_state_of(self, watts: float) -> bool:
        return any(abs(state.watts - watts) <= _SAME_SIZE * watts for state in self.appliance.states)


def left_on(recent: Recent) -> Iterator[Finding]:
    """The latest case. It is urgent while it lasts."""
    everything = [UsualUses.of(recent, appliance) for appliance in recent.history.roster.appliances.values()]
    cases = [
        (uses, span, kwh)
        for uses, span, kwh in (*_long_uses(recent, everything), *_unfinished_uses(recent, everything))
        if _can_be_forgotten(uses.appliance)
        and len(uses.habit_ms(span.start_ms)) >= _FEWEST_USES
        and uses.is_outlasted_by(span)
    ]
    if not cases:
        return
    # Of several that it could be, the one that runs longest by habit is the easiest to forget.
    uses, span, kwh = max(cases, key=lambda case: (case[1].end_ms, np.median(case[0].habit_ms(case[1].start_ms))))
    appliance, habit_ms = uses.appliance, uses.habit_ms(span.start_ms)
    still_on = recent.is_current and span.end_ms >= recent.end_ms - _THERMOSTAT_PAUSE_MS
    usual_ms = float(np.median(habit_ms))
    extra_kwh = kwh * (1 - usual_ms / span.length_ms)
    yield recent.finding(
        "left_on",
        f"{appliance.name} {'may have been' if still_on else 'was'} left on",
        f"It {'has drawn' if still_on else 'drew'} about {format_power(kwh * JOULES_PER_KWH * 1000 / span.length_ms)} "
        f"for {words.duration(span.length_ms / 1000)}, from {recent.when(span.start_ms)}. It usually runs for "
        f"{words.duration(usual_ms / 1000)}, and its longest in {len(habit_ms)} uses was "
        f"{words.duration(habit_ms.max() / 1000)}. The extra {words.kwh(extra_kwh)}, once a month, "
        f"would be {words.kwh(12 * extra_kwh)} a year.",
        "Check whether it should still be on." if still_on else "If that was not meant, a timer would prevent it.",
        appliance=appliance,
        since_ms=span.start_ms,
        urgent=still_on,
        yearly_kwh=12 * extra_kwh,
    )


def _can_be_forgotten(appliance: Appliance) -> bool:
    least_w = _SMALLEST_UNKNOWN_W if appliance.type == UNKNOWN else _SMALLEST_W
    return appliance.type in _FORGETTABLE and any(state.watts >= least_w for state in appliance.states[:1])


def _long_uses(recent: Recent, everything: list[UsualUses]) -> Iterator[tuple[UsualUses, Span, float]]:
    for uses in everything:
        is_long = uses.end_ms - uses.start_ms >= _SHORTEST_MS
        for i in np.flatnonzero(is_long & (uses.end_ms > recent.end_ms - _WORTH_TELLING_MS)):
            yield uses, Span(int(uses.start_ms[i]), int(uses.end_ms[i])), float(uses.kwh[i])


def _unfinished_uses(recent: Recent, everything: list[UsualUses]) -> Iterator[tuple[UsualUses, Span, float]]:
    """The analysis makes no run of a load with no switch-off, or of one unlike any before, so look in the mains."""
    quarters = recent.energy.between(Span(recent.end_ms - _SHORTEST_MS, recent.end_ms)).quarters
    above_base_j = (quarters["total_kwh"] - quarters["always_on_kwh"]) * JOULES_PER_KWH
    if len(quarters) < 2 or np.mean(above_base_j < _LEAST_MEAN_W * quarters["covered_s"]) > 0.25:
        return
    minute_ms = np.arange(recent.end_ms - DAY_MS, recent.end_ms - MINUTE_MS, MINUTE_MS)
    mains = recent.history.mains_power(Span(int(minute_ms[0]), recent.end_ms))
    sizes_w = [uses.appliance.states[0].watts for uses in everything if _can_be_forgotten(uses.appliance)]
    for start_ms, watts, joules in (*_steady(mains, minute_ms), *_cycling(mains, sizes_w, recent.end_ms)):
        alike, span = [uses for uses in everything if uses.has_state_of(watts)], Span(start_ms, recent.end_ms)
        # It may be any appliance of its size, so it must outlast them all.
        if all(uses.is_outlasted_by(span) for uses in alike):
            yield from ((uses, span, joules / JOULES_PER_KWH) for uses in alike)


def _steady(mains: Steps, minute_ms: Times) -> Iterator[tuple[int, float, float]]:
    """The start, watts and joules of each rise that the mains has never given back."""
    watts = mains.at(minute_ms)
    minute_ms, watts = minute_ms[~np.isnan(watts)], watts[~np.isnan(watts)]
    floor_w = np.minimum.accumulate(watts[::-1])[::-1]
    # Over two minutes, because a meter of means spreads a step over two readings.
    held_w, rise_w = floor_w[2:] - floor_w[:-2], watts[2:] - watts[:-2]
    for i in np.flatnonzero((held_w >= _SMALLEST_W) & (held_w >= 0.7 * rise_w)):
        seconds = float(minute_ms[-1] - minute_ms[i]) / 1000
        if 60 * (len(watts) - i) >= 0.9 * seconds:
            yield int(minute_ms[i + 1]), float(rise_w[i]), float(min(held_w[i], rise_w[i])) * seconds


def _cycling(mains: Steps, sizes_w: list[float], end_ms: int) -> Iterator[tuple[int, float, float]]:
    """The same for switch-offs of one of these sizes that follow each other, as a thermostat's do, up to the end."""
    fall_ms, fall_w = falls_of(mains)
    for watts in sizes_w:
        t_ms = np.append(fall_ms[np.abs(fall_w - watts) <= _SAME_SIZE * watts], end_ms)
        start_ms = int(t_ms[np.flatnonzero(np.diff(t_ms, prepend=0) > _THERMOSTAT_PAUSE_MS)[-1]])
        if end_ms - start_ms >= _SHORTEST_MS:
            seen_w = mains.at(np.arange(start_ms, end_ms, 7 * SECOND_MS))
            duty = np.mean(seen_w > np.nanquantile(seen_w, 0.1) + 0.7 * watts)
            yield start_ms, watts, float(duty * watts * (end_ms - start_ms) / 1000)
