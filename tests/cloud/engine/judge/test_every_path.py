"""A file and a live meter get one verdict, and the totals, the timeline, the page and the live state all follow it."""

import json

import numpy as np
import pytest

from benchmarks.meter_faults import FAULTS, counter_steps
from benchmarks.readings import true_import_kwh
from benchmarks.sound_meters import Meter
from tests.cloud.engine.homes import FAMILY, grid
from tests.cloud.engine.judge.test_rules import plain_w
from tests.reference import ROOT
from tests.stack import add_agent, add_home, deliver, summary_of
from wattsplit import disaggregate
from wattsplit.commands.cli import main
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS, Span
from wattsplit.engine.judge import kinds
from wattsplit.engine.settings import Settings
from wattsplit.extraction import extract
from wattsplit.results.analysis import Analysis
from wattsplit.service.live.catalogue import Catalogue
from wattsplit.service.live.counters import Counters
from wattsplit.service.live.home import Home, Present
from wattsplit.service.live.messages import Live
from wattsplit.service.worker.job import catch_up
from wattsplit.simulate import simulate_home
from wattsplit.store import backlog, batches, households, recordings
from wattsplit.store.history import StoredHistory
from wattsplit_edge.reading import Reading, Source
from wattsplit_edge.recorder import Recorder
from wattsplit_shared import topics, wire
from wattsplit_shared.channel import GRID
from wattsplit_shared.tables import MINUTES

SAMPLES = ROOT / "tests/samples/meter_faults"
# The made-up logs of a meter's fault, with what the note on each says.
CASES = {
    "one_huge_spike.csv": "1 impossible reading of over 30 kW on 3 Feb 2025 at 02:30",
    "clamp_reversed_part_way.csv": "sign reversed from 4 Feb 2025 at 16:01 to 6 Feb 2025 at 00:00",
    "replay_reversed_clamp.csv": "sign reversed from 3 Feb 2025 at 00:00 to 5 Feb 2025 at 00:00",
    "stuck_sensor.csv": "frozen, repeating one reading, on 3 Feb 2025 from 01:08 to 13:07",
    "power_drops_to_zero.csv": "false zero 108 times",
    "counter_in_wh_steps.csv": "steps of 1 Wh",
    "whole_kwh_counter.csv": "are estimated",
}


@pytest.fixture
def database_url():
    return ""


def analyze(path, capsys, *options):
    assert not main(["analyze", str(path), "--json", *options])
    return json.loads(capsys.readouterr().out)


def send(service, home, meter, parts):
    """Through the agent's extractor and ingest, with an analysis after each part."""
    agent_id, recorder, source = add_agent(service, home.id), Recorder(), Source()
    supplies = [(Source(role=role), watts) for role, watts in meter.supplies_w.items()]
    mean_of_ms = meter.period_ms * meter.means
    for sequence, rows in enumerate(np.array_split(np.arange(len(meter.t_ms)), parts)):
        for row in rows.tolist():
            phases = [(float(watts[row]), None) for watts in meter.phases_w]
            reading = Reading(float(meter.given_w[row]), phases=phases, mean_of_ms=mean_of_ms)
            recorder.add(source, source.corrected(reading), int(meter.t_ms[row]) + mean_of_ms, 0)
            for supply, watts in supplies:
                recorder.add(supply, supply.corrected(Reading(float(watts[row]))), int(meter.t_ms[row]), 0)
        batch = wire.Batch(agent_id, 1, sequence, recorder.take(0, final=sequence == parts - 1))
        deliver(service, agent_id, [wire.encode(batch)])
        catch_up(service.database)


@pytest.mark.parametrize("name", CASES)
def test_each_faulty_log_gives_its_answer(name, capsys):
    wanted = json.loads((SAMPLES / "expected.json").read_text())[name]["want"]
    summary = analyze(SAMPLES / name, capsys)
    for figure, kwh in ({"import_kwh": 23.2} if isinstance(wanted, str) else wanted).items():
        assert summary[figure] == pytest.approx(kwh, rel=0.03 if figure == "always_on_kwh" else 0.001)
    assert summary["total_kwh"] == summary["import_kwh"]
    assert [CASES[name] in note for note in summary["notes"]] == [True]


def test_the_reversed_log_gives_its_answer_through_the_agent_and_the_page_says_why(service, client):
    t_s, watts = np.loadtxt(SAMPLES / "replay_reversed_clamp.csv", delimiter=",", skiprows=1).T
    home = add_home(service)
    send(service, home, Meter.sound(t_s.astype(np.int64) * 1000, MINUTE_MS, watts), parts=4)

    summary = summary_of(service, home.id)
    assert (summary.total_kwh, summary.import_kwh, summary.export_kwh) == pytest.approx((15.467, 15.467, 0), abs=1e-3)
    assert [CASES["replay_reversed_clamp.csv"] in note for note in summary.notes] == [True]
    assert summary.notes[0] in client.get(f"/households/{home.id}/overview", headers=home.headers).text
    with service.database.read() as db:
        assert not recordings.read(db, home.id, backlog.ALL_TIME).tracks[GRID][MINUTES]["import_j"].any()


