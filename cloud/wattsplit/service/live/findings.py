"""Findings for a household of the service."""

from sqlalchemy import Connection

from wattsplit.results.findings import Finding, find
from wattsplit.results.tariffs import Tariffs
from wattsplit.service.live.states import read_now
from wattsplit.store import agents
from wattsplit.store.history import StoredHistory


def findings_for(db: Connection, history: StoredHistory, tariffs: Tariffs, now_ms: int) -> list[Finding]:
    """A meter can only go silent if an agent has been reading it live. An uploaded or replayed log simply ends."""
    household_id = history.household.id
    has_agent = any(one.batch_ms and not one.revoked_ms for one in agents.list_for(db, household_id))
    has_meter = has_agent and read_now(db, household_id, now_ms).time is not None
    return [finding for finding in find(history, tariffs, now_ms) if has_meter or finding.kind != "silent_meter"]
