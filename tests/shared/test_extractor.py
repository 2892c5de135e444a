import json
import subprocess
from collections import defaultdict

import numpy as np
import pytest

from tests.reference import ROOT, program
from tests.signals import START_MS, awkward, joined, part, steady, streamed
from wattsplit_shared import wire
from wattsplit_shared.channel import Channel
from wattsplit_shared.extractor import Extractor
from wattsplit_shared.tables import COUNTERS, EIGEN_DELTAS, MEAN_DELTAS, MINUTES, SAMPLES

PERIODS_MS = [200, 1000, 8000, 60_000]


def naive_samples(readings):
    silence_ms, margin = max(3 * readings.channel.period_ms, 60_000), 3 if readings.channel.period_ms <= 5000 else 2
    stretches = []
    for t_ms, watts, var in zip(readings.t_ms.tolist(), readings.power_w, readings.reactive_var, strict=True):
        if not stretches or t_ms - stretches[-1][-1][0] > silence_ms:
            stretches.append([])
        elif t_ms - stretches[-1][-1][0] < 500:
            continue
        stretches[-1].append((t_ms, round(10 * watts), round(10 * var)))
    values = []
    for rows in stretches:
        changes = [i for i in range(1, len(rows)) if abs(rows[i][1] - rows[i - 1][1]) >= 200]
        kept = {near for i in changes for near in range(max(i - margin, 0), min(i + margin + 1, len(rows)))}
        values += [value for i in sorted(kept) for value in (*rows[i], int(i - 1 not in kept))]
    return values


