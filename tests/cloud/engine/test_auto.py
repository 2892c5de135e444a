import numpy as np
import pytest

from tests.cloud.engine.homes import FAMILY, accuracy, analyse, grid, of_type, true_kwh
from wattsplit.engine.model import MAX_APPLIANCES
from wattsplit.simulate import simulate_home


@pytest.fixture(scope="module")
def family():
    home = simulate_home(11, days=14, period_s=5, types=FAMILY)
    return home, analyse(home.readings())


@pytest.mark.parametrize("kind", ["fridge", "kettle", "microwave", "dishwasher", "washing_machine"])
def test_names_and_measures_common_appliances(family, kind):
    home, analysis = family
    (found,) = of_type(analysis, kind)
    assert found.confident or kind in ("microwave", "dishwasher")  # this home's are of unusual ratings
    assert found.kwh == pytest.approx(true_kwh(home, f"{kind}_1"), rel=0.35)
    assert accuracy(analysis, home, kind) > 0.8
    assert " W" in found.reason or " kW" in found.reason


def test_a_programme_is_one_run(family):
    home, analysis = family
    on_ms = home.t_ms[home.truth["dishwasher_1"] > 0]
    programmes = 1 + np.count_nonzero(np.diff(on_ms) > 3_600_000)
    assert of_type(analysis, "dishwasher")[0].runs == pytest.approx(programmes, abs=1)


def test_a_fridges_reason_gives_its_rhythm(family):
    assert " in every " in of_type(family[1], "fridge")[0].reason


def test_names_appliances_in_a_120_volt_home():
    home = simulate_home(5, types=("fridge", "microwave", "dishwasher", "tumble_dryer", "light"), mains_v=120)
    analysis = analyse(home.readings(), timezone="America/Chicago")
    assert all(accuracy(analysis, home, kind) > 0.75 for kind in ("fridge", "microwave", "dishwasher"))


@pytest.mark.parametrize("kind", ["ev_charger", "heat_pump"])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_measures_slow_loads(kind, seed):
    home = simulate_home(seed, period_s=10, types=(*FAMILY, kind))
    found_kwh = sum(one.kwh for one in of_type(analyse(home.readings()), kind))
    assert found_kwh == pytest.approx(true_kwh(home, f"{kind}_1"), rel=0.15)


def test_tells_a_fridge_from_a_freezer():
    home = simulate_home(4, days=7, period_s=5, types=("fridge", "freezer", "light", "kettle"))
    found_kwh = sorted(one.kwh for one in of_type(analyse(home.readings()), "fridge"))
    assert found_kwh == pytest.approx(sorted(true_kwh(home, name) for name in ("fridge_1", "fridge_2")), rel=0.15)


def test_names_the_fridge_within_two_days():
    assert of_type(analyse(simulate_home(8, days=2, period_s=10, types=FAMILY).readings()), "fridge")


@pytest.mark.parametrize("seed", range(8))
def test_energy_adds_up_and_never_exceeds_the_mains(seed):
    period_s = (1, 3, 10, 60)[seed % 4]
    home = simulate_home(seed, days=min(3 * period_s, 9), period_s=period_s, mains_v=(230, 120)[seed // 4])
    analysis = analyse(home.readings())
    summary = analysis.summary()
    parts_kwh = sum(one.kwh for one in summary.appliances) + summary.always_on_kwh + summary.other_kwh
    assert parts_kwh == pytest.approx(summary.total_kwh, abs=1e-4)
    assert summary.total_kwh == pytest.approx(home.mains_w.sum() * period_s / 3.6e6, rel=1e-4)
    assert len(summary.appliances) <= MAX_APPLIANCES
    found_w = sum(steps.at(home.t_ms, 0.0) for steps in analysis.appliance_power(analysis.extent).values())
    assert np.maximum(found_w - home.mains_w, 0).sum() < 1e-3 * home.mains_w.sum()


@pytest.mark.parametrize(
    ("watts", "why"),
    [
        (np.full(40_000, 180.0), "never steps"),
        (np.zeros(40_000), "never steps"),
        ([100.0], "too few"),
        (np.repeat([100, 2100, 100], 20), "too few"),
        (np.random.default_rng(1).normal(500, 5, 100_000), "never steps|no pattern"),
        (np.random.default_rng(2).normal(900, 150, 100_000), "no pattern"),
        (np.random.default_rng(3).uniform(0, 3000, 100_000), "no pattern"),
    ],
)
def test_senseless_input_gives_no_appliances_and_says_why(watts, why):
    summary = analyse([grid(watts)]).summary()
    assert summary.appliances == ()
    assert any(part in summary.notes[0] for part in why.split("|"))


def test_coarse_data_gives_totals_and_says_what_would_do():
    summary = analyse([grid(np.tile([200.0, 900.0], 48), period_s=1800)]).summary()
    assert (summary.total_kwh, summary.always_on_kwh) == pytest.approx((26.4, 9.6))
    assert summary.appliances == ()
    assert "30 minutes" in summary.notes[0]
    assert "60 seconds" in summary.notes[0]


def test_a_gap_has_no_energy_and_no_runs():
    home = simulate_home(11, days=6, period_s=5, types=FAMILY)
    (whole,) = home.readings()
    keep = (whole.t_ms - whole.t_ms[0]) // 86_400_000 != 2
    analysis = analyse([type(whole)(whole.channel, whole.t_ms[keep], whole.power_w[keep])])
    assert analysis.summary().coverage == pytest.approx(5 / 6, abs=1e-3)
    for steps in analysis.appliance_power(analysis.extent).values():
        assert not steps.at(whole.t_ms[~keep][1:], 0.0).any()


@pytest.mark.parametrize("ramp_s", [40, 600])
def test_a_charger_that_starts_and_stops_softly_is_found(ramp_s):
    home = simulate_home(11, period_s=5, types=FAMILY)
    into_night_s = (home.t_ms / 1000 - 23 * 3600) % (2 * 86_400)
    charger_w = np.interp(into_night_s, [0, ramp_s, 14_400, 14_400 + ramp_s], [0, 7200, 7200, 0])
    (found,) = of_type(analyse([grid(home.mains_w + charger_w)]), "ev_charger")
    assert found.kwh == pytest.approx(charger_w.sum() * 5 / 3.6e6, rel=0.15)


def test_a_fast_noisy_meter_still_shows_the_fridge():
    home = simulate_home(11, days=4, period_s=1, types=FAMILY)
    noisy_w = home.mains_w + np.random.default_rng(0).normal(0, 12, len(home.t_ms))
    analysis = analyse([grid(noisy_w, period_s=1)])
    assert accuracy(analysis, home, "fridge") > 0.8
    assert analysis.summary().total_kwh == pytest.approx(noisy_w.sum() / 3.6e6, rel=1e-4)
