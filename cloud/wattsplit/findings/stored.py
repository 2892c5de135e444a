"""Findings for a household of the service."""

from sqlalchemy import Connection

from wattsplit.findings import Finding, find
from wattsplit.store import agents
from wattsplit.store.history import StoredHistory
from wattsplit.tariffs import Tariffs


def findings_for(db: Connection, history: StoredHistory, tariffs: Tariffs, now_ms: int) -> list[Finding]:
    """A meter can only go silent if an agent has been reading it. An uploaded log simply ends."""
    has_meter = any(one.batch_ms and not one.revoked_ms for one in agents.list_for(db, history.household.id))
    return [finding for finding in find(history, tariffs, now_ms) if has_meter or finding.kind != "silent_meter"]
