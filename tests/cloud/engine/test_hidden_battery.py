"""What is concluded about a battery that nothing measures, and about the use behind it."""

import numpy as np
import pytest

from benchmarks import sound_meters
from tests.cloud.engine.homes import grid
from tests.cloud.engine.judge.test_rules import DAY_ROWS, family, plain_w
from wattsplit.engine.accounting import account
from wattsplit.engine.mains import Mains
from wattsplit.engine.model import Supply
from wattsplit.engine.supply import assess_supply
from wattsplit.engine.usage import PIECE, RUN
from wattsplit.extraction import extract


@pytest.mark.parametrize(
    ("change", "has_panels"),
    [
        (sound_meters.with_a_slow_battery, False),
        (sound_meters.with_solar_and_a_late_battery, True),
        (sound_meters.with_a_hunting_battery, True),
    ],
)
def test_a_late_battery_is_noticed_and_so_are_only_real_panels(change, has_panels):
    for seed in range(3):
        meter = change(family(seed, period_s=10), np.random.default_rng(seed))
        supply = assess_supply(Mains(extract(meter.readings(), deltas=False)), Supply())
        assert (supply.hidden_battery, supply.solar_noon_s is not None) == (True, has_panels)


@pytest.mark.parametrize(("empty_hours", "always_on_w"), [(0, 0), (6, 130)])
def test_always_on_behind_a_battery_is_neither_a_large_loads_excess_nor_its_charging(empty_hours, always_on_w):
    load_w = plain_w(4)
    hour = np.arange(len(load_w)) % DAY_ROWS / 60
    on_battery_w = np.maximum(load_w - 2000, 0) + np.random.default_rng(0).normal(0, 4, len(hour))
    grid_w = np.select([hour < empty_hours, hour > 19], [load_w, load_w + 2500], on_battery_w)
    recording = extract([grid(grid_w, 60)], deltas=False)
    mains, no_runs, no_pieces = Mains(recording), np.empty(0, RUN), np.empty(0, PIECE)
    quarters = account(mains, no_runs, no_pieces, assess_supply(mains, Supply()), recording.extent()).energy.quarters
    assert quarters["always_on_kwh"].max() * 4000 == pytest.approx(always_on_w, abs=3)
