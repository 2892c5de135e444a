"""Which households await analysis, and which worker holds each.

A household is held by a ticket that runs out unless it is renewed. A worker checks its ticket in each transaction,
so one that was thought dead cannot write over its successor.
"""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import BigInteger, ColumnElement, Connection, bindparam, case, delete, func, insert, select, update

from wattsplit.core.span import HOUR_MS, Span
from wattsplit.store.database import now_ms
from wattsplit.store.schema import backlog, changes
from wattsplit_shared.wire import MAX_TIME_MS

HOLD_MS = 15_000
_RETRY_MS = [min(5000 << doublings, HOUR_MS) for doublings in range(11)]  # after each failure in a row
ALL_TIME = Span(0, MAX_TIME_MS)


class TicketLostError(Exception):
    """The household was deleted, or given to another worker."""


@dataclass(frozen=True)
class Hold:
    requests: int  # how often analysis has been asked for
    nudges: int
    since_ms: int | None  # when the oldest request that is still open was made
    received_ms: int  # when the latest batch arrived
    failures: int  # jobs in a row that did not end well, the running one included


def _due_by(t_ms: int | ColumnElement[int]) -> ColumnElement[int]:
    return case((backlog.c.due_ms < t_ms, backlog.c.due_ms), else_=t_ms)


_NOW = bindparam("now", type_=BigInteger)
_REQUEST = (
    update(backlog)
    .where(backlog.c.household_id == bindparam("household"))
    .values(
        requests=backlog.c.requests + 1,
        due_ms=_due_by(bindparam("due", type_=BigInteger)),
        since_ms=func.coalesce(backlog.c.since_ms, _NOW),
    )
)
_RECEIVED = _REQUEST.values(received_ms=_NOW)
_LOCK = (
    select(backlog.c.requests)
    .where(backlog.c.household_id.in_(bindparam("ids", expanding=True)))
    .order_by(backlog.c.household_id)
    .with_for_update()
)


def request(db: Connection, household_id: str, changed: Span | None = None) -> None:
    """Ask for analysis now. `changed` spans data that is new in `source_days`."""
    db.execute(_REQUEST, {"household": household_id, "due": now_ms(), "now": now_ms()})
    if changed:
        note_change(db, household_id, changed)


def reanalyse(db: Connection, household_id: str) -> None:
    request(db, household_id, ALL_TIME)


def note_change(db: Connection, household_id: str, changed: Span) -> int:
    row = {"household_id": household_id, **changed._asdict()}
    return db.execute(insert(changes).returning(changes.c.id), row).scalar_one()


def open_changes(db: Connection, household_id: str) -> dict[int, Span]:
    query = select(*changes.c["id", "start_ms", "end_ms"]).where(changes.c.household_id == household_id)
    return {key: Span(start_ms, end_ms) for key, start_ms, end_ms in db.execute(query)}


def close_changes(db: Connection, change_ids: list[int]) -> None:
    db.execute(delete(changes).where(changes.c.id.in_(change_ids)))


def note_batches(db: Connection, due_ms: Mapping[str, int]) -> None:
    """Ask for each household's analysis by a time."""
    now = now_ms()
    db.execute(_RECEIVED, [{"household": key, "due": due, "now": now} for key, due in due_ms.items()])


def nudge(db: Connection, household_id: str) -> None:
    """Ask for a job although nothing needs analysis, so that what follows each job sees a change."""
    query = update(backlog).where(backlog.c.household_id == household_id)
    db.execute(query.values(nudges=backlog.c.nudges + 1, due_ms=_due_by(now_ms())))


def is_pending(db: Connection, household_id: str) -> bool:
    return db.scalar(select(backlog.c.since_ms).where(backlog.c.household_id == household_id)) is not None


def due_ms(db: Connection, household_id: str) -> int | None:
    return db.scalar(select(backlog.c.due_ms).where(backlog.c.household_id == household_id))


def hurry(db: Connection, household_id: str) -> None:
    """Have whatever is waiting for its turn analysed now."""
    now = now_ms()
    db.execute(update(backlog).where(backlog.c.household_id == household_id, backlog.c.due_ms > now).values(due_ms=now))


def lock(db: Connection, *household_ids: str) -> None:
    """Writers to a household take this first, and so take turns. The order is fixed, so they cannot deadlock."""
    if household_ids:
        db.execute(_LOCK, {"ids": household_ids})


