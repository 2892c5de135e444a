import errno
import random

import pytest

from wattsplit_edge import disk
from wattsplit_edge.errors import AgentError
from wattsplit_edge.outbox import Outbox
from wattsplit_edge.spool import Spool

DAY_MS = 86_400_000


def payload(sequence):
    return random.Random(sequence).randbytes(100 + sequence % 200)


def filled(folder, sequences, max_bytes=1_000_000):
    spool = Spool(str(folder), max_bytes)
    for sequence in sequences:
        spool.append(7, sequence, payload(sequence), 0, 0, 0)
    return spool


def waiting(spool):
    numbers = [number for first, end in spool.pending for number in range(first, end)]
    batches = [batch for batch in map(spool.load, numbers) if batch]
    assert all(data == payload(sequence) for _, sequence, data in batches)
    return [sequence for _, sequence, _ in batches]


def test_pending_ranges_match_a_plain_set():
    outbox, naive, rng = Outbox(), set(), random.Random(1)
    for _ in range(2000):
        if rng.random() < 0.4:
            naive.add(outbox.end)
            outbox.put(1, outbox.end, b"")
        else:
            number = rng.randrange(outbox.end + 1)
            naive.discard(number)
            outbox.acknowledge(number)
    assert [number for first, end in outbox.pending for number in range(first, end)] == sorted(naive)


def test_random_kills_lose_nothing_that_was_not_acknowledged(tmp_path):
    rng, unacknowledged = random.Random(2), set()
    for start in range(0, 600, 20):
        spool = filled(tmp_path, range(start, start + 20))
        unacknowledged |= set(range(start, start + 20))
        for number in rng.sample(sorted(unacknowledged), 12):
            spool.acknowledge(number)
            unacknowledged.remove(number)
            if rng.random() < 0.2:
                spool.save()
    assert unacknowledged <= set(waiting(filled(tmp_path, []))) != set(range(600))


@pytest.mark.parametrize("tail", [b"", b"\0" * 300, b"\xff" * 300])
@pytest.mark.parametrize("cut", [1, 50, 130, 133])
def test_a_power_cut_in_mid_write_costs_only_that_batch(tmp_path, cut, tail):
    filled(tmp_path, range(5))
    (segment,) = tmp_path.glob("*.v1")
    segment.write_bytes(segment.read_bytes()[:-cut] + tail)
    (tmp_path / "state.json").write_bytes(b'{"pend' + tail)
    filled(tmp_path, [5, 6])
    assert waiting(filled(tmp_path, [7])) == [0, 1, 2, 3, 5, 6, 7]


def test_a_rotten_batch_is_counted_and_blocks_nothing(tmp_path):
    filled(tmp_path, range(4))
    (segment,) = tmp_path.glob("*.v1")
    segment.write_bytes(segment.read_bytes().replace(payload(1), payload(1)[::-1]))
    spool = filled(tmp_path, [4])
    assert (waiting(spool), spool.dropped) == ([0, 2, 3, 4], 1)


def test_a_full_spool_drops_the_oldest_and_counts_them(tmp_path):
    filled(tmp_path, range(400), max_bytes=20_000).save()
    spool = filled(tmp_path, [], max_bytes=20_000)
    assert 300 < spool.dropped < 380
    assert waiting(spool) == list(range(spool.dropped, 400))
    assert sum(path.stat().st_size for path in tmp_path.glob("*.v1")) <= 20_000


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_an_unwritable_disk_keeps_the_latest_batches_in_memory(tmp_path, monkeypatch, capsys, code):
    spool = filled(tmp_path, range(3))

    def refuse(path, mode, data):
        with open(path, mode) as file:
            file.write(data[:5] if code == errno.ENOSPC else b"")
        raise OSError(code, "refused")

    with monkeypatch.context() as patch:
        patch.setattr(disk, "write", refuse)
        for sequence in range(3, 20):
            spool.append(7, sequence, payload(sequence), 0, 0, 0)
        spool.save()
    spool.append(7, 20, payload(20), 0, 0, 0)
    assert (waiting(spool), spool.dropped) == ([0, 1, 2, *range(8, 21)], 5)
    assert waiting(filled(tmp_path, [])) == [0, 1, 2, 20]
    assert capsys.readouterr().err.count("cannot write the spool") == 1


def test_a_full_disk_makes_room_from_the_oldest(tmp_path, monkeypatch):
    write = disk.write

    def small_disk(path, mode, data):
        if sum(one.stat().st_size for one in tmp_path.iterdir()) + len(data) > 40_000:
            raise OSError(errno.ENOSPC, "full")
        write(path, mode, data)

    monkeypatch.setattr(disk, "write", small_disk)
    spool = filled(tmp_path, range(400))
    assert 0 < spool.dropped < 350
    assert waiting(filled(tmp_path, [])) == list(range(spool.dropped, 400))


def test_batches_stay_for_a_week_after_their_acknowledgement(tmp_path):
    spool = filled(tmp_path, range(300))
    for number in range(300):
        spool.acknowledge(number)
    for day in range(100, 108):
        spool.heard("epoch", day * DAY_MS)
    assert spool.first == 0
    spool.heard("epoch", 108 * DAY_MS)
    assert (len(spool.segments.firsts), spool.dropped) == (1, 0)


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "state.json").write_text('{"version": 2}')
    with pytest.raises(AgentError, match="later release"):
        filled(tmp_path, [])
