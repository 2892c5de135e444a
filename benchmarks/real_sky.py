"""Cases with the sunshine of a real roof, whose clouds are gentler than the simulated ones.

REFIT's house 2 got panels in its last week, and its clamp shows their export as import. Nobody was at home for four of
those days, so the readings are nearly all sunshine.
"""

from functools import cache

import numpy as np
import polars as pl

from benchmarks.meter_faults import on_a_clamp_of_va, reversed_clamp, with_no_sign
from benchmarks.sound_meters import Change, Meter, on_a_phase_of_its_own
from benchmarks.stack import REFERENCE
from wattsplit.core.arrays import Floats, Times
from wattsplit.core.span import DAY_MS, HOUR_MS

PATH = REFERENCE / "homes/refit_2_30s/data.parquet"
_FIRST_DAY_MS, _DAYS = 1_432_425_600_000, 4  # from 24 May 2015
_SUNNY_HOURS = (5.2, 19.5)  # in UTC
_REACTIVE_VAR, _BASE_LOAD_W, _INVERTER_W = 310, 140, 3700


@cache
def _recorded() -> tuple[Floats, Floats]:
    """The time since the first day began, and what the panels gave."""
    rows = pl.read_parquet(PATH, columns=["t", "mains"]).drop_nulls().drop_nans()
    since_ms, read_va = rows["t"].to_numpy() * 1000.0 - _FIRST_DAY_MS, rows["mains"].to_numpy()
    hour = since_ms % DAY_MS / HOUR_MS
    export_w = np.sqrt(np.maximum(read_va**2 - _REACTIVE_VAR**2, 0)).clip(max=_INVERTER_W)
    export_w *= (hour > _SUNNY_HOURS[0]) & (hour < _SUNNY_HOURS[1])
    return since_ms, export_w + export_w.clip(max=_BASE_LOAD_W)


def _sunshine_w(t_ms: Times, rng: np.random.Generator) -> Floats:
    """Those days again and again, at any longitude, on a roof of half to twice the size."""
    since_ms = (t_ms + rng.integers(_DAYS * DAY_MS)) % (_DAYS * DAY_MS)
    return (rng.uniform(0.5, 2) * np.interp(since_ms, *_recorded())).round()


def with_real_sunshine(meter: Meter, rng: np.random.Generator) -> Meter:
    return Meter.sound(meter.t_ms, meter.period_ms, meter.true_w - _sunshine_w(meter.t_ms, rng))


def with_real_sunshine_alone_on_a_phase(meter: Meter, rng: np.random.Generator) -> Meter:
    return on_a_phase_of_its_own(meter, rng, with_real_sunshine)


def reversed_beside_real_sunshine(meter: Meter, rng: np.random.Generator) -> Meter:
    return reversed_clamp(with_real_sunshine(meter, rng), rng)


def unsigned_real_sunshine(meter: Meter, rng: np.random.Generator) -> Meter:
    return with_no_sign(with_real_sunshine(meter, rng))


def unsigned_real_sunshine_in_va(meter: Meter, rng: np.random.Generator) -> Meter:
    return on_a_clamp_of_va(meter, with_real_sunshine(meter, rng).true_w, rng)


REAL_SKY: list[Change] = [
    with_real_sunshine,
    with_real_sunshine_alone_on_a_phase,
    reversed_beside_real_sunshine,
    unsigned_real_sunshine,
    unsigned_real_sunshine_in_va,
]
