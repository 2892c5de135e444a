"""Simulated homes to learn from, with some appliances replaced by recordings of real ones."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from training.known import KnownHome, Metered
from training.recorded import is_recorded, recorded_uses
from wattsplit.simulate.catalogue import MODELS, furnish
from wattsplit.simulate.circumstances import DAY_S
from wattsplit.simulate.home import simulate_home, workshops
from wattsplit.simulate.meter import Meter, as_a_real_meter_reads

_PERIODS_S = (3, 3, 5, 6, 8, 8, 10, 10, 10, 15, 20, 30, 30, 30, 60, 60, 60, 60, 60, 60, 60)
_MOST_DAYS_PER_SECOND_OF_PERIOD = 6  # fast homes cost the most to simulate
_SHARE_OF_VA, _MOTORS, _LARGEST_MOTOR_W = 0.35, ("washing_machine", "tumble_dryer"), 700
_LOW_VOLTAGE_SHARE, _SOLAR_SHARE, _RECORDED_SHARE, _SHARE_WITH_GAPS = 0.42, 0.08, 0.22, 0.2


def simulated_home(seed: int, days: Sequence[int], traces: Path | None, stretch: float = 0) -> KnownHome:
    """Of one of the given lengths. `traces` is the folder of recorded appliances."""
    rng = np.random.default_rng([seed, 999])
    period_s, low_voltage = int(rng.choice(_PERIODS_S)), bool(rng.random() < _LOW_VOLTAGE_SHARE)
    length_days = min(int(rng.choice(days)), _MOST_DAYS_PER_SECOND_OF_PERIOD * period_s)
    home = simulated_readings(seed, length_days, period_s, low_voltage, traces, stretch)
    return KnownHome.of(home).placed(low_voltage, rng)


def simulated_readings(
    seed: int, days: int, period_s: int, low_voltage: bool, traces: Path | None, stretch: float = 0
) -> Metered:
    mains_v = 120 if low_voltage else 230
    shop = replace(next(workshops(seed, days, mains_v, stretch)), rng=np.random.default_rng([seed, 998]))
    models = furnish(shop)
    recorded = [bool(traces) and is_recorded(shop, model) and shop.chance(_RECORDED_SHARE) for model in models]
    means = shop.chance(0.75 if period_s >= 15 else 0.3)
    home = simulate_home(
        seed,
        days,
        period_s,
        types=[model for model, taken in zip(models, recorded, strict=True) if not taken],
        mains_v=mains_v,
        solar_kw=shop.between(1.5, 6) * shop.chance(_SOLAR_SHARE),
        means=means,
        stretch=stretch,
    )
    loads, mains_w = [(name.rpartition("_")[0], watts) for name, watts in home.truth.items()], home.mains_w
    meter = Meter((home.t_ms - home.t_ms[0]) / 1000, period_s if means else 1)
    for model, taken in zip(models, recorded, strict=True):
        if traces and taken:
            loads.append((MODELS[model].type, meter.read(recorded_uses(shop, model, traces)) * shop.around(1, 0.1)))
            mains_w = mains_w + loads[-1][1]
    if home.solar_w is None and shop.chance(_SHARE_OF_VA):  # a clamp with no voltage sensor
        apparent_va = np.hypot(mains_w, home.reactive_var * shop.between(0.6, 1.3))
        # Laundry's motors add most, so their labels include it. Otherwise their bursts would seem half spurious.
        extra_va, motors_w = (
            apparent_va - mains_w,
            [np.minimum(w, _LARGEST_MOTOR_W) if name in _MOTORS else 0 for name, w in loads],
        )
        per_motor_w = np.minimum(extra_va / (sum(motors_w) + 100), 1)
        mains_w, loads = (
            apparent_va,
            [(name, w + per_motor_w * own) for (name, w), own in zip(loads, motors_w, strict=True)],
        )
    mains_w, gain = as_a_real_meter_reads(shop, mains_w, period_s), shop.around(1, 0.035)
    kept = np.ones(len(mains_w), np.bool_)
    for _ in range(shop.count(1, days) * shop.chance(_SHARE_WITH_GAPS)):
        kept[shop.count(1, len(kept)) :][: int(min(shop.around(1500, 1.5), DAY_S / 3) / period_s)] = False
    kept_at = slice(None) if kept.all() else kept
    return Metered(
        home.t_ms[kept_at], period_s, gain * mains_w[kept_at], [(name, gain * w[kept_at]) for name, w in loads]
    )
