"""The sign beside a second fault, behind a battery, on a phase with one appliance, and in daily rows."""

import numpy as np
import pytest

from benchmarks import sound_meters
from benchmarks.readings import judged, kept_minutes, misjudgement
from benchmarks.two_faults import SECOND_FAULTS, reversed_and
from tests.cloud.engine.homes import START_MS, analyse, grid
from tests.cloud.engine.judge.test_rules import DAY_ROWS, arrive, family, kinds_in, plain_w
from wattsplit.core.span import DAY_MS, HOUR_MS, Span
from wattsplit.engine.judge import kinds
from wattsplit.engine.judge.sitting import Judge
from wattsplit.engine.model import Verdict
from wattsplit.extraction import extract
from wattsplit_shared.channel import BATTERY, GRID, SOLAR

LULLS = (sound_meters.with_an_idle_spell, sound_meters.with_export_shown_as_zero, sound_meters.with_an_export_limiter)


def battery_home(seed=0, days=6):
    return sound_meters.with_a_measured_battery(family(seed, days=days), np.random.default_rng(seed))


def series_of(home, grid_sign=1, battery_sign=1):
    return [
        grid(grid_sign * home.true_w, 60),
        grid(home.supplies_w[SOLAR], 60, role=SOLAR),
        grid(battery_sign * home.supplies_w[BATTERY], 60, role=BATTERY),
    ]


@pytest.mark.parametrize("change", [*SECOND_FAULTS, *map(reversed_and, LULLS)], ids=lambda change: change.__name__)
def test_a_reversed_clamp_and_a_second_fault_do_not_hide_each_other(change):
    for seed in range(2):
        assert not misjudgement(change(family(seed, days=7), np.random.default_rng(seed)))


def test_a_water_heater_behind_a_reversed_clamp_keeps_its_energy():
    rng, watts = np.random.default_rng(0), plain_w(7)
    rows = rng.integers(7, size=30) * DAY_ROWS + rng.integers(16 * 60, size=30)
    watts[rows] = rng.uniform(11_000, 24_000, len(rows)).round()
    kept = kept_minutes(judged(extract([grid(-watts, 60)], deltas=False))[0])
    assert kept["import_j"].sum() / 60 == pytest.approx(watts.sum())


@pytest.mark.parametrize(("grid_sign", "battery_sign"), [(1, -1), (-1, 1), (-1, -1)])
def test_the_home_uses_the_same_whichever_way_the_grid_and_the_battery_are_counted(grid_sign, battery_sign):
    home = battery_home()
    series = series_of(home, grid_sign, battery_sign)
    turned = {label for label, sign in ((GRID, grid_sign), (BATTERY, battery_sign)) if sign < 0}
    assert kinds_in(*series) == {(kinds.REVERSED, label) for label in turned}
    used_w = home.true_w + sum(home.supplies_w.values())
    assert analyse(series).summary().total_kwh == pytest.approx(used_w.sum() / 60_000, rel=0.002)


def test_a_battery_is_turned_only_until_its_sign_is_put_right_however_the_readings_arrive():
    home, put_right_ms = battery_home(days=9), START_MS + 4 * DAY_MS + 7 * HOUR_MS
    recording = extract(series_of(home, battery_sign=np.where(home.t_ms < put_right_ms, -1, 1)), deltas=False)
    verdict = judged(recording)[1]
    turned = verdict.faults[0]
    assert (turned.kind, turned.channel, turned.start_ms) == (kinds.REVERSED, BATTERY, START_MS)
    assert put_right_ms - HOUR_MS < turned.end_ms <= put_right_ms <= verdict.faults[-1].end_ms < put_right_ms + HOUR_MS
    pieces = [Span(t_ms, t_ms + 41 * HOUR_MS) for t_ms in range(*recording.extent(), 41 * HOUR_MS)]
    assert arrive(recording, pieces) == arrive(recording, pieces[::-1]) == verdict