def naive_minutes(readings):
    period_ms, times = readings.channel.period_ms, readings.t_ms.tolist()
    pieces = defaultdict(list)
    for t_ms, next_ms, watts, var in zip(
        times, [*times[1:], 1e18], readings.power_w, readings.reactive_var, strict=True
    ):
        end_ms = next_ms if next_ms - t_ms <= max(3 * period_ms, 60_000) else t_ms + period_ms
        for minute_ms in range(t_ms // 60_000 * 60_000, end_ms, 60_000):
            from_ms = max(t_ms, minute_ms)
            pieces[minute_ms].append((from_ms, min(end_ms, minute_ms + 60_000) - from_ms, from_ms == t_ms, watts, var))
    rows = []
    for minute_ms, held in pieces.items():
        from_ms, span_ms, fresh, watts, var = np.array(held).T
        joules = np.maximum(watts, 0) @ span_ms / 1000, np.maximum(-watts, 0) @ span_ms / 1000
        extremes = 10 * watts.min(), 10 * watts.max(), 10 * var @ span_ms / span_ms.sum()
        rows.append([minute_ms, from_ms[0] - minute_ms, span_ms.sum(), fresh.sum(), *joules, *extremes])
    return np.ravel(rows)


@pytest.mark.parametrize("period_ms", PERIODS_MS)
@pytest.mark.parametrize("seed", range(3))
def test_transitions_and_minutes_match_their_naive_twins(seed, period_ms):
    readings = awkward(seed, period_ms=period_ms)
    tables = joined(streamed(readings))
    assert tables[SAMPLES] == naive_samples(readings)
    np.testing.assert_allclose(tables[MINUTES], naive_minutes(readings), rtol=0, atol=0.501)


@pytest.mark.parametrize("period_ms", PERIODS_MS)
def test_any_cut_of_the_input_gives_the_same_rows(period_ms):
    readings = part(awkward(4, period_ms=period_ms), slice(None))
    whole = joined(streamed(readings))
    assert joined(streamed(readings, take_every=7)) == whole
    extractor, takes = Extractor(readings.channel), []
    cuts = np.sort(np.random.default_rng(1).integers(0, len(readings.t_ms), 200))
    for t_ms, power_w in zip(np.split(readings.t_ms, cuts), np.split(readings.power_w, cuts), strict=True):
        extractor.add_many(t_ms.tolist(), power_w.tolist())
        takes.append(extractor.take())
    extractor.finish()
    assert joined([*takes, extractor.take()]) == whole


def test_a_block_in_which_every_reading_is_an_event_fits_its_buffers():
    readings = steady([0, 5000] * 500, period_ms=170_000)
    extractor = Extractor(readings.channel)
    extractor.add_many(readings.t_ms.tolist(), readings.power_w.tolist())
    extractor.finish()
    assert joined([extractor.take()]) == joined(streamed(readings))


def test_a_gap_makes_no_event_and_no_energy():
    tables = joined(streamed(part(steady([100] * 100 + [2100] * 100), np.r_[0:60, 140:200])))
    assert set(tables) == {MINUTES}
    assert sum(tables[MINUTES][4::9]) == 180 * 100 + 180 * 2100


def test_readings_that_go_back_in_time_are_ignored():
    readings = awkward(5, 300)
    assert streamed(part(readings, np.r_[0:200, 50:300])) == streamed(part(readings, slice(None)))


@pytest.mark.parametrize("watts", [float("nan"), float("inf"), -1e9])
def test_an_impossible_reading_is_refused(watts):
    with pytest.raises(ValueError, match="not a possible reading"):
        Extractor(Channel()).add(START_MS, watts)
    with pytest.raises(ValueError, match="not a possible reading"):
        Extractor(Channel()).add_many([START_MS], [watts])


def test_only_totals_have_deltas():
    power_w = [0] * 10 + [500] * 10
    assert set(joined(streamed(steady(power_w)))) == {SAMPLES, MINUTES, MEAN_DELTAS, EIGEN_DELTAS}
    assert set(joined(streamed(steady(power_w, phase=2)))) == {SAMPLES, MINUTES}


def test_the_period_is_learned_despite_a_gap():
    extractor = Extractor(Channel(period_ms=1000), learn_period=True)
    for t_s in [*range(0, 300, 30), *range(9000, 9090, 30)]:
        extractor.add(START_MS + 1000 * t_s, 100)
    assert extractor.channel.period_ms == 30_000


def test_counters_are_kept_once_a_minute_and_at_the_end():
    extractor = Extractor(Channel())
    for t_s in range(0, 100, 10):
        extractor.add_counters(START_MS + 1000 * t_s, 500 + t_s)
    extractor.finish()
    assert list(extractor.take()[COUNTERS][1::3]) == [500, 560, 590]


ON_MICROPYTHON = """
import binascii, json, sys
sys.path.append(sys.argv[1])
from wattsplit_shared import wire
from wattsplit_shared.channel import Channel
from wattsplit_shared.extractor import Extractor
extractor = Extractor(Channel(period_ms=3000))
def send():
    payload = wire.encode(wire.Batch("a", 1 << 47, 1, [(extractor.channel, extractor.take())]))
    assert wire.encode(wire.decode(payload)) == payload
    print(binascii.hexlify(payload).decode())
for i, line in enumerate(sys.stdin):
    extractor.add(*json.loads(line))
    if i % 100 == 99:
        send()
extractor.finish()
send()
"""


def test_micropython_sends_the_same_bytes_in_a_small_heap(tmp_path):
    readings = awkward(6, 3000)
    rows = zip(readings.t_ms.tolist(), readings.power_w.tolist(), readings.reactive_var.tolist(), strict=True)
    (tmp_path / "main.py").write_text(ON_MICROPYTHON)
    command = [program("micropython"), "-X", "heapsize=128k", tmp_path / "main.py", ROOT / "shared"]
    done = subprocess.run(
        command, input="".join(json.dumps(row) + "\n" for row in rows), capture_output=True, text=True
    )
    takes = streamed(readings, take_every=100)
    expected = [wire.encode(wire.Batch("a", 1 << 47, 1, [(readings.channel, take)])).hex() for take in takes]
    assert done.stdout.split() == expected, done.stderr
    assert len(joined(takes)[EIGEN_DELTAS]) > 200
