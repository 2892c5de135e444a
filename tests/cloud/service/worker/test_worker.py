from dataclasses import replace

import pytest
from sqlalchemy import update

from benchmarks.load import simulated_recording
from tests.stack import add_home, summary_of
from wattsplit.core.span import DAY_MS, Span
from wattsplit.engine.methods import load_method
from wattsplit.engine.settings import Correction, Settings
from wattsplit.results.analysis import Analysis
from wattsplit.service.worker import job
from wattsplit.service.worker.job import Job, catch_up
from wattsplit.service.worker.loop import Worker
from wattsplit.store import backlog, corrections, recordings, schema, vitals


def upload(service, home, recording):
    with service.database.write() as db:
        recordings.add_upload(db, home.id, recording)


def hand_out(service):
    with service.database.write() as db:
        return backlog.hand_out(db, 1)


def end_holds(service):
    with service.database.write() as db:
        db.execute(update(schema.backlog).values(held_until_ms=0, due_ms=0))


@pytest.fixture
def short_windows(monkeypatch):
    monkeypatch.setattr(load_method(Settings()), "LEARNING_DAYS", 2)
    monkeypatch.setattr("wattsplit.engine.pipeline._SETTLED_AFTER_DAYS", 0)


@pytest.mark.parametrize("database_url", [""])
@pytest.mark.usefixtures("short_windows")
def test_a_stream_is_analysed_as_it_comes_and_ends_as_its_file_would(service):
    home, recording = add_home(service), simulated_recording(2, 7, 20_007 * DAY_MS)
    for day in range(20_000, 20_007):
        upload(service, home, recording.between(Span(day * DAY_MS, (day + 1) * DAY_MS)))
        end_holds(service)
        Job(service.database, home.id, hand_out(service)[1], quiet_ms=2**60).run()
    early = summary_of(service, home.id)
    end_holds(service)
    catch_up(service.database)

    assert early.pending
    assert early.coverage == pytest.approx(4 / 7, abs=0.01)
    assert summary_of(service, home.id) == Analysis(recording, Settings()).summary()


@pytest.mark.usefixtures("short_windows")
def test_a_long_upload_takes_turns_with_other_households(service, monkeypatch):
    monkeypatch.setattr(job, "TURN_S", 0)
    large, small = add_home(service), add_home(service)
    upload(service, large, simulated_recording(2, 6))
    upload(service, small, simulated_recording(3, 0.1))
    worker = Worker(service)
    while summary_of(service, small.id).pending:
        worker.work_once()
    assert summary_of(service, large.id).pending
    while worker.work_once():
        pass
    assert summary_of(service, large.id).coverage > 0.99


def test_one_worker_holds_a_household_and_one_thought_dead_cannot_write(service):
    home = add_home(service)
    upload(service, home, simulated_recording(3, 0.1))
    _, first_ticket = hand_out(service)
    assert hand_out(service)[0] == []

    end_holds(service)
    _, second_ticket = hand_out(service)
    with pytest.raises(backlog.TicketLostError):
        Job(service.database, home.id, first_ticket).run()
    assert Job(service.database, home.id, second_ticket).run()


def test_a_request_made_during_a_job_is_not_closed_by_it(service):
    home = add_home(service)
    upload(service, home, simulated_recording(3, 0.1))
    ticket = hand_out(service)[1]
    with service.database.write() as db:
        hold = backlog.renew(db, home.id, ticket)
        backlog.request(db, home.id)
        backlog.finish(db, home.id, hold)
    assert summary_of(service, home.id).pending


def test_a_failing_analysis_is_counted_and_tried_again_later(service, monkeypatch):
    home, worker = add_home(service), Worker(service)
    upload(service, home, simulated_recording(3, 0.1))
    with monkeypatch.context() as patched:
        patched.setattr(job, "update", None)
        while worker.work_once():
            pass
    with service.database.read() as db:
        assert vitals.gauges(db)["households_failing"] == worker.pulse.counts["analyses_failed"] == 1
    end_holds(service)
    while worker.work_once():
        pass
    assert not summary_of(service, home.id).pending


def test_a_household_that_kills_its_worker_backs_off_and_counts_as_failing(service, monkeypatch):
    home, clock_ms, waits_s = add_home(service), [backlog.now_ms() + DAY_MS], []
    upload(service, home, simulated_recording(3, 0.02))
    monkeypatch.setattr(backlog, "now_ms", lambda: clock_ms[0])

    def failing():
        with service.database.read() as db:
            return vitals.gauges(db)["households_failing"]

    def be_killed(*_):
        assert failing() == (len(waits_s) > 1)  # a first try that is under way has not failed
        raise SystemExit

    def next_job():
        waits_s.append(0)
        while not (held := hand_out(service))[0]:
            clock_ms[0] += 5000
            waits_s[-1] += 5
        return Job(service.database, home.id, held[1])

    with monkeypatch.context() as patched:
        patched.setattr(job, "update", be_killed)
        for _ in range(4):
            with pytest.raises(SystemExit):
                next_job().run()
    assert next_job().run()
    assert (waits_s, failing()) == ([0, 20, 25, 35, 55], 0)


def test_only_a_teaching_correction_is_pending_and_names_outlive_reanalysis(service):
    home = add_home(service)
    upload(service, home, simulated_recording(2, 3))
    catch_up(service.database)
    key = summary_of(service, home.id).appliances[0].id
    rename = Correction(0, "rename", key, name="Mine")
    with service.database.write() as db:
        corrections.add(db, home.id, rename)
    assert not summary_of(service, home.id).pending

    with service.database.write() as db:
        label = corrections.add(db, home.id, replace(rename, kind="label", start_ms=0, end_ms=1))
    assert summary_of(service, home.id).pending
    with service.database.write() as db:
        corrections.undo(db, home.id, label.id)
        assert corrections.add(db, home.id, rename).id == label.id + 1
        backlog.reanalyse(db, home.id)
    catch_up(service.database)
    assert {one.id: one.name for one in summary_of(service, home.id).appliances}[key] == "Mine"