def test_trusting_the_grids_sign_leaves_the_battery_checked():
    recording = extract(series_of(battery_home(), battery_sign=-1), deltas=False)
    judge = Judge(recording.between, range(START_MS // DAY_MS, START_MS // DAY_MS + 6), Verdict(), trust_sign=True)
    judge.read(recording.extent())
    assert [(fault.kind, fault.channel) for fault in judge.verdict.faults] == [(kinds.REVERSED, BATTERY)]


def test_a_morning_of_charging_from_hidden_panels_is_no_reversed_battery():
    hours_w = np.linspace(200, 2500, 5 * 60)
    assert not kinds_in(grid(0 * hours_w, 60), grid(-hours_w, 60, role=BATTERY))


@pytest.mark.parametrize("set_point_w", [0, -50, 30])
def test_a_late_batterys_jolts_are_no_fault_and_their_order_shows_the_sign(set_point_w):
    load_w = plain_w(5, 10)
    is_charging = np.arange(len(load_w)) % (6 * DAY_ROWS) < 4 * 360
    grid_w = np.where(is_charging, load_w + 2500, load_w - np.roll(load_w, 1) + set_point_w)
    assert not kinds_in(grid(grid_w, 10))
    assert kinds_in(grid(-grid_w, 10)) == {(kinds.REVERSED, GRID)}


def test_sunshine_beyond_a_battery_shows_the_sign_in_coarse_rows():
    rows = np.arange(6 * 48)
    surplus_w = 4000 * np.cos(2 * np.pi * (rows / 48 - 0.5)).clip(min=0) * (rows % 48 > 22)
    grid_w = 250.0 * (rows % 48 // 6 == 1) + rows % 3 - surplus_w  # it is full before noon, and empty before dawn
    assert not kinds_in(grid(grid_w, 1800, means=True))
    assert kinds_in(grid(-grid_w, 1800, means=True)) == {(kinds.REVERSED, GRID)}


def on_a_second_phase(phase_w):
    other_w = 1000 + plain_w(len(phase_w) // DAY_ROWS)
    return [grid(other_w + phase_w, 60), grid(other_w, 60, phase=1), grid(phase_w, 60, phase=2)]


@pytest.mark.parametrize(
    ("load_w", "every_minutes", "kind"),
    [(3600, 5 * DAY_ROWS + 77, kinds.REVERSED), (750, DAY_ROWS, kinds.REVERSED), (750, 1000, kinds.UNEXPLAINED_EXPORT)],
    ids=["a car", "a pump on a timer", "perhaps a boiler"],
)
def test_one_appliance_on_a_reversed_phase_is_turned_or_else_told(load_w, every_minutes, kind):
    phase_w = float(load_w) * ((np.arange(7 * DAY_ROWS) - 600) % every_minutes < 200)
    assert not kinds_in(*on_a_second_phase(phase_w))
    assert kinds_in(*on_a_second_phase(-phase_w)) == {(kind, "grid.l2")}


def test_a_phase_that_is_turned_is_not_also_told_where_the_total_is_measured_apart():
    car_w = 3600.0 * ((np.arange(7 * DAY_ROWS) - 600) % 1000 < 200)
    series = [grid(900 + 2 * plain_w(7) + car_w, 60), grid(plain_w(7), 60, phase=1), grid(-car_w, 60, phase=2)]
    assert kinds_in(*series) == {(kinds.REVERSED, "grid.l2")}


def test_the_days_between_two_charges_of_a_car_on_its_own_phase_are_no_dropout():
    phase_w = np.zeros(7 * DAY_ROWS)
    for start in (600, 8400):
        phase_w[start : start + 90] = np.minimum(7200, 40 + 2000 * np.arange(90))
    assert not kinds_in(*on_a_second_phase(phase_w))


@pytest.mark.parametrize("hours", [8, 12, 24])
def test_a_week_of_long_rows_with_only_export_is_told_and_not_changed(hours):
    row_w = plain_w(7).reshape(-1, hours * 60).mean(axis=1) + np.arange(7 * 24 // hours)
    summary = analyse([grid(-row_w, hours * 3600, means=True)]).summary()
    assert summary.notes[0].startswith("The meter shows only export from 5 Jan 2026 at 00:00 to 12 Jan 2026")
    assert summary.export_kwh == pytest.approx(row_w.sum() * hours / 1000, rel=0.001)
    assert not kinds_in(grid(np.where(np.arange(len(row_w)) % 3, -row_w, row_w), hours * 3600, means=True))
