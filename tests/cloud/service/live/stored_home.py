"""A known home in the database, and an agent's side of the hooks."""

import json

from wattsplit.core.span import DAY_MS
from wattsplit.service.live import hooks
from wattsplit.service.live.messages import Incoming
from wattsplit.store import conclusions, recordings
from wattsplit.store.schema import backlog
from wattsplit_shared import topics

AGENT = "0123456789abcdef"


def store_results(service, household_id, known):
    days = list(range(*(t_ms // DAY_MS for t_ms in known.extent.rounded_out(DAY_MS))))
    with service.database.write() as db:
        recordings.add_upload(db, household_id, known.recording(known.extent))
        conclusions.save(db, household_id, conclusions.Learned(known.model, known.extent))
        conclusions.save_days(db, household_id, conclusions.pack_days(known._usage, days))
        db.execute(backlog.update().values(due_ms=None, since_ms=None))


def send(service, household_id, kind, content, now_ms, agent_id=AGENT):
    payload = content if isinstance(content, bytes) else json.dumps(content).encode()
    with service.database.write() as db:
        return hooks.on_messages(db, [Incoming(household_id, agent_id, kind, payload)], now_ms)


def send_power(service, household_id, t_ms, watts, before_w=None):
    steps = [{"channel": "grid", "t_ms": t_ms, "before_w": before_w, "after_w": watts, "peak_w": watts}]
    live = {"t_ms": t_ms, "power_w": {"grid": watts}, "steps": [] if before_w is None else steps}
    return send(service, household_id, topics.LIVE, live, t_ms)


def send_health(service, household_id, now_ms, agent_id=AGENT, **health):
    return send(
        service, household_id, topics.HEALTH, {"online": True, "home_assistant": True, **health}, now_ms, agent_id
    )


def relayed(outgoing):
    """Payloads by the topic's end: `<id>/config`, `energy/<id>`, `state` or `alert`."""
    messages = [message for one in outgoing for message in json.loads(one.payload).get("messages", [])]
    return {
        (one["topic"].rpartition("_")[2] if "_" in one["topic"] else one["topic"].split("/", 3)[3]): one["payload"]
        for one in messages
    }
