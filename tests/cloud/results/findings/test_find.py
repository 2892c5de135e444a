from datetime import date

import numpy as np
import pytest

from tests.cloud.results.findings.known_home import IDS, KnownHome, at, burst, daily, fridge
from wattsplit.core.span import DAY_MS, HOUR_MS
from wattsplit.results.findings import find, find_urgent
from wattsplit.results.tariffs import Band, Tariff, Tariffs

FLAT = Tariffs.flat(0.30, "EUR")
DINNERS = daily("oven", range(14), 18, 45, 2000)


def found(home, tariffs=FLAT, later_ms=0):
    return {finding.kind: finding for finding in find(home, tariffs, home.extent.end_ms + later_ms)}


def tariff_of(**terms):
    return Tariffs("UTC", (Tariff(date(2020, 1, 1), "EUR", 0.30, **terms),))


def test_an_ordinary_home_has_only_its_always_on():
    findings = found(KnownHome(14, fridge(0, 14) + DINNERS + daily("dishwasher", range(14), 20, 60, 1000)))
    assert list(findings) == ["always_on"]
    assert findings["always_on"].title == "100 W is always on"
    assert findings["always_on"].yearly_kwh == pytest.approx(876.6)
    assert findings["always_on"].yearly_cost == pytest.approx(262.98)


def test_without_a_tariff_there_is_energy_but_no_cost():
    finding = found(KnownHome(2, []), None)["always_on"]
    assert (finding.yearly_kwh, finding.yearly_cost, finding.currency) == (876.6, None, None)


@pytest.mark.parametrize("valid_from", [date(2026, 1, 7), date(2026, 6, 1)])
def test_a_tariff_that_starts_after_the_data_still_gives_a_cost(valid_from):
    tariffs = Tariffs("UTC", (Tariff(valid_from, "EUR", 0.5),))
    assert found(KnownHome(2, []), tariffs)["always_on"].yearly_cost == pytest.approx(438.3)


def test_minutes_of_data_and_a_home_that_draws_nothing_give_no_findings():
    assert found(KnownHome(0.01, [])) == found(KnownHome(3, [], base_w=lambda t_ms: 0)) == {}


def test_always_on_that_has_crept_up_is_priced_by_the_rise():
    finding = found(KnownHome(70, [], base_w=lambda t_ms: 100 + 50 * (t_ms > at(45))))["always_on_creep"]
    assert finding.yearly_kwh == pytest.approx(438.3)
    assert "100 W" in finding.evidence
    assert "150 W" in finding.evidence


def test_a_few_busy_days_are_no_creep():
    assert "always_on_creep" not in found(KnownHome(70, [], base_w=lambda t_ms: 100 + 200 * (t_ms > at(66))))


@pytest.mark.parametrize(("minutes", "expected"), [(18, False), (30, True)])
def test_a_fridge_that_runs_much_longer(minutes, expected):
    findings = found(KnownHome(70, fridge(0, 50) + fridge(50, 70, minutes)))
    assert ("fridge_longer" in findings) == expected
    if expected:
        assert "12 hours a day" in findings["fridge_longer"].evidence
        assert findings["fridge_longer"].yearly_kwh == pytest.approx(90 / 4 * 8.766, rel=0.01)


def test_a_fridge_that_has_stopped_is_urgent_and_comes_first():
    home = KnownHome(7.3, fridge(0, 7))
    first = find(home, FLAT, home.extent.end_ms)[0]
    assert (first.kind, first.urgent, first.appliance_id) == ("fridge_stopped", True, IDS["fridge"])
    assert first.since.timestamp() * 1000 == at(6, 23.25)


def test_stray_runs_do_not_hide_a_stopped_fridge():
    strays = daily("fridge", [7], 3, 3, 40) + daily("fridge", [7], 9, 3, 40)
    assert found(KnownHome(7.45, fridge(0, 7) + strays))["fridge_stopped"].since.timestamp() * 1000 == at(6, 23.25)


def test_a_fridge_that_the_analysis_loses_in_a_busy_home_has_not_stopped():
    def base_w(t_ms):
        return 100 + (t_ms > at(7)) * np.random.default_rng(0).uniform(0, 2000, len(t_ms))

    assert "fridge_stopped" not in found(KnownHome(7.5, fridge(0, 7), missed=fridge(7, 8), base_w=base_w))


