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


@pytest.mark.parametrize("seed", range(20))
def test_ranked_sources_match_a_choice_made_second_by_second(seed):
    rng = np.random.default_rng(seed)
    counted, naive_w = Recording({}), np.zeros(1200)
    for watts in (100, 2000, 40_000):
        first = int(rng.integers(0, 300)) * 3
        count = int(rng.integers(45, 100))
        source = extract([steady([watts] * count, 3000, start_ms=START_MS + first * 1000)])
        counted = Recording.merge([counted, source.outranked_by(counted)])
        own_w = naive_w[first : first + 3 * count]
        own_w[own_w == 0] = watts
    minutes = counted.tracks["grid"][MINUTES]
    by_minute_w = naive_w.reshape(-1, 60)[(minutes["t_ms"] - START_MS) // MINUTE_MS]
    # A minute knows only where its data begins and how long it is, so the two agree where it has no hole.
    in_one_piece = (np.diff(by_minute_w > 0, prepend=False).sum(axis=1) <= 2) & (
        np.array([len(set(row[row > 0])) for row in by_minute_w]) <= 2
    )
    assert minutes["import_j"][in_one_piece].tolist() == by_minute_w.sum(axis=1)[in_one_piece].tolist()
    assert total(counted, "covered_ms") == pytest.approx(1000 * np.count_nonzero(naive_w), abs=MINUTE_MS)


def test_an_outranked_source_keeps_no_channel_and_no_switch_in_that_time():
    wrong = extract([steady(np.repeat([100, 1100] * 5, 40)), steady([50] * 400, role="solar")])
    assert wrong.outranked_by(extract([steady([300] * 400)])).tracks == {}


def test_a_span_that_is_cut_out_leaves_the_rest():
    whole = extract([awkward(2)])
    start_ms, end_ms = whole.extent()
    cut = Span(start_ms + 5 * MINUTE_MS, start_ms + 11 * MINUTE_MS)
    rest = whole.without(cut)
    assert rest.between(cut).tracks == {}
    assert total(rest, "import_j") == total(whole, "import_j") - total(whole.between(cut), "import_j")
    assert rest.between(Span(cut.end_ms, end_ms)).tracks["grid"][SAMPLES]["starts"][0] == 1
