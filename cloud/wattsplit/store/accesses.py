"""The access log: what operators have seen of a household or done to it, and what became of their links.

Rows are only ever added, so that two copies of the log can be merged. A visit has a row for each of its minutes.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Select, case, func, insert, select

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
    until_ms: int | None  # the end of a visit, to within a minute
    operator: str
    action: str

    @property
    def sentence(self) -> str:
        return f"{_SUBJECTS.get(self.operator, self.operator)} {self.action}."


def record(db: Connection, household_id: str, operator: str, action: str) -> None:
    """`action` completes a sentence that begins with who acted."""
    db.execute(
        insert(accesses), {"household_id": household_id, "t_ms": now_ms(), "operator": operator, "action": action}
    )


def note_visit(db: Connection, household_id: str, operator: str, action: str = LOOKED) -> None:
    """Prolong the operator's visit, or begin one."""
    backlog.lock(db, household_id)  # a page's requests come together, and must not each begin a visit
    now, same = now_ms(), {"household_id": household_id, "operator": operator, "action": action}
    recent = select(accesses).filter_by(**same).where(accesses.c.t_ms > now - VISIT_GAP_MS)
    latest = db.execute(recent.order_by(accesses.c.t_ms.desc())).first()
    if latest is None or now - latest.t_ms >= MINUTE_MS:
        db.execute(insert(accesses), {**same, "t_ms": now, "visit_ms": latest.visit_ms if latest else now})


def count(db: Connection, household_id: str) -> int:
    return db.scalar(select(func.count()).select_from(_entries(household_id).subquery())) or 0


def list_for(db: Connection, household_id: str, *, offset: int = 0, limit: int | None = 100) -> list[Access]:
    """The newest first."""
    query = _entries(household_id).order_by(func.min(accesses.c.t_ms).desc(), func.min(accesses.c.id).desc())
    return [Access(*row) for row in db.execute(query.offset(offset).limit(limit))]


def _entries(household_id: str) -> Select[Any, Any, Any, Any]:
    """One for each visit, and one for each other row."""
    rows, in_visit = accesses.c, accesses.c.visit_ms.is_not(None)
    query = select(func.min(rows.t_ms), func.max(case((in_visit, rows.t_ms))), rows.operator, rows.action)
    query = query.where(rows.household_id == household_id, rows.action.not_like(SINGLE_REQUEST))
    return query.group_by(rows.operator, rows.action, rows.visit_ms, case((~in_visit, rows.id)))
