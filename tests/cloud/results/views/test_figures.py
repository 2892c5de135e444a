from datetime import date

import numpy as np
import pytest

from tests.cloud.results.findings.known_home import IDS, KnownHome, at, burst, daily, fridge
from wattsplit.core.clock import Clock
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS, Span
from wattsplit.results.tariffs import Band, Tariff, Tariffs
from wattsplit.results.views.habits import habits
from wattsplit.results.views.ledger import ALWAYS_ON, OTHER, intervals, make_ledger
from wattsplit.results.views.overview import make_overview
from wattsplit.results.views.periods import choose_period
from wattsplit.results.views.power import power_series
from wattsplit.results.views.runs import describe_runs, latest_runs

NIGHT_RATE = Tariffs("UTC", (Tariff(date(2020, 1, 1), "EUR", 0.4, "time_of_use", (Band("23:00", "07:00", 0.1),)),))
DISHWASHER, KETTLE, UTC = IDS["dishwasher"], IDS["kettle"], Clock("UTC")


@pytest.fixture(scope="module")
def home():
    """Ten days from a Monday, without the sixth. The kettle is used twice as much in the second week."""
    found = [
        *fridge(0, 10),
        *daily("dishwasher", [0, 1, 2, 7, 8], 22.5, 60, 2000),
        *daily("kettle", [0, 1, 2, 3, 4, 6, 7, 8, 9], 8, 3, 3000),
        *daily("kettle", [7, 8, 9], 17, 3, 3000),
    ]
    return KnownHome(10, found, burst("oven", at(3, 18), 30, 1000), gap=(at(5), at(6)))


@pytest.mark.parametrize("step", ["quarter_hour", "hour", "day", "month"])
def test_intervals_add_up_to_the_summary_and_a_gap_is_unknown(home, step):
    rows = intervals(home, NIGHT_RATE, UTC.edges(home.extent, step))
    known = [row for row in rows if row.kwh]
    assert sum(row.kwh.total for row in known) == pytest.approx(home.summary().total_kwh, abs=1e-3)
    assert sum(row.cost.appliances[DISHWASHER] for row in known) == pytest.approx(5 * (0.4 + 0.1))
    for amounts in (known[0].kwh, known[-1].cost):
        assert amounts.always_on + amounts.other + sum(amounts.appliances.values()) == pytest.approx(
            amounts.total, 1e-3
        )
    unknown = {(row.start.day, row.coverage, row.cost, row.import_kwh) for row in rows if not row.kwh}
    assert unknown == (set() if step == "month" else {(10, 0, None, None)})


def test_half_a_week_is_compared_with_half_the_week_before(home):
    overview = make_overview(home, NIGHT_RATE, choose_period(UTC, home.extent, "week"), at(10))
    assert overview.part(KETTLE).change == pytest.approx(1.0)
    assert overview.part(DISHWASHER).change == pytest.approx(-1 / 3)
    assert overview.part(ALWAYS_ON).change == pytest.approx(0, abs=0.01)
    assert overview.coverage == pytest.approx(1)


def test_the_overview_ranks_by_cost_and_compares_with_nothing_it_does_not_have(home):
    overview = make_overview(home, NIGHT_RATE, choose_period(UTC, home.extent), at(10))
    assert [part.id for part in overview.parts] == [ALWAYS_ON, DISHWASHER, IDS["fridge"], KETTLE, OTHER]
    assert sum(part.cost for part in overview.parts) == pytest.approx(overview.cost)
    assert overview.coverage == pytest.approx(0.9, abs=0.01)
    assert overview.change is None


@pytest.mark.parametrize(("length_ms", "step_s"), [(10 * DAY_MS, 900), (DAY_MS, 120), (10 * MINUTE_MS, 1)])
def test_power_holds_the_same_energy_at_every_zoom(home, length_ms, step_s):
    span = Span(at(0, 22.5), at(0, 22.5) + length_ms)
    series = power_series(home, span, 1000)
    watts = next(one.watts for one in series.appliances if one.id == DISHWASHER)
    expected_kwh = {900: 10, 120: 2, 1: 1 / 3}[step_s]
    assert series.step_s == step_s
    assert sum(filter(None, watts)) * step_s / 3.6e6 == pytest.approx(expected_kwh)
    assert all(w is None or w <= mains_w for w, mains_w in zip(watts, series.mains_w, strict=True))


@pytest.mark.parametrize("points", [100, 1000])
def test_a_gap_in_power_is_null_and_not_zero(home, points):
    series = power_series(home, Span(at(4, 12), at(6, 12)), points)
    missing_s = series.mains_w.count(None) * series.step_s
    assert missing_s == pytest.approx(86_400, abs=2 * series.step_s)
    assert 0 not in series.mains_w


def test_a_run_across_two_prices_pays_both(home):
    runs = describe_runs(home, NIGHT_RATE, latest_runs(home, home.extent, 4, DISHWASHER))
    assert [run.start.day for run in runs] == [13, 12, 7, 6]
    assert [run.cost for run in runs] == pytest.approx([0.5] * 4)
    assert describe_runs(home, Tariffs(), latest_runs(home, home.extent, 1))[0].cost is None


def test_habits(home):
    used = habits(home, make_ledger(home, NIGHT_RATE, np.array(home.extent)), [DISHWASHER])[DISHWASHER]
    assert (used.runs, used.hours_on, used.cost_per_run, used.typical_watts) == pytest.approx((5, 5, 0.5, 2000))
    assert np.flatnonzero(used.kwh_by_hour_of_day).tolist() == [22, 23]
    assert set(used.typical_run.watts) == {2000}
    assert used.typical_run.step_s * len(used.typical_run.watts) == HOUR_MS / 1000
