"""Whatever a meter sends, the engine ends, and its energy adds up."""

import msgspec
import numpy as np
import pytest

from tests.cloud.engine.homes import START_MS, analyse
from wattsplit.core.readings import Readings
from wattsplit.engine.model import HomeModel
from wattsplit.simulate import simulate_home
from wattsplit_shared.channel import ROLES, Channel


def odd_readings(rng, role, phase):
    period_s = float(rng.choice([0.1, 1, 3, 10, 60, 140, 900]))
    count = int(np.exp(rng.uniform(0, np.log(min(40_000, 3e6 / period_s)))))
    home = simulate_home(int(rng.integers(1000)), days=count * period_s / 86_400, period_s=period_s)
    watts = [
        home.mains_w,
        -home.mains_w,
        home.mains_w - 700,
        home.mains_w * 1000,
        np.resize(np.repeat([0.0, 90.0], rng.integers(1, 300)), count),
        np.cumsum(rng.normal(0, 40, count)),
    ][rng.integers(6)]
    spacing_ms = (
        1000 * period_s * rng.uniform(0.5, 1.5, count) + (rng.random(count) < rng.choice([0, 0.002, 0.3])) * 4e5
    )
    t_ms = START_MS + rng.integers(86_400_000) + np.cumsum(spacing_ms).astype(np.int64)
    channel = Channel(role, phase, period_ms=round(1000 * period_s), apparent=rng.random() < 0.1)
    return Readings(channel, t_ms, np.clip(watts, -9e6, 9e6), rng.normal(0, 50, count) if rng.random() < 0.2 else None)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(60))
def test_odd_readings_add_up(seed):
    rng = np.random.default_rng(seed)
    others = [odd_readings(rng, rng.choice(ROLES), int(rng.choice([0, 0, 1]))) for _ in range(rng.choice([0, 0, 1, 3]))]
    analysis = analyse([odd_readings(rng, "grid", 0), *others][rng.random() < 0.1 and bool(others) :])
    summary = analysis.summary()
    parts_kwh = [summary.always_on_kwh, summary.other_kwh, *(one.kwh for one in summary.appliances)]
    assert min(parts_kwh) >= 0
    assert sum(parts_kwh) == pytest.approx(summary.total_kwh, abs=1e-4)
    assert np.isfinite(analysis.series().to_numpy()).all()
    assert (
        msgspec.json.decode(msgspec.json.encode(analysis.model), type=HomeModel).appliances == analysis.model.appliances
    )
