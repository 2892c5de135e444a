from itertools import pairwise

import numpy as np
import pytest

from wattsplit.core.recording import Recording, Track, as_rows
from wattsplit.engine.usage import PIECE, QUARTER, Energy, make_rows
from wattsplit.store import blobs
from wattsplit.store.batches import as_ranges
from wattsplit_shared.channel import Channel
from wattsplit_shared.tables import COLUMNS


@pytest.mark.parametrize("limit", [1, 127, 128, 129, 2**15, 2**31, 2**50])
def test_a_recording_comes_back_exactly_at_each_integer_width(limit):
    rng = np.random.default_rng(limit)
    tables = {
        table: as_rows(table, rng.choice([0, limit, limit - 1], (rng.integers(1, 50), len(names))))
        for table, names in COLUMNS.items()
    }
    channel = Channel("submeter", 2, "gärage", 8000, apparent=True, means=True)

    (track,) = blobs.unpack_recording(blobs.pack_recording(Recording({"": Track(channel, tables)}))).tracks.values()

    assert vars(track.channel) == vars(channel)
    for table, rows in tables.items():
        np.testing.assert_array_equal(track[table], rows)


def test_results_come_back_exactly_and_unused_appliances_take_no_room():
    rng = np.random.default_rng(0)
    pieces = make_rows(PIECE, rng.integers(1, 9, 40), np.arange(40), np.arange(40) + 5, rng.random(40))
    parts = [blobs.pack_rows(part) for part in (pieces[:7], pieces[:0], pieces[7:])]
    np.testing.assert_array_equal(blobs.unpack_rows(parts, PIECE), pieces)

    energy = Energy(make_rows(QUARTER, np.arange(3), rng.random(3)), np.array([4, 5]), rng.random((3, 2)) * [0, 1])
    stored = blobs.unpack_energy(blobs.pack_energy(energy))
    np.testing.assert_array_equal(stored.quarters, energy.quarters)
    np.testing.assert_array_equal(stored.appliance_kwh, energy.appliance_kwh[:, 1:])
    assert stored.appliance_ids.tolist() == [5]


def test_a_later_format_is_refused_and_not_misread():
    with pytest.raises(ValueError, match="later release"):
        blobs.unpack_recording(b"\x02anything")


def test_ranges_hold_exactly_their_numbers():
    rng = np.random.default_rng(1)
    first, second = (rng.integers(0, 90, 40).tolist() for _ in range(2))
    ranges = as_ranges(second, as_ranges(first))
    assert [number for low, high in ranges for number in range(low, high + 1)] == sorted({*first, *second})
    assert all(before[1] + 1 < after[0] for before, after in pairwise(ranges))
