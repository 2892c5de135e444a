"""Notes on readings that never reached the history, because an agent or ingest refused them."""

from sqlalchemy import Connection, func, select

from wattsplit.core import words
from wattsplit.core.span import MINUTE_MS, Span
from wattsplit.engine.judge.notes import when
from wattsplit.store import agents
from wattsplit.store.database import now_ms
from wattsplit.store.households import Household
from wattsplit.store.schema import set_aside
from wattsplit_shared.wire import EARLIEST_LIVE_MS


def refusal_notes(db: Connection, household: Household, span: Span) -> list[str]:
    """The dates are those on which the readings came, since their own cannot be believed."""
    notes, zone = [], household.settings.timezone
    span = span.within(Span(EARLIEST_LIVE_MS, now_ms() + MINUTE_MS))  # the agent's own clock may be wrong too
    misdated = sorted(
        Span(first_ms, last_ms + 1).rounded_out(MINUTE_MS).within(span)
        for agent in agents.list_for(db, household.id)
        for first_ms, last_ms in agent.health.get("misdated_ms", ())
    )
    if misdated := [stretch for stretch in misdated if stretch.length_ms]:
        notes.append(f"A meter's clock was wrong {when(misdated, zone)}. The readings that it misdated are left out.")
    t_ms, reason = set_aside.c["t_ms", "reason"]
    query = select(reason, func.count(), func.min(t_ms), func.max(t_ms)).group_by(reason).order_by(func.min(t_ms))
    query = query.where(set_aside.c.household_id == household.id, t_ms >= span.start_ms, t_ms < span.end_ms)
    for why, count, first_ms, last_ms in db.execute(query):
        dates = when([Span(first_ms, last_ms + 1).rounded_out(MINUTE_MS)], zone)
        times = "once" if count == 1 else words.count(count, "time")
        notes.append(f"A batch of readings from an agent was set aside {times} {dates}: {why}.")
    return notes
