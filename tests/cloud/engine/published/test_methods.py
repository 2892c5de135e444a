"""The three methods as the pipeline drives them."""

import msgspec
import numpy as np
import pytest

from tests.signals import START_MS, awkward, cycling, steady
from wattsplit.core.errors import InputError
from wattsplit.core.span import DAY_MS, Span
from wattsplit.engine.mains import Mains
from wattsplit.engine.methods import load_method
from wattsplit.engine.model import MAX_APPLIANCES, HomeModel
from wattsplit.engine.settings import Device, Settings
from wattsplit.engine.tuning import extract_for
from wattsplit.extraction import extract
from wattsplit.results.analysis import Analysis

SPECTRAL = ["sc-m", "sc-ev"]
METHODS = ["sts-ugsp", *SPECTRAL]
DEVICES = (Device("Fridge-freezer", 90, 150), Device("kettle", 1800, 2300), Device("Kiln", 5000, 7000))


def fridge_and_kettle(days):
    fridge_w, kettle_w = cycling(days, 120, 3000, 900), cycling(days, 2000, 21_130, 180, first_s=700)
    return 80 + fridge_w + kettle_w + np.random.default_rng(0).normal(0, 1.5, len(fridge_w)), fridge_w, kettle_w


def analyse(power_w, method, *others, model=None, **settings):
    settings = Settings(method, **settings)
    return Analysis(extract_for([steady(power_w, 10_000), *others], settings), settings, model=model)


def kwh(power_w):
    return pytest.approx(power_w.sum() * 10 / 3.6e6, rel=0.07)


def kwh_by_name(analysis):
    return {appliance.name: appliance.kwh for appliance in analysis.summary().appliances}


@pytest.mark.parametrize("method", METHODS)
def test_ten_weeks_give_one_fridge_and_one_kettle(method):
    power_w, fridge_w, kettle_w = fridge_and_kettle(70)
    analysis = analyse(power_w, method)
    found = kwh_by_name(analysis)
    assert (found.pop("Unknown 120 W load"), found.pop("Unknown 2.0 kW load")) == (kwh(fridge_w), kwh(kettle_w))
    assert sum(found.values()) < 1
    fridge = analysis.model.appliances[0]
    assert "120 W" in fridge.reason
    assert vars(fridge.states[0]) == pytest.approx({"watts": 120, "duration_s": 900, "runs_per_day": 28.8}, rel=0.05)


@pytest.mark.parametrize("method", METHODS)
def test_ids_outlive_storage_new_data_and_a_new_appliance(method):
    power_w = fridge_and_kettle(9)[0]
    first = analyse(power_w[: 2 * 8640], method).model
    stored = msgspec.json.decode(msgspec.json.encode(first), type=HomeModel)
    later = analyse(power_w + cycling(9, 7000, 86_400, 7000, first_s=5 * 86_400 + 330), method, model=stored).model
    assert {(one.id, one.name) for one in first.appliances} < {(one.id, one.name) for one in later.appliances}
    assert [one.id >= first.next_id for one in later.appliances if one.name == "Unknown 7.0 kW load"] == [True]


