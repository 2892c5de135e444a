"""Following the loads that are on, one step of the mains at a time."""

from itertools import combinations
from math import log

import numpy as np
from msgspec import Struct

from wattsplit.core.span import DAY_MS, MINUTE_MS, SECOND_MS
from wattsplit.engine.supply import in_daylight
from wattsplit.service.live.catalogue import Catalogue
from wattsplit.service.live.messages import MAX_CHANNELS, Live
from wattsplit.service.live.recognition import NOBODY, recognise
from wattsplit_shared.channel import BATTERY, GRID, SOLAR, SUBMETER

STALE_MS = 6 * MINUTE_MS  # agents speak once a minute, or with each reading of a slower meter
SMALLEST_LOAD_W = 30.0

_SIGNS = {GRID: 1, SOLAR: 1, BATTERY: 1, SUBMETER: -1}
_TOGETHER_MS = 3 * SECOND_MS
_COMPARE_EVERY_MS = 20 * SECOND_MS  # lone readings come each second while watched, also in the midst of a transient
_MAX_LOADS = 24


class RunningLoad(Struct, array_like=True):
    since_ms: int
    watts: float
    appliance_id: int = NOBODY
    settled: bool = False  # the analysis has said whose it is


class MeterState(Struct, array_like=True):
    t_ms: int
    watts: float
    level_ms: int
    level_w: float  # what the channel showed when the loads were last brought up to date


class Tracker(Struct):
    meters: dict[str, MeterState] = {}  # totals, by channel label
    loads: list[RunningLoad] = []
    rising: bool = False  # the last load came from a lone reading, and a slow meter may not have shown all of it yet

    @property
    def t_ms(self) -> int:
        return self.meters[GRID].t_ms if GRID in self.meters else 0

    def power_w(self, role: str) -> float | None:
        watts = [meter.watts for label, meter in self.meters.items() if role_of(label) == role]
        return sum(watts) if watts else None

    def take(self, message: Live, catalogue: Catalogue) -> None:
        """A message that was lost shows as a jump in level, so one that comes late or twice has nothing to add."""
        changes: list[tuple[int, str, float]] = []
        for label, watts in message.power_w.items():
            if watts is not None and role_of(label) in _SIGNS:
                changes += self._changes(label, watts, message)
        self.meters = {label: meter for label, meter in self.meters.items() if meter.t_ms > message.t_ms - STALE_MS}
        if not changes:
            return
        was_rising, self.rising = self.rising and not message.steps, False
        for t_ms, change_w in _simultaneous_joined(changes):
            if change_w >= SMALLEST_LOAD_W and was_rising and self.loads:
                self.loads[-1].watts += change_w
            elif change_w >= SMALLEST_LOAD_W:
                self.loads.append(RunningLoad(t_ms, change_w))
                self.rising = not message.steps
            elif change_w <= -SMALLEST_LOAD_W / 2:
                self._switch_off(-change_w)
        if GRID in self.meters:
            self.review(catalogue)

    def review(self, catalogue: Catalogue) -> None:
        """Drop what the mains cannot hold, and name the rest again: a "kettle" that stays on is something else."""
        self.loads = [load for load in self.loads[-_MAX_LOADS:] if load.since_ms > self.t_ms - DAY_MS]
        if not self.is_obscured(catalogue):
            level_w = sum(_SIGNS[role_of(label)] * meter.level_w for label, meter in self.meters.items())
            self._fit_within(max(level_w - 0.8 * catalogue.always_on_w, 0.0))
        taken = [(load.appliance_id, load.watts) for load in self.loads if load.settled]
        for load in reversed(self.loads):
            if not load.settled:
                load.appliance_id = recognise(catalogue, load.watts, (self.t_ms - load.since_ms) / 1000, taken)
                taken.append((load.appliance_id, load.watts))

    def is_obscured(self, catalogue: Catalogue) -> bool:
        """Whether solar panels or a battery that nothing measures may be supplying the home."""
        supply = catalogue.supply
        if supply.hidden_battery and self.meters[GRID].watts < SMALLEST_LOAD_W:
            return True
        return supply.solar_noon_s is not None and bool(in_daylight(np.array([self.t_ms]), supply)[0])

    def _changes(self, label: str, watts: float, message: Live) -> list[tuple[int, str, float]]:
        steps = [step for step in message.steps if step.channel == label]
        meter = self.meters.get(label)
        if meter is None or meter.t_ms <= message.t_ms - STALE_MS:
            if label == GRID:
                self.loads = []
            if meter is None and len(self.meters) >= MAX_CHANNELS:
                return []
            meter = self.meters[label] = MeterState(0, watts, 0, steps[0].before_w if steps else watts)
        if message.t_ms < meter.t_ms or (message.t_ms == meter.t_ms and not steps):
            return []
        meter.t_ms, meter.watts = message.t_ms, watts
        if not steps and message.t_ms - meter.level_ms < _COMPARE_EVERY_MS:
            return []
        levels = [(step.t_ms, level_w) for step in steps for level_w in (step.before_w, step.after_w)]
        changes = []
        for t_ms, level_w in levels or [(message.t_ms, watts)]:
            changes.append((min(t_ms, message.t_ms), label, _SIGNS[role_of(label)] * (level_w - meter.level_w)))
            meter.level_ms, meter.level_w = message.t_ms, level_w
        return changes

    def _switch_off(self, fall_w: float) -> None:
        """End the load of that size, or else the two that add up to it."""
        for count, tolerance in ((1, 0.25), (2, 0.1)):
            groups = combinations([load for load in self.loads if load.watts < 1.5 * fall_w + 20], count)
            group = min(groups, key=lambda loads: _misfit(sum(load.watts for load in loads), fall_w), default=())
            if group and _misfit(sum(load.watts for load in group), fall_w) < tolerance:
                for load in group:
                    self.loads.remove(load)
                return

    def _fit_within(self, room_w: float) -> None:
        while self.loads and (excess_w := sum(load.watts for load in self.loads) - room_w) > SMALLEST_LOAD_W:
            nearest = min(self.loads, key=lambda load: _misfit(load.watts, excess_w))
            if nearest.watts - excess_w < max(0.4 * nearest.watts, SMALLEST_LOAD_W):
                self.loads.remove(nearest)
            else:
                nearest.watts -= excess_w


def role_of(label: str) -> str:
    """A phase's label gives something that is no role."""
    return label.partition(":")[0]


def _misfit(one_w: float, other_w: float) -> float:
    """The relative difference, in which a few watts count for little."""
    return abs(log((one_w + 50) / (other_w + 50)))


def _simultaneous_joined(changes: list[tuple[int, str, float]]) -> list[tuple[int, float]]:
    """A cloud moves the solar and the grid channel at once, and switches nothing."""
    joined: list[tuple[int, float]] = []
    labels: set[str] = set()
    for t_ms, label, change_w in sorted(changes, key=lambda change: change[0]):
        if abs(change_w) < SMALLEST_LOAD_W / 2:
            continue
        if joined and label not in labels and t_ms - joined[-1][0] <= _TOGETHER_MS:
            joined[-1] = (joined[-1][0], joined[-1][1] + change_w)
            labels.add(label)
        else:
            joined.append((t_ms, change_w))
            labels = {label}
    return joined