@pytest.mark.parametrize(
    "home",
    [
        lambda: KnownHome(7.1, fridge(0, 7)),
        lambda: KnownHome(8, fridge(0, 7), missed=fridge(7, 8)),
        lambda: KnownHome(8, fridge(0, 7), gap=(at(7), at(7, 23))),
    ],
    ids=["a short rest", "the analysis lost sight of it", "a gap"],
)
def test_what_is_not_a_stopped_fridge(home):
    assert "fridge_stopped" not in found(home())


def test_a_load_with_no_switch_off_is_left_on():
    finding = found(KnownHome(14.9, fridge(0, 15) + DINNERS, missed=burst("oven", at(14, 18), 600, 2000)))["left_on"]
    assert (finding.urgent, finding.appliance_id) == (True, IDS["oven"])
    assert "usually runs for 45 min" in finding.evidence
    assert finding.yearly_kwh == pytest.approx(12 * 2 * (3.6 - 0.75), rel=0.05)


def test_a_thermostat_that_cycles_for_hours_is_left_on_and_is_urgent_only_while_it_lasts():
    bursts = [piece for i in range(20) for piece in burst("oven", at(14, 18 + i / 5), 4, 2000)]
    assert found(KnownHome(14 + 22 / 24, DINNERS + bursts))["left_on"].urgent
    assert found(KnownHome(14 + 22 / 24, DINNERS, missed=bursts))["left_on"].urgent
    assert not found(KnownHome(16, DINNERS + bursts))["left_on"].urgent


def test_a_long_load_that_could_be_the_car_is_not_left_on():
    charges = daily("ev_charger", range(0, 14, 3), 1, 360, 2100)
    assert "left_on" not in found(KnownHome(14.9, DINNERS + charges, missed=burst("oven", at(14, 18), 600, 2000)))


def test_moving_the_dishwasher_into_the_cheap_band():
    night = tariff_of(kind="time_of_use", bands=(Band("01:00", "05:00", 0.10),))
    finding = found(KnownHome(14, daily("dishwasher", range(14), 20, 60, 1000)), night)["cheaper_hours"]
    assert finding.title == "Dishwasher would cost less at 01:00"
    assert finding.yearly_cost == pytest.approx(365.25 * 0.20, rel=0.01)
    assert "cheaper_hours" not in found(KnownHome(14, daily("dishwasher", range(14), 2, 60, 1000)), night)


def test_a_dryer_is_never_moved_into_the_night():
    home = KnownHome(14, daily("tumble_dryer", range(14), 18, 60, 2000))
    night, noon = Band("00:00", "05:00", 0.05), Band("12:00", "14:00", 0.15)
    assert "cheaper_hours" not in found(home, tariff_of(kind="time_of_use", bands=(night,)))
    assert "12:00" in found(home, tariff_of(kind="time_of_use", bands=(night, noon)))["cheaper_hours"].title


def test_moving_the_car_into_the_sun():
    def solar_w(t_ms):
        return np.where(np.abs(t_ms % DAY_MS - 12 * HOUR_MS + 1) < HOUR_MS, 4000.0, 0.0)

    home = KnownHome(14, daily("ev_charger", range(14), 20, 120, 3000), solar_w=solar_w)
    finding = found(home, tariff_of(export_price=0.05))["cheaper_hours"]
    assert finding.yearly_cost == pytest.approx(365.25 * 6 * 0.25, rel=0.02)
    assert "11:00" in finding.title
    assert "cheaper_hours" not in found(home, tariff_of(net_metering=True))


def test_a_silent_meter_is_urgent_after_a_day_and_hides_other_faults():
    home = KnownHome(7.3, fridge(0, 7))
    assert "silent_meter" not in found(home, later_ms=HOUR_MS)
    assert not found(home, later_ms=5 * HOUR_MS)["silent_meter"].urgent
    assert [finding.kind for finding in find_urgent(home, home.extent.end_ms + DAY_MS)] == ["silent_meter"]


def test_an_episode_is_news_once_and_the_next_only_after_a_quiet_time():
    [finding] = find_urgent(KnownHome(7.3, fridge(0, 7)), at(7.3))
    assert finding.is_news(None, at(7.3))
    assert not finding.is_news(at(7.3), at(30))
    assert not finding.is_news(at(5), at(7.3))
    assert finding.is_news(at(-1), at(7.3))
