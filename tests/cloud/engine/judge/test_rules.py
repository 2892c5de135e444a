"""What the judge finds, what it leaves alone, and what its mending gives."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import meter_faults, real_sky, sound_meters
from benchmarks.meter_faults import FAULTS, HARD
from benchmarks.readings import (
    judged,
    kept_minutes,
    lacks_supply,
    misjudgement,
    real_homes,
    some_days,
    told_kinds,
    true_import_kwh,
)
from benchmarks.sound_meters import SOUND, Meter
from tests.cloud.engine.homes import START_MS, analyse, grid
from tests.reference import reference_path
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS, Span
from wattsplit.engine.judge import kinds
from wattsplit.engine.judge.notes import fault_notes
from wattsplit.engine.judge.sitting import Judge
from wattsplit.engine.judge.taut_string import taut_string
from wattsplit.engine.mains import Mains
from wattsplit.engine.model import Fault, Supply, Verdict
from wattsplit.engine.settings import Settings
from wattsplit.engine.supply import assess_supply, hidden_supply_j
from wattsplit.extraction import extract
from wattsplit.results.analysis import Analysis
from wattsplit_shared.channel import BATTERY, GRID, SOLAR
from wattsplit_shared.tables import EIGEN_DELTAS, MEAN_DELTAS, MINUTES, SAMPLES

DAY_ROWS = 1440
PANELS_FITTED_MS = 1_432_166_400_000  # on 21 May 2015, to REFIT's house 2


def family(seed, days=5, period_s=60):
    """A base load, a fridge, and lamps, kettles and ovens at any time. It does not change with the simulator."""
    rng, t_s = np.random.default_rng(seed), np.arange(0, days * 86_400, period_s)
    watts = rng.normal(rng.uniform(60, 250), 2, len(t_s)) + 90 * (t_s % rng.uniform(2500, 5000) < 1100)
    for load_w, seconds, runs_a_day in ((60, 5000, 3), (2200, 200, 6), (2600, 2400, 1)):
        for start_s in rng.uniform(0, t_s[-1], days * runs_a_day):
            watts += load_w * ((t_s >= start_s) & (t_s < start_s + seconds))
    return Meter.sound(START_MS + 1000 * t_s, 1000 * period_s, watts.round(1))


def plain_w(days, period_s=60):
    """130 W, a fridge, a kettle every three hours, and a little noise."""
    t_s = np.arange(0, days * 86_400, period_s)
    noise_w = np.random.default_rng(1).integers(-2, 3, len(t_s))
    return 130.0 + 80 * (t_s % 3600 < 1200) + 2200 * ((t_s - 4020) % 10_800 < 240) + noise_w


def kinds_in(*series):
    faults = judged(extract(series, deltas=False))[1].faults
    return {(fault.kind, fault.channel) for fault in faults if fault.kind not in kinds.UNTOLD}


def assert_is_right(meter):
    recording, verdict = judged(extract(meter.readings(), deltas=False))
    found, kept = told_kinds(verdict) - {kinds.TURNING}, kept_minutes(recording)
    assert found == {meter.kind} - {""}
    assert not lacks_supply(meter, recording)
    assert kept["import_j"].sum() / 3.6e6 == pytest.approx(true_import_kwh(meter, kept["t_ms"]), rel=0.01)


@pytest.mark.parametrize("change", [*FAULTS, *SOUND])
def test_each_fault_is_found_and_no_sound_meter_is_touched(change):
    for seed, period_s in enumerate((20, 60)):
        assert_is_right(change(family(seed, period_s=period_s), np.random.default_rng(seed)))


@pytest.mark.parametrize(
    ("change", "least_right"),
    [
        (meter_faults.reversed_under_a_clear_sky, 9),
        (meter_faults.reversed_beside_solar_in_coarse_rows, 9),
        (meter_faults.reversed_part_way_in_coarse_rows, 9),
        (meter_faults.reversed_in_long_rows, 9),
        (meter_faults.reversed_phase_in_the_total_beside_solar, 7),
        (meter_faults.dropout_where_export_shows_as_zero, 9),
        (meter_faults.unsigned_solar_in_va, 9),
        (sound_meters.with_an_instant_water_heater, 8),
        (sound_meters.with_a_generator_alone_on_a_phase, 9),
        (sound_meters.with_a_generator_in_coarse_rows, 8),
        (sound_meters.shut_down_without_noise, 8),
        (meter_faults.reversed_phase_with_one_appliance, 8),
        (meter_faults.reversed_part_way_beside_a_measured_battery, 9),
    ],
)
def test_most_of_ten_weeks_are_right_where_a_fault_and_a_sound_home_look_alike(change, least_right):
    outcomes = [misjudgement(change(family(seed, days=7), np.random.default_rng(seed))) for seed in range(10)]
    assert outcomes.count(None) >= least_right, outcomes


@pytest.mark.parametrize(
    ("hours", "peaks_w", "is_false"), [(24, (18_000, 29_000), True), (16, (11_000, 24_000), False)]
)
def test_many_leaps_are_a_water_heaters_only_if_they_vary_and_spare_the_night(hours, peaks_w, is_false):
    rng, true_w = np.random.default_rng(0), plain_w(7)
    given_w, rows = true_w.copy(), rng.integers(7, size=30) * DAY_ROWS + rng.integers(hours * 60, size=30)
    given_w[rows] = rng.uniform(*peaks_w, len(rows)).round()
    kept = kept_minutes(judged(extract([grid(given_w, 60)], deltas=False))[0])
    assert kept["import_j"].sum() / 60 == pytest.approx((true_w if is_false else given_w).sum(), rel=0.002)


@pytest.mark.parametrize(("oven_w", "kind"), [(5000, kinds.REVERSED), (0, kinds.UNEXPLAINED_IMPORT)])
def test_a_reversed_clamp_behind_a_battery_is_turned_if_the_home_ever_imports_and_is_otherwise_told(oven_w, kind):
    load_w = plain_w(6) + oven_w * (np.arange(6 * DAY_ROWS) % 1000 < 30)
    meter = sound_meters.with_battery(Meter.sound(grid(load_w, 60).t_ms, MINUTE_MS, load_w), np.random.default_rng(0))
    assert not kinds_in(grid(meter.true_w, 60))
    assert kinds_in(grid(-meter.true_w, 60)) == {(kind, GRID)}


def test_a_clamp_stays_reversed_beside_a_long_dropout():
    watts = -plain_w(6)
    watts[2 * DAY_ROWS : 4 * DAY_ROWS] = 0
    assert kinds_in(grid(watts, 60)) == {(kinds.REVERSED, GRID), (kinds.DROPOUT, GRID)}


def test_a_reversed_flat_with_only_a_kettle_is_no_battery_in_coarse_rows():
    watts = 90.0 + 500 * (np.arange(5 * 96) % 32 == 7)
    assert kinds_in(grid(-watts, 900, means=True)) == {(kinds.REVERSED, GRID)}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(4))
def test_scraps_of_any_meter_are_judged_without_error_and_gain_no_time(seed):
    rng = np.random.default_rng(seed)
    for change in rng.choice([*FAULTS, *HARD, *SOUND], 12):
        recording = extract(change(family(seed, days=4), rng).readings(), deltas=False)
        for minutes in (1, 2, 4, 7, 70, 500, 1500):
            start_ms = START_MS + int(rng.integers(2 * DAY_ROWS)) * MINUTE_MS
            scrap = recording.between(Span(start_ms, start_ms + minutes * MINUTE_MS))
            if len(kept_minutes(scrap)):
                assert set(kept_minutes(judged(scrap)[0])["t_ms"]) <= set(kept_minutes(scrap)["t_ms"])


def test_a_clamp_that_is_not_yet_on_its_cable_is_not_in_kilowatts():
    watts = plain_w(2, 6)
    watts[:1800] = 4 + (np.random.default_rng(0).random(1800) < np.linspace(0.9, 0, 1800))
    assert not kinds_in(grid(watts, 6))


@pytest.mark.parametrize(("period_s", "kind"), [(5, kinds.REVERSED), (60, kinds.UNEXPLAINED_EXPORT)])
def test_days_of_level_export_are_turned_only_if_a_batterys_lag_would_show(period_s, kind):
    watts = np.random.default_rng(0).normal(-50, 2, 4 * 86_400 // period_s)
    assert kinds_in(grid(watts, period_s)) == {(kind, GRID)}


def test_real_homes_are_sound_and_their_faults_are_found():
    reference_path("homes")
    changes = (meter_faults.reversed_part_way, meter_faults.frozen, meter_faults.false_zeros, meter_faults.spikes)
    for number, (name, home) in enumerate(real_homes()):
        until_ms = PANELS_FITTED_MS if name == "refit_2_30s" else 2 * START_MS
        rng = np.random.default_rng(number)
        assert judged(extract(home.readings(), deltas=False).between(Span(0, until_ms)))[1].faults == ()
        assert judged(extract(some_days(home, 30, rng).readings(), deltas=False))[1].faults == ()
        assert_is_right(changes[number % len(changes)](some_days(home, 3, rng), rng))


def test_the_sunshine_on_a_real_clamp_with_no_sign_is_left_out():
    reference_path("homes")
    recording = extract(dict(real_homes())["refit_2_30s"].readings(), deltas=False)
    mended, verdict = judged(recording)
    assert {fault.kind for fault in verdict.faults} == {kinds.UNSIGNED_SOLAR}
    assert verdict.faults[0].start_ms // DAY_MS == PANELS_FITTED_MS // DAY_MS + 1  # their first morning
    nobody_at_home = Span(PANELS_FITTED_MS + 3 * DAY_MS, PANELS_FITTED_MS + 6 * DAY_MS)
    assert kept_minutes(mended.between(nobody_at_home))["max_dw"].max() < 10 * 1000  # the sun gave 3.7 kW


@pytest.mark.parametrize("change", real_sky.REAL_SKY)
def test_real_clouds_are_known_on_any_meter(change):
    reference_path("homes")
    for seed in range(3):
        assert not misjudgement(change(family(seed, days=7), np.random.default_rng(seed)))


def arrive(recording, pieces):
    """The verdict after each span has arrived in its turn."""
    verdict, arrived = Verdict(), []
    for piece in pieces:
        arrived.append(recording.between(piece))
        stored = type(recording).join(arrived)
        days = np.unique(stored.tracks[GRID][MINUTES]["t_ms"] // DAY_MS).tolist()
        judge = Judge(stored.between, days, verdict)
        judge.read(judge.reopened(piece))
        verdict = judge.verdict
    return verdict


@pytest.mark.parametrize("change", FAULTS)
def test_the_verdict_does_not_depend_on_how_the_readings_arrive(change):
    rng = np.random.default_rng(3)
    recording = extract(change(family(3, days=6), rng).readings(), deltas=False)
    pieces = [Span(t_ms, t_ms + 17 * HOUR_MS) for t_ms in range(*recording.extent(), 17 * HOUR_MS)]
    whole = judged(recording)[1]
    assert arrive(recording, pieces) == whole
    assert arrive(recording, [pieces[i] for i in rng.permutation(len(pieces))]) == whole


@pytest.mark.parametrize("change", [meter_faults.reversed_beside_solar_in_long_rows, meter_faults.unsigned_solar_in_va])
def test_days_in_doubt_are_settled_alike_however_the_readings_arrive(change):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        recording = extract(change(family(seed, days=9), rng).readings(), deltas=False)
        pieces = [Span(t_ms, t_ms + 41 * HOUR_MS) for t_ms in range(*recording.extent(), 41 * HOUR_MS)]
        whole = judged(recording)[1]
        assert (
            arrive(recording, pieces) == arrive(recording, [pieces[i] for i in rng.permutation(len(pieces))]) == whole
        )


@pytest.mark.parametrize("change", [meter_faults.reversed_part_way, meter_faults.frozen, meter_faults.false_zeros])
def test_a_live_meter_gets_the_verdict_of_its_file(change):
    recording = extract(change(family(4, days=3), np.random.default_rng(4)).readings(), deltas=False)
    pieces = [Span(t_ms, t_ms + 3 * HOUR_MS) for t_ms in range(*recording.extent(), 3 * HOUR_MS)]
    assert arrive(recording, pieces) == judged(recording)[1]


def test_another_hour_of_a_known_fault_reopens_nothing_else():
    watts = plain_w(9) * (np.arange(9 * DAY_ROWS) % 50 != 30)
    recording, spans = extract([grid(watts, 60)], deltas=False), []
    hour = Span(recording.extent().end_ms - HOUR_MS, recording.extent().end_ms)
    days = range(START_MS // DAY_MS, hour.end_ms // DAY_MS)
    judge = Judge(lambda span: spans.append(span) or recording.between(span), days, judged(recording.without(hour))[1])
    assert judge.reopened(hour) == hour
    judge.read(hour.widened(DAY_MS))
    assert (judge.verdict, [span.length_ms for span in spans]) == (judged(recording)[1], [4 * DAY_MS])


def test_a_sensor_stays_frozen_for_longer_than_the_judge_looks_back():
    watts = plain_w(16)
    watts[DAY_ROWS + 68 :] = watts[DAY_ROWS + 68]
    recording = extract([grid(watts, 60)], deltas=False)
    frozen = Fault(kinds.FROZEN, GRID, START_MS + DAY_MS + 69 * MINUTE_MS, START_MS + 16 * DAY_MS, watts[-1])
    assert judged(recording)[1].faults == (frozen,)
    assert arrive(recording, [Span(START_MS + 2 * DAY_MS, frozen.end_ms), Span(0, START_MS + 2 * DAY_MS)]).faults == (
        frozen,
    )


@pytest.mark.parametrize(("period_s", "means"), [(60, False), (1800, True)])
@pytest.mark.parametrize("days", [(2, 4), (2, 11), (3, 14), (13.5, 14), (0, 2)])
def test_days_of_exactly_0_w_are_left_out(days, period_s, means):
    watts = plain_w(14).reshape(-1, period_s // 60).mean(axis=1)
    watts[slice(*(int(day * 86_400 / period_s) for day in days))] = 0
    recording = extract([grid(watts, period_s, means=means)], deltas=False)
    dropout = Fault(kinds.DROPOUT, GRID, *(START_MS + int(day * DAY_MS) for day in days))
    assert judged(recording)[1].faults == (dropout,)
    pieces = [Span(t_ms, t_ms + 41 * HOUR_MS) for t_ms in range(*recording.extent(), 41 * HOUR_MS)]
    assert arrive(recording, pieces).faults == (dropout,)


@pytest.mark.parametrize(("level_w", "kind"), [(131, kinds.FROZEN), (0, kinds.DROPOUT)])
def test_a_sensor_that_is_stuck_from_its_first_reading_is_left_out_once_it_moves(level_w, kind):
    watts = plain_w(12)
    watts[: 9 * DAY_ROWS] = level_w
    recording = extract([grid(watts, 60)], deltas=False)
    stuck = Fault(kind, GRID, START_MS + bool(level_w) * MINUTE_MS, START_MS + 9 * DAY_MS, level_w)
    pieces = [Span(t_ms, t_ms + 2 * DAY_MS) for t_ms in range(*recording.extent(), 2 * DAY_MS)]
    assert judged(recording)[1].faults == arrive(recording, pieces).faults == (stuck,)
    assert arrive(recording, pieces[::-1]).faults == (stuck,)

    before = arrive(recording, pieces[:4])
    assert "Unless nothing at all was switched" in fault_notes(before.faults, recording.extent(), "UTC")[0]
    days = range(START_MS // DAY_MS, START_MS // DAY_MS + 12)
    assert Judge(recording.between, days, before).reopened(Span(pieces[4].start_ms, pieces[5].end_ms))[0] == START_MS
    assert not Judge(recording.between, days, Verdict()).read(Span(START_MS + HOUR_MS, START_MS + DAY_MS)).tracks


@pytest.mark.parametrize(("factor", "told"), [(0.001, "too small"), (1000, "too large")])
@pytest.mark.parametrize(("days", "period_s"), [((0, 6), 60), ((2, 9), 1800), ((3, 3.25), 60)])
def test_time_in_the_wrong_unit_is_left_out_and_told(factor, told, days, period_s):
    watts = plain_w(9) + 3000 * (np.arange(9 * DAY_ROWS) % 300 < 30)
    watts = watts.reshape(-1, period_s // 60).mean(axis=1)
    is_wrong = (np.arange(len(watts)) * period_s / 86_400 - days[0]) // (days[1] - days[0]) == 0
    recording, verdict = judged(extract([grid(np.where(is_wrong, factor, 1) * watts, period_s)], deltas=False))
    assert kept_minutes(recording)["import_j"].sum() == pytest.approx(watts[~is_wrong].sum() * period_s, rel=0.001)
    assert [told in note for note in fault_notes(verdict.faults, Span(0, 2 * START_MS), "UTC")] == [True]


def test_a_phase_that_was_always_in_kilowatts_is_told_and_is_left_out_once_it_turns_to_watts():
    one_w, other_w = plain_w(9), np.roll(plain_w(9), 25) * np.where(np.arange(9 * DAY_ROWS) < 7 * DAY_ROWS, 0.001, 1)
    recording = extract([grid(one_w + other_w, 60), grid(one_w, 60, phase=1), grid(other_w, 60, phase=2)], deltas=False)
    week = Span(START_MS, START_MS + 7 * DAY_MS)
    (note,) = fault_notes(judged(recording.between(week))[1].faults, week, "UTC")
    assert note.startswith("Phase 2 of the meter moved like a home's use but stayed under 25 W from 5 Jan 2026")
    assert judged(recording)[1].faults == (Fault(kinds.TOO_SMALL, "grid.l2", *week),)


def test_the_slight_import_of_a_home_with_a_battery_is_not_in_kilowatts():
    watts = 2.0 * np.random.default_rng(0).poisson(2, 5 * 48)
    assert not kinds_in(grid(watts, 1800, means=True))


@pytest.mark.parametrize("period_s", [60, 1800])
def test_a_day_with_one_reading_takes_its_always_on_from_a_whole_day_beside_it(period_s):
    hours = np.arange(-period_s, 2 * 86_400 + period_s, period_s) / 3600
    watts = np.where((hours >= 15) & (hours < 30), 90.0, 400.0) + np.arange(len(hours)) % 2
    readings = grid(watts, period_s)
    analysis = analyse([replace(readings, t_ms=readings.t_ms - 1000 * period_s)])
    quarters = analysis.energy(analysis.extent.rounded_out(DAY_MS)).quarters[[0, -1]]
    assert quarters["always_on_kwh"] * 3.6e6 / quarters["covered_s"] == pytest.approx([90, 90], abs=1.5)


@pytest.mark.parametrize(("level_w", "is_frozen"), [(2330, True), (210, True), (130, True), (10, False)])
def test_a_meter_with_no_noise_is_frozen_if_even_its_fridge_stops(level_w, is_frozen):
    watts = plain_w(4).round(-1)
    watts[2000:2900] = level_w
    assert kinds_in(grid(watts, 60)) == ({(kinds.FROZEN, GRID)} if is_frozen else set())


@pytest.mark.parametrize(
    "watts",
    [
        np.full(3 * DAY_ROWS, 500.0),  # a meter with no noise
        np.repeat([100.0, 7400.0, 100.0, 5.0, 250.0], 600),
        np.where(np.arange(3 * DAY_ROWS) % 200 < 30, 90.0, 0.0),  # one idle device
        np.tile([0.0, 2000.0], DAY_ROWS),
        np.minimum(plain_w(3) + 7000 * (np.arange(3 * DAY_ROWS) % DAY_ROWS < 200), 6000),  # the meter's range ends
        80_000 + 50 * plain_w(3),  # a factory
        plain_w(3) + 33_000 * (np.arange(3 * DAY_ROWS) % 700 < np.arange(3 * DAY_ROWS) // 700),  # an instant heater
        plain_w(3) + np.resize(np.r_[np.zeros(900), 21_000], 3 * DAY_ROWS) * np.linspace(1, 1.5, 3 * DAY_ROWS),
        plain_w(3) - 3000,  # a water wheel
        plain_w(1)[:1],
    ],
)
def test_odd_but_sound_readings_are_not_mended(watts):
    assert kinds_in(grid(watts, 60)) <= {(kinds.UNEXPLAINED_EXPORT, GRID)}


def test_a_floor_far_below_the_usual_night_is_no_sunshine():
    rows = np.arange(5 * DAY_ROWS)
    lull = np.clip(1.3 * np.abs(rows % DAY_ROWS - 500) / 120 - 0.3, 0, 1)  # the air conditioner idles each morning
    lull *= np.clip(1.3 * np.abs(rows % DAY_ROWS - 1000) / 120 - 0.3, 0, 1)
    by_day = np.abs(rows % DAY_ROWS - 750) < 250
    assert not kinds_in(grid(plain_w(5) + lull * np.where(by_day, 2500, 1000), 60))


def test_sunshine_is_known_under_large_loads_whichever_way_the_clamp_faces():
    rows = np.arange(4 * DAY_ROWS)
    load_w = 1500 + 1000 * np.sin(rows / 900) + 100 * np.sin(rows) + 4000 * (rows % 23 < 9)  # it never rests
    grid_w = load_w - 2 * sound_meters.sunshine_w(grid(load_w, 60).t_ms, np.random.default_rng(1))
    assert not kinds_in(grid(grid_w, 60))
    assert not kinds_in(grid(grid_w.clip(min=0), 60))
    assert kinds_in(grid(-grid_w, 60)) == {(kinds.REVERSED, GRID)}


def test_brief_loads_do_not_make_a_level_export_a_night():
    rows = np.arange(3 * DAY_ROWS)
    sun_w = np.clip(600 * np.cos(2 * np.pi * rows / DAY_ROWS), 0, 260)
    assert not kinds_in(grid(10 + 50 * (rows % 40 < 15) + 2000 * (rows % 90 == 5) - sun_w, 60))


def test_a_brief_export_never_turns_the_hours_around_it():
    watts = 400 + 300 * np.sin(np.arange(DAY_ROWS) / 200) ** 2  # no night shows which way the clamp faces
    watts[1000:] = plain_w(1)[1000:]
    watts[990:1004] = -150
    assert judged(extract([grid(watts, 60)]))[0].tracks[GRID][MINUTES]["export_j"].sum() <= 14 * 60 * 150


def test_a_base_load_that_is_nearly_zero_is_no_sunshine():
    rows = np.arange(5 * DAY_ROWS)
    by_day = (rows % DAY_ROWS > 700) & (rows % 60 < 15)
    lull_w = np.random.default_rng(0).normal(21, 3, len(rows)) + 300 * (rows % 120 < 60)
    assert not kinds_in(grid(np.where(by_day, lull_w, np.where(rows % DAY_ROWS > 700, 2500, 1000) + rows % 3), 60))


def test_a_level_slight_export_is_told_and_not_turned():
    """It may be a battery that is set to export 50 W."""
    assert kinds_in(grid(np.random.default_rng(0).normal(-50, 4, 2 * DAY_ROWS), 60)) == {
        (kinds.UNEXPLAINED_EXPORT, GRID)
    }


def test_a_reversed_counter_with_coarse_steps_is_turned():
    meter = meter_faults.counter_steps(family(0, days=2), None)
    assert kinds_in(grid(-meter.given_w, 60, means=True)) == {(kinds.COUNTER_STEPS, GRID), (kinds.REVERSED, GRID)}


def test_an_error_code_on_a_phase_is_mended_in_the_total_and_a_large_roof_is_believed():
    one_w, given_w = plain_w(1), plain_w(1)
    given_w[[20, *range(500, 540)]] = -9999
    recording, _ = judged(extract([grid(given_w + one_w, 60), grid(given_w, 60, phase=1), grid(one_w, 60, phase=2)]))
    minutes = recording.tracks[GRID][MINUTES]
    np.testing.assert_allclose(minutes["import_j"] / 60, np.delete(2 * one_w, slice(500, 540)), atol=90)
    roof_w = one_w - 11_000 * np.sin(np.linspace(-np.pi / 2, 1.5 * np.pi, DAY_ROWS)).clip(min=0)
    roof_w[np.abs(roof_w + 9999).argmin()] = -9999
    assert not kinds_in(grid(roof_w, 60))


def test_a_reversed_clamp_is_known_within_a_night():
    assert kinds_in(grid(-plain_w(1)[: 6 * 60], 60)) == {(kinds.REVERSED, GRID)}
    assert kinds_in(grid(-plain_w(1)[:60], 60)) == {(kinds.UNEXPLAINED_EXPORT, GRID)}
    assert kinds_in(grid(-plain_w(3).reshape(-1, 60).mean(axis=1), 3600)) == {(kinds.REVERSED, GRID)}


def test_the_minute_in_which_a_clamp_is_turned_is_left_out():
    watts = plain_w(2, 10)
    watts[9003:] *= -1
    minutes = judged(extract([grid(watts, 10)]))[0].tracks[GRID][MINUTES]
    assert (len(minutes), minutes["export_j"].sum()) == (2 * DAY_ROWS - 1, 0)


def test_measured_supplies_show_which_channel_is_reversed():
    load_w = plain_w(3)
    sun_w = sound_meters.sunshine_w(grid(load_w, 60).t_ms, np.random.default_rng(0))
    assert kinds_in(grid(load_w - sun_w, 60), grid(-sun_w, 60, role=SOLAR)) == {(kinds.REVERSED, SOLAR)}
    assert kinds_in(grid(sun_w - load_w, 60), grid(sun_w, 60, role=SOLAR)) == {(kinds.REVERSED, GRID)}
    selling_w = 2500.0 * (np.arange(len(load_w)) % DAY_ROWS < 400)
    assert not kinds_in(grid(load_w - selling_w, 60), grid(selling_w, 60, role=BATTERY))


def test_a_battery_on_one_phase_is_no_reversed_clamp():
    load_w = plain_w(3)
    assert not kinds_in(grid(0 * load_w, 60), grid(-load_w, 60, phase=1), grid(load_w, 60, phase=2))


def test_a_reversed_phase_is_found_where_it_cancels_the_others():
    one_w, other_w = plain_w(3), np.roll(plain_w(3), 25)
    series = [grid(one_w - other_w, 60), grid(one_w, 60, phase=1), grid(-other_w, 60, phase=2)]
    assert kinds_in(*series) == {(kinds.REVERSED, "grid.l2")}


def test_a_total_with_a_reversed_phase_in_it_is_left_out_until_the_clamp_is_turned():
    one_w, other_w = plain_w(10), 0.5 * np.roll(plain_w(10), 25)
    is_turned = np.arange(len(one_w)) >= 4 * DAY_ROWS
    summary = analyse([grid(one_w + np.where(is_turned, other_w, -other_w), 60)]).summary()
    assert "one phase faces the wrong way" in summary.notes[0]
    assert summary.total_kwh == pytest.approx((one_w + other_w)[is_turned].sum() / 60_000)
    summary = analyse([grid((one_w - other_w)[~is_turned], 60)]).summary()
    assert (summary.total_kwh, summary.coverage, summary.appliances) == (0, 0, ())
    assert "counts some appliances backwards" in summary.notes[0]


def test_a_generator_is_no_reversed_phase():
    meter = sound_meters.with_a_generator(family(1), np.random.default_rng(1))
    assert kinds_in(*meter.readings()) == {(kinds.UNEXPLAINED_EXPORT, GRID)}


def test_a_wind_turbines_gusts_are_seldom_taken_for_backward_loads():
    meters = (sound_meters.with_a_wind_turbine(family(n, period_s=10), np.random.default_rng(n)) for n in range(10))
    assert [kinds_in(*meter.readings()) for meter in meters].count({(kinds.UNEXPLAINED_EXPORT, GRID)}) >= 9


def test_weak_signs_of_a_reversed_phase_are_told_and_nothing_is_left_out():
    minute = np.arange(3 * DAY_ROWS)
    lamp_w, toaster_w = 200 * ((minute - 30) % 360 < 3), 1000 * (np.abs(minute - 2200) < 2)
    recording, verdict = judged(extract([grid(plain_w(3) - lamp_w - toaster_w, 60)], deltas=False))
    assert told_kinds(verdict) == {kinds.UNEXPLAINED_EXPORT}
    assert len(kept_minutes(recording)) == len(minute)


@pytest.mark.parametrize(("leap_w", "after_w", "is_false"), [(6553, 0, True), (-9000, 0, True), (14_000, 3000, False)])
def test_a_leap_is_false_unless_it_is_an_inrush(leap_w, after_w, is_false):
    true_w = plain_w(1, 5)
    true_w[5000:5200] += after_w
    given_w = true_w + leap_w * (np.arange(len(true_w)) == 5000)
    highest_w = np.abs(judged(extract([grid(given_w, 5)]))[0].tracks[GRID][SAMPLES]["power_dw"]).max() / 10
    assert highest_w == pytest.approx((true_w if is_false else given_w).max(), abs=5)


def test_unsigned_solar_is_known_by_its_clouds_where_there_is_hardly_a_base_load():
    meter = family(2)
    meter = Meter.sound(meter.t_ms, meter.period_ms, meter.true_w - np.percentile(meter.true_w, 5) + 17)
    assert_is_right(meter_faults.unsigned_solar(meter, np.random.default_rng(2)))


def test_a_fault_of_one_phase_is_mended_in_the_total():
    one_w, other_w = plain_w(2), np.roll(plain_w(2), 25)
    given_w = np.where(np.arange(len(one_w)) % 180 == 30, 0.0, one_w)
    recording, _ = judged(
        extract([grid(given_w + other_w, 60), grid(given_w, 60, phase=1), grid(other_w, 60, phase=2)])
    )
    np.testing.assert_allclose(recording.tracks[GRID][MINUTES]["import_j"] / 60, one_w + other_w, atol=5)


@pytest.mark.parametrize("fault", ["zero", "spike", "late counter", "reversed"])
def test_mending_gives_the_tables_of_a_sound_meter_and_leaves_the_facts(fault):
    true_w = plain_w(1, 10)
    given_w, rows = true_w.copy(), np.arange(200, len(true_w), 360)
    given_w[rows] = {"spike": 70_000, "reversed": given_w[rows]}.get(fault, 0)
    given_w[rows + 1] += true_w[rows] * (fault == "late counter")
    sent = extract([grid(-given_w if fault == "reversed" else given_w, 10, means=fault == "late counter")])
    facts = {table: rows.copy() for table, rows in sent.tracks[GRID].tables.items()}

    mended, sound = judged(sent)[0].tracks[GRID], extract([grid(true_w, 10)]).tracks[GRID]

    assert all(np.array_equal(sent.tracks[GRID][table], rows) for table, rows in facts.items())
    assert np.array_equal(mended[SAMPLES], sound[SAMPLES])
    for column in ("min_dw", "max_dw", "import_j"):
        np.testing.assert_allclose(mended[MINUTES][column], sound[MINUTES][column], atol=60)
    for table in (MEAN_DELTAS, EIGEN_DELTAS):
        assert np.array_equal(mended[table]["t_ms"], sound[table]["t_ms"])


def test_a_spike_that_lasts_is_left_out():
    watts = plain_w(1)
    watts[500:540] = 400_000
    assert len(judged(extract([grid(watts, 60)]))[0].tracks[GRID][MINUTES]) == DAY_ROWS - 40


def test_the_taut_string_keeps_to_its_tube_and_bends_only_where_it_touches():
    rng = np.random.default_rng(0)
    x, y = np.cumsum(rng.uniform(0.5, 2, 400)), np.cumsum(rng.integers(0, 3, 400) * rng.integers(0, 2, 400)) * 1.0
    slopes = taut_string(x, y, 0.5)
    above = y[0] + np.cumsum(slopes * np.diff(x)) - y[1:]
    bends = np.sign(np.diff(slopes).round(9))
    assert np.abs(above).max() <= 0.5 + 1e-9
    assert above[-1] == pytest.approx(0, abs=1e-9)
    np.testing.assert_allclose(above[:-1][bends != 0], 0.5 * bends[bends != 0], atol=1e-9)


@pytest.mark.parametrize(("period_s", "load_w"), [(1, 60), (10, 2000), (30, 400)])
def test_a_load_that_switches_at_every_reading_is_not_always_on(period_s, load_w):
    watts = plain_w(1, period_s)[: 6 * 3600 // period_s]
    summary = analyse([grid(watts + load_w * (np.arange(len(watts)) % 2), period_s)]).summary()
    assert summary.always_on_kwh == pytest.approx(0.130 * 6, rel=0.03)


def test_a_noisy_meter_keeps_its_always_on():
    watts = np.random.default_rng(0).normal(300, 40, 6 * 1200)
    assert analyse([grid(watts, 3)]).summary().always_on_kwh > 0.275 * 6


@pytest.mark.parametrize("noise_w", [0, 0.7])
def test_an_idle_device_is_no_battery(noise_w):
    watts = 2000.0 * (plain_w(3) > 2000) + 80 * (np.arange(3 * DAY_ROWS) % 60 < 20)
    summary = analyse([grid(watts + np.random.default_rng(0).normal(0, noise_w, len(watts)), 60)]).summary()
    assert (summary.total_kwh, summary.notes) == (summary.import_kwh, ())


def test_a_battery_without_sun_adds_nothing_to_the_import():
    watts = np.where(np.arange(3 * DAY_ROWS) % DAY_ROWS < 700, 0.0, plain_w(3))
    watts = watts + np.random.default_rng(0).normal(0, 6, len(watts))
    summary = analyse([grid(watts, 60)]).summary()
    assert "battery" in summary.notes[-1]
    assert summary.total_kwh == summary.import_kwh


def test_only_auto_sees_the_readings_through_the_noise_filter(monkeypatch):
    recording = extract([grid(np.random.default_rng(0).normal(300, 20, 20_000), 1)])
    seen = []
    monkeypatch.setattr("wattsplit.engine.sts_ugsp.method.learn", lambda mains, model, _: seen.append(mains) or model)
    monkeypatch.setattr("wattsplit.engine.pipeline._can_be_split", lambda mains: not seen)
    Analysis(recording, Settings("sts-ugsp"))
    assert (
        len(seen[0].transitions.t_ms) == len(recording.tracks[GRID][SAMPLES]) > 5 * len(Mains(recording).grid[SAMPLES])
    )


def test_notes_give_local_dates_and_only_those_of_the_span_asked_for():
    frozen = Fault(kinds.FROZEN, "grid.l2", START_MS + HOUR_MS, START_MS + 4 * HOUR_MS, 210.0)
    later = replace(frozen, start_ms=START_MS + 9 * DAY_MS, end_ms=START_MS + 10 * DAY_MS)
    assert fault_notes([frozen, later], Span(START_MS, START_MS + DAY_MS), "Asia/Tokyo") == [
        "Phase 2 of the meter was frozen, repeating one reading, on 5 Jan 2026 from 10:00 to 13:00. "
        "That time is left out: 3 h."
    ]
    assert fault_notes([frozen, later], Span(START_MS + DAY_MS, START_MS + 2 * DAY_MS), "UTC") == []


def test_hidden_solar_supplies_no_more_than_its_peak_and_is_forgotten_with_its_evidence():
    load_w = plain_w(2)
    sun_w = 900 * np.cos(2 * np.pi * (np.arange(len(load_w)) / DAY_ROWS - 0.5)).clip(min=0)
    sunny, dark = (Mains(extract([grid(watts, 60)], deltas=False)) for watts in (load_w - sun_w, load_w))
    supply = assess_supply(sunny, Supply())
    assert supply.solar_peak_w == pytest.approx(900, rel=0.1)

    supplied_j = hidden_supply_j(np.full(len(load_w), 7000.0 * 60), sunny, supply)
    assert supplied_j.max() <= 60 * supply.solar_peak_w
    assert supplied_j.sum() + sunny.minutes["export_j"].sum() == pytest.approx(2 * 8 * 3600 * supply.solar_peak_w)
    assert assess_supply(dark, supply) == Supply()
    earlier = replace(supply, solar_seen_ms=START_MS - DAY_MS)
    assert assess_supply(dark, earlier) == earlier