@pytest.mark.parametrize("method", METHODS)
def test_one_day_is_assigned_as_the_whole_week_was(method):
    power_w, settings = fridge_and_kettle(7)[0], Settings(method)
    analysis, day = analyse(power_w, method), Span(START_MS + 3 * DAY_MS, START_MS + 4 * DAY_MS)
    runs, _ = load_method(settings).assign(
        Mains(analysis.recording(day.widened(DAY_MS // 2))), analysis.model, settings
    )
    runs, columns = (
        runs[(runs["start_ms"] >= day.start_ms) & (runs["start_ms"] < day.end_ms)],
        ["appliance_id", "start_ms"],
    )
    assert len(runs) > 30
    assert sorted(runs[columns].tolist()) == sorted(analysis.runs(day)[columns].tolist())


@pytest.mark.parametrize("method", METHODS)
def test_a_home_of_many_loads_lists_only_so_many(method):
    watts = np.tile(60 * 1.17 ** np.arange(40), 10)
    analysis = analyse(
        np.repeat(
            np.column_stack([0 * watts, watts]).ravel() + 40, np.ravel([(20, 1 + 9e4 // w) for w in watts]).astype(int)
        ),
        method,
    )
    assert len(analysis.model.appliances) == MAX_APPLIANCES


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("power_w", [[100], [100] * 500, [100] * 50 + [900] * 50, [900] * 50 + [-100] * 50])
def test_a_home_with_no_whole_run_has_no_appliances(method, power_w):
    assert analyse(power_w, method).model.appliances == ()


@pytest.mark.parametrize("method", METHODS)
def test_awkward_readings_give_runs_that_make_sense(method):
    analysis = Analysis(extract([awkward(1, 20_000)]), Settings(method))
    runs = analysis.runs(analysis.extent)
    assert len(runs)
    assert (runs["end_ms"] > runs["start_ms"]).all()
    assert (runs["watts"] >= 20).all()


@pytest.mark.parametrize("method", SPECTRAL)
def test_declared_devices_get_their_names_types_and_energy(method):
    power_w, fridge_w, kettle_w = fridge_and_kettle(3)
    analysis = analyse(power_w, method, devices=DEVICES)
    assert [(one.name, one.type) for one in analysis.model.appliances] == [
        ("Fridge-freezer", "fridge"),
        ("kettle", "kettle"),
        ("Kiln", "unknown"),
    ]
    found = kwh_by_name(analysis)
    assert (found["Fridge-freezer"], found["kettle"], found.get("Kiln", 0)) == (kwh(fridge_w), kwh(kettle_w), 0)
    reordered = analyse(power_w, method, devices=DEVICES[::-1], model=analysis.model)
    assert reordered.model.appliances == analysis.model.appliances[::-1]


@pytest.mark.parametrize("method", SPECTRAL)
def test_of_overlapping_ranges_the_nearest_centre_wins_and_the_user_is_told(method):
    power_w, _, kettle_w = fridge_and_kettle(3)
    analysis = analyse(power_w, method, devices=(Device("Iron", 1000, 2100), Device("Kettle", 1900, 2400)))
    assert (kwh_by_name(analysis).get("Iron", 0), kwh_by_name(analysis)["Kettle"]) == (0, kwh(kettle_w))
    assert "Iron (1000 to 2100 W) and Kettle (1900 to 2400 W) overlap" in analysis.model.notes[0]


@pytest.mark.parametrize("method", SPECTRAL)
def test_a_missed_switch_off_does_not_leave_a_device_on(method):
    power_w = np.repeat([100, 2100, 1100, 100, 1100, 2100, 100], 60)
    assert not any(kwh_by_name(analyse(power_w, method, devices=DEVICES)).values())


@pytest.mark.parametrize("method", METHODS)
def test_a_sub_metered_load_is_not_found_again(method):
    power_w, fridge_w, kettle_w = fridge_and_kettle(3)
    found = kwh_by_name(analyse(power_w, method, steady(kettle_w, 10_000, role="submeter", name="urn")))
    assert found == {"Unknown 120 W load": kwh(fridge_w), "urn": kwh(kettle_w)}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (Settings("ugsp"), "unknown method 'ugsp'"),
        (Settings("sts-ugsp", parameters={"sigma": 1}), "no parameter 'sigma'"),
        (Settings("sts-ugsp", parameters={"rho": 0}), "rho = 0 is out of range"),
        (Settings("sts-ugsp", parameters={"t0": 1.5}), "t0 = 1.5 .* whole number"),
        (Settings("sts-ugsp", parameters={"q": float("nan")}), "q = nan"),
        (Settings("sts-ugsp", parameters={"alpha": 0.5, "beta": 0.1}), "add up to 1"),
        (Settings("sts-ugsp", devices=DEVICES), "no declared devices"),
        (Settings("sc-m", parameters={"window": 1}), "window = 1"),
        (Settings("sc-m", devices=(Device("a", 9, 30), Device("A", 50, 70))), "'A' is declared twice"),
        (Settings("sc-m", devices=(Device("a", 300, 200),)), "'a': 300 to 200 W"),
        (Settings("sc-m", devices=(Device("a", 1.8, 2.2),)), "not kilowatts"),
        (Settings("sc-m", devices=(Device(" ", 90, 100),)), "needs a name"),
        (Settings("sc-m", devices=DEVICES * 9), "limit is 25"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(settings, cause):
    with pytest.raises(InputError, match=cause):
        load_method(settings)


def test_the_user_is_told_when_agents_send_less_than_t0_asks_for():
    power_w, settings = fridge_and_kettle(1)[0], Settings("sts-ugsp", parameters={"t0": 3})
    assert "stop at 2" in Analysis(extract([steady(power_w, 10_000)]), settings).model.notes[-1]
    assert "stop at" not in analyse(power_w, "sts-ugsp", parameters={"t0": 3}).model.notes[-1]
