"""From a method's loads to energy that adds up: appliances + always-on + other = consumption."""

import numpy as np

from wattsplit.core.arrays import Floats, Times
from wattsplit.core.recording import Rows
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS, QUARTER_MS, Span
from wattsplit.engine.judge.minutes import Minutes
from wattsplit.engine.mains import Mains
from wattsplit.engine.model import Supply
from wattsplit.engine.steps import Steps, all_times
from wattsplit.engine.supply import hidden_supply_j, is_obscured, while_the_battery_is_empty
from wattsplit.engine.usage import JOULES_PER_KWH, PIECE, QUARTER, Energy, Usage, make_rows, power_of
from wattsplit_shared.channel import BATTERY, SOLAR

ALWAYS_ON_LOOKBACK_MS = 12 * HOUR_MS
_ALWAYS_ON_PERCENTILE = 2
_LEAST_SWITCHING_W = 15
_LEAST_SWITCHING_MINUTES = 10
_STEADY_LOWS = 0.1  # their spread, over their distance from the mean. Noise alone gives 0.2 and more.


def account(mains: Mains, runs: Rows, pieces: Rows, supply: Supply, span: Span) -> Usage:
    """Cut the loads down to what the mains held, and add everything up by quarter of an hour."""
    minute_ms = mains.minutes["t_ms"]
    obscured = is_obscured(minute_ms, mains, supply)
    loads = _within_mains(mains, pieces, obscured)
    ids = np.array(sorted(loads), np.int64)

    def per_minute_j(steps: Steps) -> Floats:
        return steps.joules(minute_ms, minute_ms + MINUTE_MS)

    covered_s = mains.minutes["covered_ms"] / 1000
    import_j, export_j = (mains.minutes[column] * mains.power_factor for column in ("import_j", "export_j"))
    solar_j, battery_j = (
        sum(map(per_minute_j, mains.steps_of(role).values()), np.zeros(len(minute_ms))) for role in (SOLAR, BATTERY)
    )
    measured_j = np.maximum(import_j - export_j + solar_j + battery_j, 0.0)
    if not mains.steps_of(SOLAR) and not mains.steps_of(BATTERY):
        measured_j = import_j
    load_j = np.array([per_minute_j(loads[key]) * mains.power_factor for key in ids]).reshape(len(ids), len(minute_ms))
    level_w = np.maximum(measured_j / covered_s - _switching_w(mains) * mains.power_factor, 0.0)
    shows_base_load = ~obscured & (export_j <= solar_j + battery_j)
    if supply.hidden_battery:
        shows_base_load = while_the_battery_is_empty(shows_base_load, level_w)
    base_j = _always_on_w(minute_ms, level_w, shows_base_load) * covered_s
    # Behind unmeasured solar, the home used at least what was recognised.
    unseen_j = np.maximum(load_j.sum(axis=0) + base_j - measured_j, 0.0) * obscured
    total_j = measured_j + hidden_supply_j(unseen_j, mains, supply)
    load_j *= np.minimum(total_j / np.maximum(load_j.sum(axis=0), 1e-9), 1.0)
    base_j = np.clip(total_j - load_j.sum(axis=0), 0.0, base_j)

    firsts = np.flatnonzero(np.diff(minute_ms // QUARTER_MS, prepend=-1))
    balance_kwh = (np.add.reduceat(j, firsts) / JOULES_PER_KWH for j in (total_j, import_j, export_j, solar_j, base_j))
    quarter_ms = minute_ms[firsts] // QUARTER_MS * QUARTER_MS
    quarters = make_rows(QUARTER, quarter_ms, np.add.reduceat(covered_s, firsts), *balance_kwh)
    energy = Energy(quarters, ids, np.add.reduceat(load_j, firsts, axis=1).T / JOULES_PER_KWH)

    runs = runs[np.argsort(runs["start_ms"], kind="stable")]
    for key, steps in loads.items():
        own = np.flatnonzero(runs["appliance_id"] == key)
        # Runs of one appliance that overlap must not count the same energy twice.
        from_ms = np.maximum(runs["start_ms"][own], np.maximum.accumulate(np.append(0, runs["end_ms"][own]))[:-1])
        runs["kwh"][own] = steps.joules(from_ms, np.maximum(runs["end_ms"][own], from_ms)) / JOULES_PER_KWH
    pieces = np.concatenate([np.empty(0, PIECE), *(as_pieces(key, steps) for key, steps in loads.items())])
    return Usage(span, runs[runs["kwh"] > 0], pieces, energy).between(span)


def as_pieces(appliance_id: int, steps: Steps) -> Rows:
    on = np.flatnonzero(steps.watts[:-1] > 0)
    return make_rows(PIECE, appliance_id, steps.t_ms[on], steps.t_ms[on + 1], steps.watts[on])


def _within_mains(mains: Mains, pieces: Rows, obscured: np.ndarray) -> dict[int, Steps]:
    consumption = mains.consumption
    t_ms = all_times([consumption.t_ms, np.sort(pieces["start_ms"]), np.sort(pieces["end_ms"])])
    room_w = consumption.at(t_ms)
    minute = np.searchsorted(mains.minutes["t_ms"], t_ms, side="right") - 1
    room_w = np.where(np.isnan(room_w), 0.0, np.where(obscured[minute], np.inf, np.maximum(room_w, 0.0)))
    share = np.minimum(room_w / np.maximum(power_of(pieces).at(t_ms, 0.0), 1e-9), 1.0)
    changes = np.flatnonzero(np.diff(share, prepend=-1.0))
    allowed = Steps(t_ms[changes], share[changes])
    loads = {}
    for key in np.unique(pieces["appliance_id"]):
        wanted = power_of(pieces[pieces["appliance_id"] == key])
        own_ms = all_times([wanted.t_ms, allowed.t_ms])
        watts = (wanted.at(own_ms, 0.0) * allowed.at(own_ms, 0.0)).round(1)
        changes = np.flatnonzero(np.diff(watts, prepend=0.0))
        loads[int(key)] = Steps(own_ms[changes], watts[changes])
    return loads


def _switching_w(mains: Mains) -> Floats:
    """For each minute, the mean power of a load that keeps switching within minutes, so that no mean is without it.

    It shows as quarters of an hour in which every minute comes down to the same level, well below its mean.
    """
    minutes = Minutes(mains.minutes)
    firsts = minutes.firsts_of_each(QUARTER_MS)
    counts = np.diff(firsts, append=len(minutes))
    above_low_w = minutes.mean_w - minutes.low_w
    low_w, low_squared, depth_w = (
        np.add.reduceat(values, firsts) / counts for values in (minutes.low_w, minutes.low_w**2, above_low_w)
    )
    steady = low_squared - low_w**2 < (_STEADY_LOWS * depth_w) ** 2
    throughout = np.minimum.reduceat(above_low_w, firsts) >= _LEAST_SWITCHING_W
    return above_low_w * np.repeat(steady & throughout & (counts >= _LEAST_SWITCHING_MINUTES), counts)


def _always_on_w(minute_ms: Times, mean_w: Floats, usable: np.ndarray) -> Floats:
    """For each UTC day, the level that consumption hardly ever falls below, in that day and the night before it.

    If the day's readings end before noon, it also takes in the time of the day before. If they begin so late that it
    has under 24 hours of them, it takes in the next day.
    """
    days, day_of = np.unique(minute_ms // DAY_MS, return_inverse=True)
    from_ms, until_ms = days * DAY_MS - ALWAYS_ON_LOOKBACK_MS, (days + 1) * DAY_MS
    from_ms -= DAY_MS * (minute_ms[np.searchsorted(minute_ms, until_ms) - 1] < from_ms + DAY_MS)
    until_ms += DAY_MS * (minute_ms[np.searchsorted(minute_ms, from_ms)] > until_ms - DAY_MS)
    minute_ms, mean_w = minute_ms[usable], mean_w[usable]
    firsts, lasts = np.searchsorted(minute_ms, from_ms), np.searchsorted(minute_ms, until_ms)
    levels_w = [
        np.percentile(mean_w[first:last], _ALWAYS_ON_PERCENTILE) if last > first else 0.0
        for first, last in zip(firsts, lasts, strict=True)
    ]
    return np.array(levels_w)[day_of]
