"""The access log: what operators have seen of a household or done to it, and what became of their links."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from wattsplit.core.span import MINUTE_MS
from wattsplit.store import backlog
from wattsplit.store.database import now_ms
from wattsplit.store.schema import accesses

VISIT_GAP_MS = 30 * MINUTE_MS  # a pause this long ends a visit
LOOKED, DOWNLOADED = "looked at the report", "downloaded results"
# Who acted, if it was not an operator.
COMMAND_LINE, HOUSEHOLD, LINK_HOLDER = "command line", "household", "link holder"
_SUBJECTS = {COMMAND_LINE: "The administrator", HOUSEHOLD: "The household", LINK_HOLDER: "Someone"}
# 0.1.0 stored a row for each request. They stay for the export, and migration 0003 adds the visits that they make up.
SINGLE_REQUEST = "viewed /%"


@dataclass(frozen=True)
class Access:
    t_ms: int
    until_ms: int | None  # the last request of a visit
    operator: str
    action: str

    @property
    def sentence(self) -> str:
        return f"{_SUBJECTS.get(self.operator, self.operator)} {self.action}."


def record(db: Connection, household_id: str, operator: str, action: str) -> None:
    """`action` completes a sentence that begins with who acted."""
    db.execute(insert(accesses), {"household_id": household_id, **vars(Access(now_ms(), None, operator, action))})


def note_visit(db: Connection, household_id: str, operator: str, action: str = LOOKED) -> None:
    """Prolong the operator's visit, or begin one."""
    backlog.lock(db, household_id)  # a page's requests come together, and must not each begin a visit
    now = now_ms()
    same = update(accesses).filter_by(household_id=household_id, operator=operator, action=action)
    if not db.execute(same.where(accesses.c.until_ms > now - VISIT_GAP_MS).values(until_ms=now)).rowcount:
        db.execute(insert(accesses), {"household_id": household_id, **vars(Access(now, now, operator, action))})


def count(db: Connection, household_id: str) -> int:
    return db.scalar(select(func.count()).where(_listed(household_id))) or 0


def list_for(db: Connection, household_id: str, *, offset: int = 0, limit: int | None = 100) -> list[Access]:
    """The newest first."""
    query = select(*accesses.c["t_ms", "until_ms", "operator", "action"]).where(_listed(household_id))
    query = query.order_by(accesses.c.t_ms.desc(), accesses.c.id.desc())
    return [Access(*row) for row in db.execute(query.offset(offset).limit(limit))]


def _listed(household_id: str) -> ColumnElement[bool]:
    return (accesses.c.household_id == household_id) & accesses.c.action.not_like(SINGLE_REQUEST)