def _ready() -> ColumnElement[bool]:
    """A ticket that ran out in mid-job shows that the worker died, perhaps of this household, so it backs off too."""
    retry_ms = case(dict(enumerate([0, *_RETRY_MS])), value=backlog.c.failures, else_=HOUR_MS)
    free_ms = backlog.c.held_until_ms + case((backlog.c.ticket.is_(None), 0), else_=retry_ms)
    return (backlog.c.due_ms <= now_ms()) & (free_ms <= now_ms())


def is_failing() -> ColumnElement[bool]:
    is_held = backlog.c.ticket.is_not(None) & (backlog.c.held_until_ms > now_ms())
    return backlog.c.failures > case((is_held, 1), else_=0)


def any_ready(db: Connection) -> bool:
    return db.scalar(select(backlog.c.household_id).where(_ready()).limit(1)) is not None


def hand_out(db: Connection, limit: int) -> tuple[list[str], str]:
    """Hold the households that have been due longest, and return them with their ticket."""
    query = select(backlog.c.household_id).where(_ready()).order_by(backlog.c.due_ms).limit(limit)
    household_ids, ticket = list(db.scalars(query.with_for_update(skip_locked=True))), secrets.token_hex(8)
    chosen = update(backlog).where(backlog.c.household_id.in_(household_ids))
    db.execute(chosen.values(ticket=ticket, held_until_ms=now_ms() + HOLD_MS))
    return household_ids, ticket


def renew(db: Connection, household_id: str, ticket: str, *, starting: bool = False) -> Hold:
    """Extend the hold, and lock the household for this transaction.

    A job counts as failed from its start until it ends well, because a worker that is killed cannot say so.
    """
    query = update(backlog).where(backlog.c.household_id == household_id, backlog.c.ticket == ticket)
    query = query.values(held_until_ms=now_ms() + HOLD_MS, failures=backlog.c.failures + int(starting))
    row = db.execute(query.returning(*backlog.c["requests", "nudges", "since_ms", "received_ms", "failures"])).first()
    if row is None:
        raise TicketLostError
    return Hold(*row)


def finish(db: Connection, household_id: str, hold: Hold) -> None:
    """Close the requests that had been made when `hold` was taken. Later ones go to the back of the line."""
    requested = backlog.c.requests > hold.requests
    since = case((requested, now_ms()), else_=None)
    due = case((requested | (backlog.c.nudges > hold.nudges), now_ms()), else_=None)
    query = update(backlog).where(backlog.c.household_id == household_id)
    db.execute(query.values(ticket=None, held_until_ms=0, failures=0, due_ms=due, since_ms=since))


def postpone(db: Connection, household_id: str, ticket: str, wait_ms: int = 0, *, failures: int = 0) -> None:
    """Let go with work left. It goes on after `wait_ms`, behind the households that are due by then."""
    query = update(backlog).where(backlog.c.household_id == household_id, backlog.c.ticket == ticket)
    until_ms = now_ms() + wait_ms
    db.execute(query.values(ticket=None, held_until_ms=until_ms, due_ms=until_ms, failures=failures))


def back_off(db: Connection, household_id: str, ticket: str) -> None:
    """Let go after a failure. Raises TicketLostError."""
    failures = max(renew(db, household_id, ticket).failures, 1)
    postpone(db, household_id, ticket, _RETRY_MS[min(failures, len(_RETRY_MS)) - 1], failures=failures)


def end_waits(db: Connection) -> None:
    """For when the clock has gone back, which would make every wait longer by as much."""
    now = now_ms()
    db.execute(update(backlog).where(backlog.c.due_ms > now).values(due_ms=now))
    db.execute(update(backlog).where(backlog.c.held_until_ms > now).values(held_until_ms=now + HOLD_MS))


def take_back(db: Connection, household_id: str) -> None:
    """Lock the household, and end any worker's hold, since what that worker has read is about to be wrong."""
    db.execute(update(backlog).where(backlog.c.household_id == household_id).values(ticket=None, held_until_ms=0))


def release_all(db: Connection) -> None:
    """For when no worker can be running."""
    db.execute(update(backlog).where(backlog.c.held_until_ms > 0).values(ticket=None, held_until_ms=0))
