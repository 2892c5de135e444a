import contextlib
import random
import tracemalloc

import pytest

from tests.signals import START_MS, awkward, streamed
from wattsplit_shared import wire
from wattsplit_shared.channel import Channel
from wattsplit_shared.tables import COUNTERS, EIGEN_DELTAS, MINUTES, SAMPLES

AGENT = "0123456789abcdef"


def encoded(*channels):
    return wire.encode(wire.Batch(AGENT, (1 << 48) - 1, 7, list(channels)))


@pytest.fixture(scope="module")
def channels():
    return [
        (Channel(period_ms=3000, apparent=True), {**streamed(awkward(1, 80))[0], COUNTERS: [START_MS, 1 << 40, 0]}),
        (Channel("submeter", 2, "Küche", 60_000, means=True), streamed(awkward(2, 10, 60_000))[0]),
        (Channel("solar"), {}),
    ]


def test_a_batch_comes_back_whole(channels):
    batch = wire.decode(encoded(*channels))
    assert (batch.agent_id, batch.stream, batch.sequence, batch.skipped) == (AGENT, (1 << 48) - 1, 7, False)
    assert [(vars(channel), tables) for channel, tables in batch.channels] == [
        (vars(channel), {table: list(values) for table, values in tables.items()}) for channel, tables in channels
    ]


def test_the_layout_is_the_documented_one():
    batch = wire.Batch("a", 300, 2, [(Channel(period_ms=100), {EIGEN_DELTAS: [10, -3, 30, 3, 40, 9]})])
    header, channel = "57 01 01 61 ac02 02 01 c801 02", "00 05 00 00 00 64 00"
    assert wire.encode(batch) == bytes.fromhex(f"{header} {channel} 04 09 03 14 0a 04 02 05 06 02 02")
    assert batch.span_ms() == (10, 41)


@pytest.mark.parametrize("sections", ["02 00 05 0000006400 63 02 ffff", "01 00 06 0000006400 ff"])
def test_what_a_later_version_adds_is_skipped_and_flagged(sections):
    batch = wire.decode(bytes.fromhex("57 01 01 61 01 02 01 c801" + sections))
    assert batch.skipped
    assert [channel.label for channel, _ in batch.channels] == ["grid"]


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b"", "not a wattsplit batch"),
        (b'{"power": 1}', "not a wattsplit batch"),
        (b"W\x02", "version 2"),
        (b"W\x01" + bytes(70_000), "over the limit"),
        (b"W\x01" + b"\xff" * 100, "too long"),
        (encoded() + b"x", "bytes follow"),
        (encoded((Channel(), {}), (Channel(), {})), "repeats a channel"),
        (encoded(*((Channel(name=str(i)), {}) for i in range(33))), "more than 32"),
        (encoded((Channel(), {EIGEN_DELTAS: [5, 0, 5, 0]})), "do not advance"),
        (encoded((Channel(), {SAMPLES: [5, 10**9, 0, 0]})), "power_dw"),
        (encoded((Channel(), {MINUTES: [5, 0, 1, 0, 0, 0, 0, 0, 0]})), "t_ms"),
        (bytes.fromhex("57 01 01 61 01 02 01 c801 02 00 05 0000006400 01 05 ffffffff7f"), "claims"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_batch_is_refused_with_its_cause(payload, cause):
    with pytest.raises(wire.WireError, match=cause):
        wire.decode(payload)


def test_every_truncation_is_refused_yet_identified_once_the_header_is_there(channels):
    payload = encoded(*channels)
    for length in range(len(payload)):
        with pytest.raises(wire.WireError):
            wire.decode(payload[:length])
        assert wire.identify(payload[:length]) == (((1 << 48) - 1, 7) if length >= 27 else None)


def peak_bytes(payloads):
    """Decoding may raise WireError, and nothing else."""
    tracemalloc.start()
    try:
        for payload in payloads:
            with contextlib.suppress(wire.WireError):
                wire.decode(payload)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_random_and_damaged_payloads_cost_little_and_raise_only_wire_errors(channels):
    rng, valid = random.Random(0), encoded(*channels)
    payloads = [valid[: rng.choice([2, 31, 40])] + rng.randbytes(rng.randrange(200)) for _ in range(1000)]
    for _ in range(600):
        at = rng.randrange(len(valid))
        payloads.append(valid[:at] + rng.choice([b"", b"\0", b"\xff" * 4, rng.randbytes(1)]) + valid[at + 1 :])
    assert peak_bytes(payloads) < 500_000


def test_the_densest_batch_stays_within_a_memory_cap():
    rows = [value for minute in range(65_000) for value in (60_000 * minute, 0, 1, 0, 0, 0, 0, 0, 0)]
    payload = encoded((Channel(), {MINUTES: rows}))
    assert len(payload) <= wire.MAX_BATCH_BYTES
    assert peak_bytes([payload]) < 10_000_000