def test_a_household_that_trusts_its_sign_gets_its_export_back_on_every_path(service, client, tmp_path, capsys):
    watts = plain_w(2) - 0.5 * np.roll(plain_w(2), 25)
    meter, home = Meter.sound(grid(watts, 60).t_ms, MINUTE_MS, watts), add_home(service)
    true_kwh = (watts.clip(min=0).sum() / 60_000, -watts.clip(max=0).sum() / 60_000)
    send(service, home, meter, parts=2)
    for is_trusted, button in ((True, "Trust the meter"), (False, "Check the sign again")):
        assert button in client.get(f"/households/{home.id}/settings", headers=home.headers).text
        assert client.patch(home.url, json={"trust_sign": is_trusted}, headers=home.headers).is_success
        catch_up(service.database)
        summary = summary_of(service, home.id)
        assert (summary.import_kwh, summary.export_kwh) == pytest.approx(np.multiply(true_kwh, is_trusted), abs=1e-3)
        assert any("trust the meter's sign" in note for note in summary.notes) != is_trusted

    from_file = analyze(write_log(tmp_path / "log.csv", meter), capsys, "--trust-sign")
    in_python = disaggregate(meter.t_ms / 1000, watts, trust_sign=True).summary()
    assert (from_file["export_kwh"], in_python.export_kwh) == pytest.approx((true_kwh[1], true_kwh[1]), abs=1e-3)


def test_readings_that_were_refused_for_their_clock_are_told(service, monkeypatch):
    home, watts = add_home(service), plain_w(1)[:180]
    t_ms = grid(watts, 60).t_ms
    send(service, home, Meter.sound(t_ms, MINUTE_MS, watts), parts=1)
    agent_id, start_ms = add_agent(service, home.id), int(t_ms[0])
    health = {"misdated_ms": [[start_ms + HOUR_MS, start_ms + 90 * MINUTE_MS], [0, 5]]}
    deliver(service, agent_id, [json.dumps(health).encode()], topics.HEALTH)
    monkeypatch.setattr("wattsplit.store.batches.now_ms", lambda: start_ms + 2 * HOUR_MS)
    with service.database.write() as db:
        batches.put_aside(db, home.id, agent_id, b"a batch", "its readings are dated in the future")

    assert summary_of(service, home.id).notes[:2] == (
        "A meter's clock was wrong on 5 Jan 2026 from 01:00 to 01:31. The readings that it misdated are left out.",
        "A batch of readings from an agent was set aside once on 5 Jan 2026 at 02:00: "
        "its readings are dated in the future.",
    )


