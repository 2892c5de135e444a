"""What operators have seen of a household, or done to it."""

from dataclasses import dataclass

from sqlalchemy import Connection, func, insert, select

from wattsplit.store.database import now_ms
from wattsplit.store.schema import accesses


@dataclass(frozen=True)
class Access:
    t_ms: int
    operator: str
    action: str


def record(db: Connection, household_id: str, operator: str, action: str) -> None:
    db.execute(insert(accesses), {"household_id": household_id, **vars(Access(now_ms(), operator, action))})


def count(db: Connection, household_id: str) -> int:
    return db.scalar(select(func.count()).where(accesses.c.household_id == household_id)) or 0


def list_for(db: Connection, household_id: str, *, offset: int = 0, limit: int | None = 100) -> list[Access]:
    """The newest first."""
    query = select(*accesses.c["t_ms", "operator", "action"]).where(accesses.c.household_id == household_id)
    return [Access(*row) for row in db.execute(query.order_by(accesses.c.id.desc()).offset(offset).limit(limit))]
