"""Single uses of appliances, with what each cost."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from wattsplit.core.arrays import Floats
from wattsplit.core.clock import Clock
from wattsplit.core.recording import Rows
from wattsplit.core.span import DAY_MS, QUARTER_MS, Span
from wattsplit.engine.steps import Steps
from wattsplit.results.history import History
from wattsplit.results.tariffs import Tariffs


@dataclass(frozen=True)
class Run:
    """One use of an appliance: a boil, a compressor cycle, a whole wash. `watts` is the power of its main state."""

    appliance_id: int
    start: datetime
    end: datetime
    duration_s: float
    watts: float
    kwh: float
    cost: float | None


def latest_runs(history: History, span: Span, count: int, appliance_id: int | None = None) -> Rows:
    """The last `count` runs that start in the span, the latest first. It reads back no further than it must."""
    span = span.within(history.extent or Span(0, 0))
    parts, end_ms, reach_ms = [history.runs(Span(0, 0))], span.end_ms, 7 * DAY_MS
    while end_ms > span.start_ms and sum(map(len, parts)) < count:
        runs = history.runs(Span(max(end_ms - reach_ms, span.start_ms), end_ms))
        parts.append((runs if appliance_id is None else runs[runs["appliance_id"] == appliance_id])[::-1])
        end_ms, reach_ms = end_ms - reach_ms, 8 * reach_ms
    return np.concatenate(parts)[:count]


def run_costs(history: History, tariffs: Tariffs, runs: Rows) -> Floats:
    """NaN without a tariff. A run's energy is priced in the quarters in which its appliance drew it."""
    costs = np.full(len(runs), np.nan)
    if not tariffs or not len(runs):
        return costs
    energy = history.energy(Span(int(runs["start_ms"].min()), int(runs["end_ms"].max())).rounded_out(QUARTER_MS))
    price = tariffs.rates(history, energy.quarters).use_price
    t_ms = np.append(energy.quarters["t_ms"], energy.quarters["t_ms"][-1:] + QUARTER_MS)
    for key, kwh in zip(energy.appliance_ids, energy.appliance_kwh.T, strict=True):
        own = np.flatnonzero(runs["appliance_id"] == key)
        if len(own):
            start_ms, end_ms = runs["start_ms"][own], runs["end_ms"][own]
            priced_kwh, spent = (
                Steps(t_ms, np.append(values, 0.0)).joules(start_ms, end_ms)
                for values in (kwh * ~np.isnan(price), kwh * price)
            )
            costs[own] = runs["kwh"][own] * spent / np.where(priced_kwh > 0, priced_kwh, np.nan)
    return costs


def describe_runs(history: History, tariffs: Tariffs, runs: Rows) -> list[Run]:
    clock = Clock(history.settings.timezone)
    costs = run_costs(history, tariffs, runs).round(6)
    return [
        Run(
            key,
            clock.moment(start_ms),
            clock.moment(end_ms),
            (end_ms - start_ms) / 1000,
            round(watts, 1),
            round(kwh, 6),
            None if np.isnan(cost) else cost,
        )
        for (key, start_ms, end_ms, watts, kwh), cost in zip(runs.tolist(), costs.tolist(), strict=True)
    ]
