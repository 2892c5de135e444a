import copy
import random
from dataclasses import replace

import pytest

from tests.cloud.results.findings.known_home import IDS, KnownHome, at, burst
from wattsplit.core.span import HOUR_MS, MINUTE_MS, Span
from wattsplit.engine.settings import Correction
from wattsplit.service.live.counters import ALWAYS_ON_COUNTER, Counters, hear

OVEN, HEATER = IDS["oven"], IDS["space_heater"]
MERGE = (Correction(1, "merge", OVEN, HEATER),)
ALL_DAY = [Span(at(0), at(9))]


def hourly(kind, watts, hours=range(48)):
    return [piece for hour in hours for piece in burst(kind, at(0, hour + 0.25), 30, watts)]


USE = hourly("oven", 2000) + hourly("space_heater", 1000)  # 1000 and 500 Wh an hour


def count(ledger, hour, bursts=USE, heard=ALL_DAY, **settings):
    ledger.count(KnownHome(hour / 24, bursts, **settings), heard, at(0, hour), 3 * HOUR_MS)
    return ledger.wh


def started(hour=20, bursts=USE):
    ledger = Counters()
    assert not any(count(ledger, hour, bursts).values())
    return ledger


def test_counters_follow_use_across_hours_that_end_mid_quarter():
    ledger = started()
    for hour in (20.4, 21.1, 23, 25.6, 28, 30, 32, 34):
        count(ledger, hour)
    assert ledger.wh == pytest.approx({OVEN: 14_000, HEATER: 7000, ALWAYS_ON_COUNTER: 1400}, abs=1)


def test_a_merge_and_its_undo_move_only_new_use():
    ledger = started()
    count(ledger, 21)
    assert count(ledger, 22, corrections=MERGE) == {OVEN: 1000, HEATER: 2000, ALWAYS_ON_COUNTER: 200}
    assert count(ledger, 23) == {OVEN: 2000, HEATER: 2500, ALWAYS_ON_COUNTER: 300}


def test_a_merge_by_the_engine_books_nothing_twice():
    ledger, history = started(), KnownHome(21 / 24, USE)
    history.model = replace(history.model, appliances=history.model.appliances[1:], merged_into={OVEN: HEATER})
    ledger.count(history, ALL_DAY, at(0, 21), 3 * HOUR_MS)
    assert ledger.wh[HEATER] == 1500


def test_energy_that_a_reanalysis_takes_back_is_set_against_later_use():
    ledger = started()
    count(ledger, 22)
    revised = [piece for piece in USE if piece[0] != OVEN or not at(0, 20) < piece[1] < at(0, 22)]
    assert [count(ledger, hour, revised)[OVEN] for hour in (23, 24, 25)] == [2000, 2000, 3000]


def test_a_charge_that_is_recognised_when_it_ends_is_counted_whole():
    known, charge = burst("ev_charger", at(0), 60, 7000), burst("ev_charger", at(0, 20), 300, 7000)
    ledger = started(bursts=known)
    for hour in (22, 24):
        count(ledger, hour, known, missed=charge)
    assert count(ledger, 26, known + charge)[IDS["ev_charger"]] == 35_000


def test_the_past_of_a_newly_found_appliance_is_not_fresh_use():
    ledger = started(bursts=hourly("oven", 2000))
    assert [count(ledger, hour)[HEATER] for hour in (21, 22)] == [0, 500]


def test_a_backlog_or_an_upload_is_not_fresh_use():
    heard = []
    for t_ms in [*range(at(0), at(0, 20), MINUTE_MS), *range(at(0, 22), at(0, 23), MINUTE_MS)]:
        heard = hear(heard, t_ms)
    assert count(started(), 23, heard=heard)[OVEN] == 1000
    assert count(started(), 23, heard=[Span(at(0), at(0, 20) - 1)])[OVEN] == 0
    assert count(started(), 40)[OVEN] == 0  # the worker was down


def test_after_a_restore_counting_goes_on_from_what_was_published():
    ledger = started()
    backup = copy.deepcopy(ledger)
    assert backup.catch_up(count(ledger, 21))
    assert not backup.catch_up({OVEN: 5})
    assert [count(backup, hour)[OVEN] for hour in (21, 22)] == [1000, 2000]


@pytest.mark.parametrize("seed", range(3))
def test_counters_never_fall(seed):
    rng, ledger = random.Random(seed), Counters()
    for hour in range(1, 30):
        before = dict(ledger.wh)
        corrections = rng.choice([(), MERGE, (Correction(1, "dismiss", HEATER),)])
        after = count(ledger, hour, [piece for piece in USE if rng.random() < 0.8], corrections=corrections)
        assert all(after[key] >= wh for key, wh in before.items())
    assert 0 < ledger.wh[OVEN] + ledger.wh[HEATER] <= 28 * 1500
