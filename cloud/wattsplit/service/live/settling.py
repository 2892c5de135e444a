"""Correcting live state with the analysis, which runs some minutes behind and has seen how loads ended."""

from dataclasses import dataclass

import numpy as np

from wattsplit.core.span import HOUR_MS, MINUTE_MS, Span
from wattsplit.engine.steps import Steps
from wattsplit.results.history import History
from wattsplit.service.live.catalogue import Catalogue
from wattsplit.service.live.recognition import NOBODY
from wattsplit.service.live.tracker import SMALLEST_LOAD_W, RunningLoad, Tracker

_LOOKBACK_MS = 12 * HOUR_MS
_SAME_SWITCH_MS = 90_000  # a slow meter spreads a step over two readings
_EDGE_MS = 2 * MINUTE_MS  # the last minute of a recording may be incomplete


@dataclass(frozen=True)
class Settled:
    """The end of the analysed time."""

    until_ms: int
    power: dict[int, Steps]

    @classmethod
    def of(cls, history: History) -> "Settled":
        end_ms = history.extent.end_ms if history.extent else 0
        power = history.appliance_power(Span(end_ms - _LOOKBACK_MS, end_ms))
        metered = history.model.submeter_ids.values()
        return cls(end_ms - _EDGE_MS, {key: steps for key, steps in power.items() if key not in metered})


def settle(tracker: Tracker, settled: Settled, catalogue: Catalogue) -> None:
    """End the loads that the analysis saw end, and give those that it saw go on to their appliances."""
    if not tracker.t_ms:
        return
    kept = []
    for load in tracker.loads:
        owner = _owner(load, settled)
        load.settled = owner != NOBODY
        if load.settled:
            load.appliance_id = owner
            if _power_at(settled.power[owner], settled.until_ms) < 0.25 * load.watts:
                continue
        kept.append(load)
    tracker.loads = kept
    tracker.review(catalogue)


def _owner(load: RunningLoad, settled: Settled) -> int:
    """The appliance whose power rose by about as much, at the same time."""
    if load.since_ms > settled.until_ms - _SAME_SWITCH_MS:
        return NOBODY
    best, least_error_w = NOBODY, 0.25 * load.watts + SMALLEST_LOAD_W / 2
    for key, steps in settled.power.items():
        first, last = np.searchsorted(steps.t_ms, (load.since_ms - _SAME_SWITCH_MS, load.since_ms + _SAME_SWITCH_MS))
        if last > first:
            rises_w = np.diff(steps.watts[first:last], prepend=steps.watts[first - 1] if first else 0.0)
            error_w = float(np.abs(rises_w - load.watts).min())
            if error_w < least_error_w:
                best, least_error_w = key, error_w
    return best


def _power_at(steps: Steps, t_ms: int) -> float:
    return float(steps.at(np.array([t_ms]), 0.0)[0])