def write_log(path, meter):
    columns = {f"power_l{phase}_w": watts for phase, watts in enumerate(meter.phases_w, 1)} or {
        "power_w": meter.given_w
    }
    if meter.supplies_w:
        columns = {"grid_w": meter.given_w} | {f"{role}_w": watts for role, watts in meter.supplies_w.items()}
    if meter.means:
        columns = {"energy_wh": meter.given_w * meter.period_ms / HOUR_MS}
    table = np.column_stack([meter.t_ms // 1000, *columns.values()])
    np.savetxt(path, table, "%.12g", ",", header=",".join(["timestamp", *columns]), comments="")
    return path


@pytest.mark.parametrize("seed", range(len(FAULTS)), ids=[change.__name__ for change in FAULTS])
def test_the_total_is_right_for_the_time_that_is_kept(seed, service, tmp_path, capsys):
    name = FAULTS[seed].__name__
    needs_switches = name in (
        "reversed_phase_in_the_total",
        "small_spikes",
        "unsigned_solar_in_va",
        "frozen_without_noise",
    )
    days = 5 if name in ("phase_in_kilowatts", "frozen_without_noise") else 2  # these show only against sound days
    types = (*FAMILY, *["freezer"] * 3 * (name == "frozen_without_noise"))  # one fridge rests for too long
    simulated = simulate_home(seed, days=days, period_s=15 if needs_switches else 120, types=types)
    sound = Meter.sound(simulated.t_ms, simulated.period_ms, simulated.mains_w)
    meter = FAULTS[seed](sound, np.random.default_rng(seed))
    home = add_home(service)
    send(service, home, meter, parts=days)
    live, path = summary_of(service, home.id), write_log(tmp_path / "log.csv", meter)
    needs_unit = meter.kind in kinds.WRONG_UNIT and not (meter.phases_w or meter.supplies_w)
    if needs_unit and name != "kilowatts_in_a_large_home":  # the reader leaves that one to the judge
        assert main(["analyze", str(path)])
        assert "in kW for part of the log" in capsys.readouterr().err
    from_file = analyze(path, capsys, *["--unit", "W"] * needs_unit)

    with service.database.read() as db:
        history = StoredHistory(db, households.get(db, home.id))
        timeline, verdict = history.mains_power(history.extent), history.model.verdict
    minute_ms = np.arange(*history.extent, MINUTE_MS)
    true_kwh = true_import_kwh(meter, minute_ms[~np.isnan(timeline.at(minute_ms))])
    assert meter.kind in {fault.kind for fault in verdict.faults}
    assert (live.import_kwh, from_file["import_kwh"]) == pytest.approx((true_kwh, true_kwh), rel=0.01)
    assert timeline.joules(*np.array([history.extent]).T)[0] / 3.6e6 == pytest.approx(
        live.total_kwh if meter.supplies_w else live.import_kwh - live.export_kwh, abs=0.01
    )
    if meter.kind == kinds.ERROR_CODE:  # a file's reader leaves those out itself
        assert "error code" in from_file["notes"][0]
    else:
        assert live.notes[0] == from_file["notes"][0]
    if not (live.export_kwh or meter.supplies_w):
        assert (live.total_kwh, from_file["total_kwh"]) == (live.import_kwh, from_file["import_kwh"])


def test_a_note_outlives_later_windows_and_analysing_again_changes_nothing():
    watts = plain_w(32)
    watts[100] = 900_000
    recording = extract([grid(watts, 60)], deltas=False)
    first = Analysis(recording, Settings())
    again = Analysis(recording, Settings(), model=first.model)
    assert "impossible reading of over 30 kW on 5 Jan 2026 at 01:40" in first.summary().notes[0]
    assert (again.model.verdict, again.summary().total_kwh) == (first.model.verdict, first.summary().total_kwh)
    assert not first.notes(Span(first.extent.start_ms + DAY_MS, first.extent.end_ms))


def live_grid_w(series, *messages):
    """What the live state shows after each message, a minute apart, that follows these readings."""
    analysis = Analysis(extract(series, deltas=False), Settings())
    home, now_ms, shown_w = Home("home", Present(), Catalogue(), Counters()), analysis.extent.end_ms, []
    home.take_analysis(analysis, now_ms, HOUR_MS)
    for power_w in messages:
        now_ms += MINUTE_MS
        home.take_live(Live(now_ms, power_w if isinstance(power_w, dict) else {GRID: power_w}), now_ms)
        shown_w.append(home.now(now_ms).grid_w)
    return shown_w


def test_the_live_state_follows_the_verdict():
    watts, rows = plain_w(1), np.arange(1440)
    assert live_grid_w([grid(watts, 60)], 140, 900_000, -9999, 0, -50) == [140, 140, 140, 0, -50]
    assert live_grid_w([grid(-watts, 60)], -140) == [140]
    assert live_grid_w([grid(watts * (rows % 50 != 30), 60)], 140, 0) == [140, 140]
    assert live_grid_w([grid(np.where(rows % 50 == 30, -watts, watts), 60)], 140, -140) == [140, 140]
    assert live_grid_w([grid(np.where(rows < 1000, watts, 777), 60)], 777, 140) == [None, 140]
    assert live_grid_w([grid(watts / 1000, 60)], 0.1, 140) == [None, 140]
    assert live_grid_w([grid(watts * 1000, 60)], 40_000, 140) == [None, 140]
    phases = [grid(watts, 60), grid(2 * watts, 60, phase=1), grid(-watts, 60, phase=2)]
    assert live_grid_w(phases, {GRID: 100, "grid.l1": 300, "grid.l2": -200}) == [500]


def test_a_counter_that_flickers_by_one_step_switches_no_load_in_the_live_state():
    watts = plain_w(1, 8)
    meter = counter_steps(Meter.sound(grid(watts, 8).t_ms, 8000, watts), None)
    analysis = Analysis(extract(meter.readings(), deltas=False), Settings())
    home, now_ms, loads_w = Home("home", Present(), Catalogue(), Counters()), analysis.extent.end_ms, []
    home.take_analysis(analysis, now_ms, HOUR_MS)
    for power_w in (0, 450, 0, 450, 2250, 2700, 450, 0):
        now_ms += MINUTE_MS
        home.take_live(Live(now_ms, {GRID: power_w}, period_ms=8000), now_ms)
        loads_w.append(sum(load.watts for load in home.present.tracker.loads))
    assert loads_w == pytest.approx([0, 0, 0, 0, 2250, 2250, 0, 0], abs=150)
