import random

import numpy as np
import pytest

from tests.signals import START_MS, awkward, flat, part, steady, streamed
from wattsplit.core.recording import Recording
from wattsplit.core.span import MINUTE_MS, Span
from wattsplit.extraction import extract
from wattsplit_shared import wire
from wattsplit_shared.tables import EIGEN_DELTAS, MEAN_DELTAS, MINUTES, SAMPLES


def total(recording, column):
    return int(recording.tracks["grid"][MINUTES][column].sum())


def test_batches_in_any_order_and_twice_give_the_files_recording():
    readings = awkward(1)
    batches = [
        wire.decode(wire.encode(wire.Batch("a", 1, sequence, [(readings.channel, take)])))
        for sequence, take in enumerate(streamed(readings, take_every=90))
    ] * 2
    random.Random(0).shuffle(batches)
    assert flat(Recording.from_batches(batches).tracks["grid"]) == flat(extract([readings]).tracks["grid"])


def test_parts_cut_anywhere_join_up_again():
    whole = extract([awkward(2)])
    start_ms, end_ms = whole.extent()
    cut_ms = start_ms + 1_234_567
    parts = [whole.between(Span(cut_ms, end_ms)), whole.between(Span(start_ms, cut_ms))]
    assert flat(Recording.join(parts).tracks["grid"]) == flat(whole.tracks["grid"])
    assert whole.between(Span(0, 1)).extent() is None


def test_the_same_source_twice_counts_once():
    once = extract([awkward(3)])
    assert flat(Recording.merge([once, once]).tracks["grid"]) == flat(once.tracks["grid"])


@pytest.mark.parametrize("seed", range(12))
def test_overlapping_sources_count_no_energy_and_no_switch_twice(seed):
    rng = np.random.default_rng(seed)
    readings = steady(np.repeat(np.tile([100, 1100], 30), 17))
    second_from = rng.integers(300, 600)
    first_until = second_from + rng.choice([1, 5, 30, 200])
    sources = [extract([part(readings, rows)]) for rows in (slice(first_until), slice(second_from, None))]
    merged, whole = Recording.merge(sources[:: rng.choice([1, -1])]), extract([readings])
    assert total(merged, "covered_ms") == total(whole, "covered_ms")
    assert total(merged, "import_j") == pytest.approx(total(whole, "import_j"), rel=0.005)
    for table in (MEAN_DELTAS, EIGEN_DELTAS):
        found, true = (set(recording.tracks["grid"][table].tolist()) for recording in (merged, whole))
        assert found <= true
        # A source cannot see a switch in its very first reading, and it may own that minute.
        assert {t_ms for t_ms, _ in true - found} <= {readings.t_ms[second_from]}
    assert (np.diff(merged.tracks["grid"][SAMPLES]["t_ms"]) > 0).all()


def test_two_meters_with_different_clocks_do_not_double_a_switch():
    power_w = np.repeat([100, 1100] * 5, 40)
    first, second = extract([steady(power_w)]), extract([steady(power_w, start_ms=START_MS + 1000)])
    assert len(Recording.merge([first, second]).tracks["grid"][EIGEN_DELTAS]) == 9


def test_the_earliest_source_owns_a_minute_unless_another_covers_more():
    patchy, full = extract([steady([100] * 30)]), extract([steady([200] * 40)])
    assert Recording.merge([patchy, full]).tracks["grid"][MINUTES]["import_j"].tolist() == [6000, 12_000]


def test_a_restart_within_a_minute_loses_nothing():
    readings = steady([600] * 20)
    merged = Recording.merge([extract([part(readings, rows)]) for rows in (slice(6), slice(8, None))])
    assert (total(merged, "covered_ms"), total(merged, "import_j")) == (54_000, 600 * 54)


def test_fast_readings_win_over_a_slow_log_and_channels_stay_apart():
    slow, fast = steady([300] * 2, 30 * MINUTE_MS), steady([900] * 200, start_ms=START_MS + 5 * MINUTE_MS)
    merged = extract([slow, fast, steady([50] * 20, role="solar")])
    assert total(merged, "import_j") == 300 * 50 * 60 + 900 * 10 * 60
    assert set(merged.tracks) == {"grid", "solar"}
