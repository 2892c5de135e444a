import json
import random

import pytest

from benchmarks.fleet_kills import is_same, kwh_of
from benchmarks.load import as_batches, signed, simulated_recording
from tests.stack import add_agent, add_home, count_rows, deliver, summary_of
from wattsplit.core.span import DAY_MS, MINUTE_MS
from wattsplit.service.ingest.inbox import Inbox, Message
from wattsplit.service.worker.job import catch_up
from wattsplit.store import agents, backlog, households, recordings, schema
from wattsplit.store.database import now_ms
from wattsplit_shared import topics, wire

RECORDING = simulated_recording(1, 0.5, 20_000 * DAY_MS + DAY_MS // 4)  # across a midnight


@pytest.fixture
def home(service):
    return add_home(service)


@pytest.fixture
def agent_id(service, home):
    return add_agent(service, home.id)


def batches_of(agent_id, recording=RECORDING):
    return [signed(batch, agent_id) for batch in as_batches(recording)]


def test_batches_that_come_late_twice_and_out_of_order_are_stored_once(service, home, agent_id):
    arrivals = batches_of(agent_id) * 2
    random.Random(0).shuffle(arrivals)
    for part in (arrivals[:100], arrivals[100:200], arrivals[200:]):
        (ack,) = deliver(service, agent_id, part)
        acknowledged = {number for first, last in ack["ranges"] for number in range(first, last + 1)}
        assert acknowledged == {wire.decode(batch).sequence for batch in part}
        assert summary_of(service, home.id).pending
        catch_up(service.database)

    with service.database.read() as db:
        assert is_same(recordings.read(db, home.id, backlog.ALL_TIME), RECORDING)
    summary = summary_of(service, home.id)
    assert (summary.total_kwh, summary.pending) == (pytest.approx(kwh_of(RECORDING), abs=1e-5), False)
    assert (count_rows(service, schema.batches), count_rows(service, schema.source_days)) == (0, 2)


def test_a_sequence_number_stays_used_after_compaction(service, home, agent_id):
    first, *_, last = batches_of(agent_id)
    impostor = wire.decode(last)
    impostor.sequence = 0
    for batch in (first, wire.encode(impostor)):
        deliver(service, agent_id, [batch])
        catch_up(service.database)
    summary = summary_of(service, home.id)
    assert (summary.end - summary.start).total_seconds() == 300


def test_an_upload_and_a_second_agent_over_the_same_time_count_once(service, home, agent_id):
    other_id = add_agent(service, home.id)
    deliver(service, agent_id, batches_of(agent_id)[:100])
    deliver(service, other_id, batches_of(other_id)[50:])
    with service.database.write() as db:
        recordings.add_upload(db, home.id, RECORDING)
    catch_up(service.database)
    assert summary_of(service, home.id).total_kwh == pytest.approx(kwh_of(RECORDING), abs=1e-5)


def test_what_cannot_be_taken_is_set_aside_and_blocks_nothing(service, agent_id, caplog):
    good, cut, *_ = batches_of(agent_id)
    anothers = batches_of("0" * 16)[2]
    far_ahead = batches_of(agent_id, simulated_recording(1, 0.02, now_ms() + 2 * DAY_MS))[3]
    unset = batches_of(agent_id, simulated_recording(1, 0.02, 946_684_800_000))[4]

    (ack,) = deliver(service, agent_id, [b"junk", cut[:-5], anothers, far_ahead, unset, b"junk", good])

    assert ack["ranges"] == [[0, 4]]  # or the agent would send them for ever
    assert (count_rows(service, schema.batches), count_rows(service, schema.set_aside)) == (1, 5)
    for cause in ("not a wattsplit batch", "cut short", "another agent", "in the future", "was not set"):
        assert cause in caplog.text


def test_revoked_and_deleted_agents_store_nothing_and_get_no_answer(service, home, agent_id):
    other_id = add_agent(service, home.id)
    with service.database.write() as db:
        agents.revoke(db, home.id, agent_id)
    assert deliver(service, agent_id, batches_of(agent_id)[:3]) == []
    with service.database.write() as db:
        households.remove(db, home.id)
    assert deliver(service, other_id, batches_of(other_id)[:3]) == []
    assert count_rows(service, schema.batches) == count_rows(service, schema.households) == 0


def test_an_agent_that_keeps_its_own_time_is_not_taken_to_be_in_the_future(service, agent_id, caplog):
    later_ms = now_ms() + 3 * DAY_MS
    batch = batches_of(agent_id, simulated_recording(1, 0.01, later_ms))[:1]
    for own_time in (False, True):
        deliver(service, agent_id, [json.dumps({"time_ms": later_ms, "own_time": own_time}).encode()], topics.HEALTH)
        assert ("set_aside" in deliver(service, agent_id, batch)[0]) != own_time
    assert "this machine's is wrong by -259," in caplog.text


def test_an_agent_is_told_which_others_are_of_its_household(service, home, agent_id):
    former_id, neighbours_id = add_agent(service, home.id), add_agent(service, add_home(service).id)
    question = json.dumps({"other_agents": [former_id, neighbours_id]}).encode()
    assert deliver(service, agent_id, [question], topics.HEALTH)[0]["same_household"] == [former_id]


def test_health_is_answered_with_time_and_epoch_and_a_will_keeps_the_rest(service, client, home, agent_id):
    (ack,) = deliver(service, agent_id, [b'{"online": true, "version": "9", "backlog_batches": 7}'], topics.HEALTH)
    assert (ack["ranges"], ack["time_ms"]) == ([], pytest.approx(now_ms(), abs=MINUTE_MS))
    assert ack["epoch"]

    rubbish = [b"\xff", b"[" * 9999, b'{"version": 3}', b'{"bad_readings": 1e99}']
    assert deliver(service, agent_id, [*rubbish, b'{"online": false}'], topics.HEALTH) == []
    (agent,) = client.get(f"{home.url}/agents", headers=home.headers).json()["items"]
    assert (agent["online"], agent["version"], agent["backlog_batches"]) == (False, "9", 7)


def test_live_data_waits_for_its_turn_until_somebody_looks(service, client, home, agent_id):
    this_minute_ms = now_ms() // MINUTE_MS * MINUTE_MS
    deliver(service, agent_id, batches_of(agent_id, simulated_recording(1, 5 / 1440, this_minute_ms)))
    catch_up(service.database)
    assert client.get(f"{home.url}/summary", headers=home.headers).json()["pending"]
    catch_up(service.database)
    summary = summary_of(service, home.id)
    assert not summary.pending
    assert summary.total_kwh > 0


def test_a_flood_delays_and_displaces_only_its_own_agent():
    inbox = Inbox()
    taken = [inbox.put(Message("noisy", topics.BATCH, bytes(10_000))) for _ in range(1500)]
    assert inbox.put(Message("quiet", topics.BATCH, b""))
    group = inbox.take(0)
    assert (sum(taken), group[1].agent_id) == (1000, "quiet")
    assert len(group) < 30
