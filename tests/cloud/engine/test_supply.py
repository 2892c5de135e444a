from dataclasses import replace

import numpy as np
import pytest

from tests.cloud.engine.homes import FAMILY, START_MS, accuracy, analyse, grid, of_type, true_kwh
from wattsplit.core.readings import Readings
from wattsplit.core.recording import Recording, Track, as_rows
from wattsplit.engine.settings import Settings
from wattsplit.extraction import extract
from wattsplit.results.analysis import Analysis
from wattsplit.simulate import simulate_home
from wattsplit_shared.channel import BATTERY, SUBMETER, Channel
from wattsplit_shared.tables import COUNTERS


@pytest.fixture(scope="module")
def sunny():
    return simulate_home(11, days=10, period_s=5, types=FAMILY, solar_kw=4)


def test_measured_solar_is_added_back(sunny):
    analysis = analyse(sunny.readings())
    summary = analysis.summary()
    assert summary.total_kwh == pytest.approx((sunny.mains_w + sunny.solar_w).sum() * 5 / 3.6e6, rel=1e-3)
    assert summary.import_kwh - summary.export_kwh + summary.solar_kwh == pytest.approx(summary.total_kwh, rel=1e-3)
    assert summary.notes == ()
    assert accuracy(analysis, sunny, "fridge") > 0.85


def test_hidden_solar_is_noticed_and_does_not_hide_the_kettle(sunny):
    analysis = analyse(sunny.readings(measure_solar=False))
    summary = analysis.summary()
    assert "cannot be known" in summary.notes[0]
    assert summary.import_kwh <= summary.total_kwh <= (sunny.mains_w + sunny.solar_w).sum() * 5 / 3.6e6
    assert accuracy(analysis, sunny, "kettle") > 0.8


@pytest.mark.parametrize("period_s", [3, 10, 60])
def test_clouds_make_no_appliances(period_s):
    home = simulate_home(3, days=10, period_s=period_s, types=(), solar_kw=4)
    assert analyse(home.readings(measure_solar=False)).summary().appliances == ()


def battery_w(home):
    """It covers the home from noon to midnight."""
    return np.where(home.t_ms % 86_400_000 > 43_200_000, home.mains_w, 0.0)


def test_a_battery_that_holds_the_grid_at_zero_is_noticed():
    home = simulate_home(11, days=4, period_s=5, types=FAMILY)
    noise_w = np.random.default_rng(0).normal(0, 5, len(home.t_ms))
    assert "battery" in " ".join(analyse([grid(home.mains_w - battery_w(home) + noise_w)]).summary().notes)


def test_a_measured_battery_hides_nothing():
    home = simulate_home(11, days=7, period_s=5, types=FAMILY)
    analysis = analyse([grid(home.mains_w - battery_w(home)), grid(battery_w(home), role=BATTERY)])
    assert analysis.summary().notes == ()
    assert analysis.summary().total_kwh == pytest.approx(home.mains_w.sum() * 5 / 3.6e6, rel=1e-3)
    assert accuracy(analysis, home, "fridge") > 0.85


def test_a_submeter_is_an_appliance_and_is_not_found_again():
    home = simulate_home(11, days=7, period_s=5, types=FAMILY)
    analysis = analyse([*home.readings(), grid(home.truth["kettle_1"], role=SUBMETER, name="Tea")])
    (tea,) = (one for one in analysis.summary().appliances if one.name == "Tea")
    assert tea.kwh == pytest.approx(true_kwh(home, "kettle_1"), rel=0.01)
    assert not of_type(analysis, "kettle")


@pytest.mark.parametrize("evidence", ["phases", "reactive power"])
def test_equal_loads_are_told_apart_by(evidence):
    rng, count = np.random.default_rng(5), 7 * 17_280
    first, second = (np.repeat(rng.random(count // 60) < 0.02, 60) * 400.0 for _ in range(2))
    total = grid(150 + first + second + rng.normal(0, 1, count))
    series = [replace(total, reactive_var=0.8 * first)]
    if evidence == "phases":
        series = [total, grid(150 + first, phase=1), grid(second, phase=2)]
    found_kwh = sorted(one.kwh for one in analyse(series).summary().appliances)[-2:]
    assert found_kwh == pytest.approx(sorted(watts.sum() * 5 / 3.6e6 for watts in (first, second)), rel=0.15)


def test_a_meter_of_apparent_power_takes_its_energy_from_its_counter():
    t_ms = START_MS + np.arange(7200) * 1000
    track = extract([Readings(Channel(apparent=True), t_ms, np.full(7200, 1000.0))]).tracks["grid"]
    counters = as_rows(COUNTERS, [(at_ms, 5000 + round(800 * i / 60), 0) for i, at_ms in enumerate(t_ms[::60])])
    summary = Analysis(
        Recording({"grid": Track(track.channel, {**track.tables, COUNTERS: counters})}), Settings()
    ).summary()
    assert summary.total_kwh == pytest.approx(1.6, rel=0.01)
    assert "VA" in " ".join(summary.notes)
