import random
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from tests.edge.rigs import AGENT_ID, SAMPLES, START_MS, table_rows
from wattsplit.extraction import extract
from wattsplit.simulate import simulate_home
from wattsplit_edge import replay_file
from wattsplit_edge.commands import replay
from wattsplit_edge.errors import AgentError
from wattsplit_shared import tables, wire

ROWS = [(START_MS // 1000 + 3 * index, 120.5 + 2000 * (index % 7 == 3)) for index in range(40)]


def read(tmp_path, text, **options):
    path = tmp_path / "log.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return replay_file.read(path, **options)


def lines(form, rows=ROWS):
    return "".join(form(t_s, watts, datetime.fromtimestamp(t_s, UTC)) for t_s, watts in rows)


@pytest.mark.parametrize(
    "text",
    [
        "timestamp,power\n" + lines(lambda t, w, _: f"{t},{w}\n"),
        lines(lambda t, w, _: f"{t}000 {w}\n"),
        "\ufeffTimestamp;Power\r\n" + lines(lambda t, w, _: f"{t};{w}\r\n\r\n;\r\n".replace(".", ",")),
        "My meter, June\n\ntimestamp\tpower\n" + lines(lambda _, w, d: f"{d.isoformat()}\t{w}\n", ROWS[::-1]),
        '"time","Power (kW)"\n' + lines(lambda _, w, d: f'"{d:%Y/%m/%d %H:%M:%S}","{w / 1000}"\n'),
        "date;time;power\n" + lines(lambda _, w, d: f"{d:%d.%m.%Y;%H:%M:%S};{w}\n"),
        "time,power\n" + lines(lambda _, w, d: f"{d:%-m/%-d/%Y %-I:%M:%S %p},{w}\n"),
        "date,time,power\n-,-,kW\n" + lines(lambda _, w, d: f"{d:%Y-%m-%d,%H:%M:%S},{w / 1000}\n"),
        "timestamp;power\n" + lines(lambda t, w, _: f"{t};{w:,}\n".translate(str.maketrans(",.", ".,"))),
        "timestamp,power\n" + lines(lambda t, w, _: f'{t},"{w:,}"\n'),
        "voltage, power, timestamp\n" + lines(lambda t, w, _: f"230, {w}, {t}.0\n", ROWS + ROWS[:5]),
        "timestamp,power\n" + lines(lambda t, w, _: f"{t},{w}\n{t + 1},unavailable\n") + "Total,5\n",
    ],
)
def test_every_spelling_gives_the_same_readings(tmp_path, text):
    (column,) = read(tmp_path, text)
    assert (column.channel.label, column.channel.period_ms) == ("grid", 3000)
    assert list(column.t_ms) == [1000 * t_s for t_s, _ in ROWS]
    assert list(column.power_w) == pytest.approx([watts for _, watts in ROWS])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("timestamp,power\n", "no rows"),
        (random.Random(1).randbytes(5000), "not"),
        ("timestamp,power\n03/04/2025 10:00:00,120\n", "03/04/2025"),
        ("timestamp,power\n1750154400,120\n", "fewer than two"),
        ("timestamp,power\n1750154400,120\n1750154403,12o\n", "line 3: '12o'"),
        ("timestamp,power\n1750154400,120\n1750154403,120,5\n", "line 3: it has 3 cells"),
        ("timestamp;power\n1750154400;120\n1750154403;2,120\n", "thousands or decimals"),
        ("timestamp,power\n1750154400,120\n1750154403,1e99\n", "not a possible reading"),
        ("timestamp,power\n1750154400,0.12\n1750154403,2.1\n", "--unit kW"),
        ("timestamp,energy_kwh\n1750154400,120\n1750154403,121\n", "is power"),
        (lines(lambda t, _, d: f"{d:%Y-%m-%d %H:%M},{t % 100}\n"), "no seconds"),
        (lines(lambda t, w, _: f"{t},{w}\n{t},55\n"), "several meters"),
        (lines(lambda t, *_: f"{t},{t % 9999}\n"), "counter"),
    ],
)
def test_what_cannot_be_read_names_its_cause(tmp_path, text, cause):
    with pytest.raises(AgentError, match=cause):
        read(tmp_path, text)


def test_the_hour_that_repeats_follows_the_order_of_the_rows():
    (column,) = replay_file.read(SAMPLES / "near_miss/dst_repeated_hour.csv", ZoneInfo("Europe/Berlin"))
    assert column.t_ms[-1] - column.t_ms[0] == 1_200_000


@pytest.mark.parametrize("spelling", ["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p"])
def test_a_later_day_settles_the_order_of_dates(tmp_path, spelling):
    rows = [(1_749_600_000 + 600 * index, 100 + index % 7) for index in range(500)]  # from 11 June
    (column,) = read(tmp_path, lines(lambda _, w, d: f"{d:{spelling}},{w}\n", rows))
    assert list(column.t_ms) == [1000 * t_s for t_s, _ in rows]


def test_phases_without_a_total_are_added_up(tmp_path):
    columns = read(tmp_path, "timestamp,grid.l1,grid.l2,solar\n" + lines(lambda t, w, _: f"{t},{w},-20,5\n"))
    first_w = {column.channel.label: column.power_w[0] for column in columns}
    assert first_w == {"grid.l1": 120.5, "grid.l2": -20, "solar": 5, "grid": 100.5}


@pytest.mark.parametrize("limit_bytes", [wire.MAX_BATCH_BYTES, 2000])
def test_batches_hold_what_analyze_extracts(tmp_path, monkeypatch, limit_bytes):
    monkeypatch.setattr(wire, "MAX_BATCH_BYTES", limit_bytes)
    home = simulate_home(2, days=1, period_s=3)
    text = "".join(f"{t_ms},{watts!r}\n" for t_ms, watts in zip(home.t_ms.tolist(), home.mains_w.tolist(), strict=True))
    batches = [wire.decode(payload) for payload in replay.batches(read(tmp_path, text), AGENT_ID, 1)]
    assert [batch.sequence for batch in batches] == list(range(len(batches)))
    track = extract(home.readings()).tracks["grid"]
    for table in (tables.SAMPLES, tables.MINUTES, tables.EIGEN_DELTAS):
        rows = table_rows([pair for batch in batches for pair in batch.channels], table)
        assert [tuple(row.values()) for row in rows] == track[table].tolist()


def test_a_zone_may_be_typed_in_any_case():
    assert replay._zone("europe/berlin") == ZoneInfo("Europe/Berlin")
