from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from tests.cloud.results.findings.known_home import EstimatedHome, KnownHome, at, burst, daily, fridge
from wattsplit.core.span import DAY_MS, HOUR_MS
from wattsplit.engine.model import Estimate, Supply
from wattsplit.engine.settings import Settings
from wattsplit.results.findings import Recent, find
from wattsplit.results.findings.finding import CHANGE_KINDS
from wattsplit.results.findings.remainder import describe_remainder
from wattsplit.results.findings.typical import compare
from wattsplit.results.tariffs import Band, Tariff, Tariffs

FLAT = Tariffs.flat(0.30, "EUR")
DINNERS = daily("oven", range(14), 18, 45, 2000)


def found(home, tariffs=FLAT):
    return {finding.kind: finding for finding in find(home, tariffs, home.extent.end_ms)}


def tariff_of(**terms):
    return Tariffs("UTC", (Tariff(date(2020, 1, 1), "EUR", 0.30, **terms),))


def test_an_ordinary_home_has_only_its_always_on_and_its_largest_costs():
    findings = found(KnownHome(14, fridge(0, 14) + DINNERS + daily("dishwasher", range(14), 20, 60, 1000)))
    assert list(findings) == ["always_on", "large_cost"]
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
    finding = found(EstimatedHome(70, always_on=lambda day, hour: 100 + 50 * (day >= 45)))["always_on_creep"]
    assert finding.yearly_kwh == pytest.approx(438.3)
    assert "100 W" in finding.evidence
    assert "150 W" in finding.evidence


def test_nothing_is_said_of_always_on_behind_a_battery_that_is_not_measured():
    home = EstimatedHome(70, always_on=lambda day, hour: 100 + 50 * (day >= 45))
    home.model = replace(home.model, supply=Supply(hidden_battery=True))
    assert not {"always_on", "always_on_creep"} & set(found(home))


def test_a_few_busy_days_are_no_creep():
    assert "always_on_creep" not in found(EstimatedHome(70, always_on=lambda day, hour: 100 + 200 * (day >= 66)))


@pytest.mark.parametrize(("minutes", "expected"), [(18, False), (30, True)])
def test_a_fridge_that_runs_much_longer(minutes, expected):
    findings = found(KnownHome(70, fridge(0, 50) + fridge(50, 70, minutes)))
    assert ("fridge_longer" in findings) == expected
    if expected:
        assert "12 hours a day" in findings["fridge_longer"].evidence
        assert findings["fridge_longer"].yearly_kwh == pytest.approx(90 / 4 * 8.766, rel=0.01)


@pytest.mark.parametrize(("minutes", "every_minutes", "expected"), [(30, 60, True), (15, 30, False)])
def test_a_fridge_runs_longer_while_another_rests_more_unless_it_took_its_runs(minutes, every_minutes, expected):
    later = [burst("fridge", t_ms, minutes, 90)[0] for t_ms in range(at(50), at(70), every_minutes * 60_000)]
    second = [burst("kettle", t_ms, 15, 90)[0] for t_ms in range(at(0, 0.5), at(50), 3_600_000)]
    home = KnownHome(70, fridge(0, 50) + later + second)
    home.model = replace(home.model, appliances=tuple(replace(one, type="fridge") for one in home.model.appliances))
    assert ("fridge_longer" in found(home)) == expected


@pytest.mark.parametrize(
    ("timezone", "advice"), [("Europe/London", "A shower takes"), ("America/Chicago", "lag the tank")]
)
def test_short_runs_of_5_kw_are_showers_only_where_tanks_are_smaller(timezone, advice):
    home = KnownHome(14, daily("water_heater", range(14), 8, 9, 5400), timezone=timezone)
    assert advice in found(home)["large_cost"].advice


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


def test_a_shower_gets_advice_with_what_a_minute_costs():
    finding = found(KnownHome(7, daily("water_heater", range(7), 7, 8, 9000)))["large_cost"]
    assert finding.title == "Water heater or shower takes 33% of your electricity"
    assert finding.yearly_kwh == pytest.approx(1.2 * 365.25)
    assert "mostly between 07:00 and 08:00" in finding.evidence
    assert "A minute less each time would save €16 a year" in finding.advice


def test_weeks_of_heating_are_not_made_into_a_year():
    def winter_w(day, hour):
        return 1000 * (day % 365 < 73)

    finding = found(EstimatedHome(20, heat_pump=winter_w))["large_cost"]
    assert (finding.yearly_kwh, finding.episode_kwh, finding.figure) == (None, 480, "€144 in the last weeks")
    assert found(EstimatedHome(365 + 70, heat_pump=winter_w))["large_cost"].yearly_kwh == pytest.approx(1753, abs=1)


def test_what_an_appliance_has_used_counts_no_time_without_data():
    home = KnownHome(9, daily("space_heater", range(9), 7, 60, 2000), gap=(at(3, 10), at(3, 20)))
    finding = found(home)["large_cost"]
    assert finding.episode_kwh == pytest.approx(home.summary().appliances[0].kwh) == 18


def test_an_estimate_is_called_one_and_has_a_range():
    home = EstimatedHome(10, water_heater=lambda day, hour: 300)
    home.model = replace(home.model, appliances=(replace(home.model.appliances[0], estimate=Estimate(0.5, 1.5)),))
    finding = found(home)["large_cost"]
    assert (finding.estimated, finding.figure) == (True, "about €789 a year")
    assert "takes about" in finding.title
    assert "likely 36 to 108" in finding.evidence


