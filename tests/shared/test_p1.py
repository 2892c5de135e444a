import random
from datetime import UTC, datetime, timedelta

import pytest

from tests.reference import ROOT
from wattsplit_shared.p1 import MAX_TELEGRAM_BYTES, Parser, Telegram

SAMPLES = ROOT / "tests/samples"


def figures(telegrams):
    return [(one.time_ms(), one.power_w, one.reactive_var, one.phases, one.import_wh) for one in telegrams]


def test_a_swedish_telegram_in_june_is_on_winter_time():
    first = Parser().feed((SAMPLES / "live/nordic_se.txt").read_bytes())[0]
    assert figures([first]) == [(1_750_154_400_000, 120, 40, [(120, 40), (0, 0), (0, 0)], 3_000_000)]


def test_any_cut_and_unix_line_ends_give_the_same_telegrams():
    stream, rng = (SAMPLES / "live/dsmr5.txt").read_bytes(), random.Random(1)
    parser, pieces, at = Parser(), [], 0
    while at < len(stream):
        pieces += parser.feed(stream[at : (at := at + rng.randint(1, 900))])
    assert (len(pieces), parser.bad) == (241, 0)
    assert figures(pieces) == figures(Parser().feed(stream)) == figures(Parser().feed(stream.replace(b"\r", b"")))


def test_damage_never_makes_a_false_reading():
    stream, rng = (SAMPLES / "live/dsmr4.txt").read_bytes(), random.Random(2)
    damaged = bytearray(stream)
    for _ in range(80):
        damaged[rng.randrange(1000, len(damaged))] = rng.randrange(256)
    parser, true = Parser(), figures(Parser().feed(stream))
    kept = figures(parser.feed(bytes(damaged)))
    assert 40 < len(kept) < 100
    assert parser.bad > 20
    assert all(one in true for one in kept)


def test_endless_rubbish_is_counted_and_not_kept():
    parser = Parser()
    assert parser.feed(b"/" + b"x" * MAX_TELEGRAM_BYTES) == []
    assert parser.bad == 1
    assert len(parser.feed((SAMPLES / "live/dsmr22.txt").read_bytes())) == 121


@pytest.mark.parametrize(("flag", "offset_h"), [("W", 1), ("S", 2)])
def test_the_clock_agrees_with_the_calendar(flag, offset_h):
    for days in range(0, 20_000, 37):
        local = datetime(2000, 1, 1, 0, 30, 5, tzinfo=UTC) + timedelta(days=days)
        telegram = Telegram(f"0-0:1.0.0({local:%y%m%d%H%M%S}{flag})\n1-0:1.7.0(1.0*kW)\n".encode())
        assert telegram.time_ms() == 1000 * (local.timestamp() - 3600 * offset_h)