def test_a_new_load_and_the_jump_that_it_makes():
    home = EstimatedHome(90, unknown=lambda day, hour: 200 * (day >= 60))
    jump, new, *_ = sorted(find(home, FLAT, at(90))[:2], key=lambda one: one.kind)
    assert (jump.kind, new.kind, new.title) == ("jump", "new_load", "Something new: Unknown load")
    assert jump.since.date() == new.since.date() == date(2026, 3, 6)
    assert (new.episode_kwh, new.episode_cost, new.yearly_kwh) == (144, 43.2, None)
    assert "146\N{NO-BREAK SPACE}kWh a month" in new.evidence
    assert "day and night" in new.evidence
    assert "Unknown load (about 146" in jump.evidence


def test_a_jump_needs_no_appliances_and_says_when_the_extra_is_used():
    home = EstimatedHome(60, other=lambda day, hour: 200 + day % 3 * 20 + 2000 * (day >= 45) * (hour // 2 == 1))
    assert "mostly between 02:00 and 04:00" in found(home)["jump"].evidence


@pytest.mark.parametrize(
    ("supply", "export_after_w", "is_told"),
    [
        (Supply(solar_noon_s=43_200), 600, True),
        (Supply(solar_noon_s=43_200), 100, False),
        (Supply(hidden_battery=True), 600, False),
    ],
)
def test_less_from_unmeasured_panels_or_a_battery_is_no_jump(supply, export_after_w, is_told):
    home = EstimatedHome(
        60,
        other=lambda day, hour: 200 + day % 3 * 20 + 200 * (day >= 45),
        export=lambda day, hour: np.where(day < 45, 600, export_after_w),
    )
    home.model = replace(home.model, supply=supply)
    assert ("jump" in found(home)) == is_told


def test_a_rise_that_last_year_had_too_is_the_season():
    def winter_w(day, hour):
        return 200 + day % 3 * 20 + 400 * (day % 365 < 60)

    assert found(EstimatedHome(390, other=winter_w))["seasonal_load"].title.endswith("as at this time last year")
    assert "jump" in found(EstimatedHome(390, other=lambda day, hour: winter_w(np.maximum(day, 100), hour)))
    [heater] = [
        one
        for one in find(EstimatedHome(390, unknown=lambda day, hour: 400 * (day % 365 < 60)), FLAT, at(390))
        if one.appliance_id
    ]
    assert heater.kind == "seasonal_load"
    assert "The last twelve months came to €173" in heater.evidence


@pytest.mark.parametrize(
    "uses",
    [
        {"other": lambda day, hour: 200 + day % 3 * 20 + 3000 * (day == 80)},
        {"other": lambda day, hour: (300 + day % 3 * 20) * ((day < 50) | (day >= 75))},
        {"other": lambda day, hour: 200 + day % 3 * 20 + 300 * ((day >= 50) & (day < 75))},
        {"other": lambda day, hour: 200 + 200 * (day < 60), "unknown": lambda day, hour: 200 * (day >= 60)},
    ],
    ids=["one feast", "back from a holiday", "it has gone again", "only newly recognised"],
)
def test_what_is_no_change(uses):
    assert not found(EstimatedHome(90, **uses)).keys() & set(CHANGE_KINDS)


def test_chance_alone_makes_no_change():
    for seed in range(30):
        daily_w = np.random.default_rng(seed).lognormal(5.5, 0.5, 100)
        assert "jump" not in found(EstimatedHome(100, other=lambda day, hour, w=daily_w: w[day])), seed


def test_a_fridge_against_typical_ones_of_its_region():
    home = KnownHome(7, fridge(0, 7, minutes=40), timezone="Europe/Berlin")
    finding = found(home)["above_typical"]
    assert finding.yearly_kwh == pytest.approx(60 * 8.766 - 200, abs=0.1)
    assert (finding.figure, finding.payback_years) == ("saves €98 a year", 5.1)
    assert "A new one at €500 would pay for itself in 5 years" in finding.advice
    assert "in ten years if it costs under PLN" in found(home, Tariffs.flat(1.1, "PLN"))["above_typical"].advice
    assert "keep this one" in found(home, Tariffs.flat(0.05, "EUR"))["above_typical"].advice
    home.settings = Settings(timezone="America/Chicago")
    assert "above_typical" not in found(home)


def test_washes_and_always_on_against_typical():
    home = KnownHome(7, daily("dishwasher", range(7), 20, 90, 1000), base_w=lambda t_ms: 250)
    always_on, dishwasher = compare(Recent.of(home, FLAT, at(7)))
    assert (always_on.own, always_on.typical, always_on.saving_kwh) == (250, 150, 876.6)
    assert (dishwasher.own, dishwasher.typical, dishwasher.is_high) == (1.5, 0.9, True)
    assert dishwasher.saving_cost == pytest.approx(0.6 * 365.25 * 0.30, abs=0.01)
    assert list(found(home)) == ["always_on", "above_typical"]  # and no second finding for its large cost
    home.model = replace(home.model, appliances=(replace(home.model.appliances[0], confidence=0.5),))
    del home.roster
    assert found(home)["large_cost"].advice.startswith("The name is a guess")


def test_always_on_from_coarse_readings_is_held_against_a_figure_with_fridges():
    assert compare(Recent.of(EstimatedHome(3), None, at(3)))[0].typical == 220


def test_everything_else_adds_up_by_hour_and_by_size():
    home = EstimatedHome(10, other=lambda day, hour: 50 + 1950 * (day == 4) * (hour // 3 == 6))
    remainder = describe_remainder(Recent.of(home, FLAT, at(10)))
    assert [size.kwh for size in remainder.sizes] == [11.85, 0, 0, 6]
    assert sum(sum(size.kwh_by_hour_of_day) for size in remainder.sizes) == pytest.approx(remainder.kwh / 10)
    [stretch] = remainder.largest
    assert (stretch.start.timestamp() * 1000, stretch.end.hour, stretch.mean_w) == (at(4, 18), 21, 2000)
