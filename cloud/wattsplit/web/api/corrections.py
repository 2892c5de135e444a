"""Telling the engine where it is wrong."""

from fastapi import APIRouter

from wattsplit.results.views.corrections import MadeCorrection, NewCorrection, check_correction, describe_corrections
from wattsplit.store import corrections
from wattsplit.store.database import now_ms
from wattsplit.store.history import StoredHistory
from wattsplit.web.api.deps import Db, OwnHistory, OwnHousehold
from wattsplit.web.api.queries import Limit, Offset, Page

router = APIRouter(prefix="/households/{household_id}/corrections", tags=["corrections"])


@router.get("")
def list_corrections(history: OwnHistory, offset: Offset = 0, limit: Limit = 100) -> Page[MadeCorrection]:
    """Those in force, the newest first."""
    return Page(list(describe_corrections(history, offset, limit)), len(history.settings.corrections))


@router.post("", status_code=201)
def add_correction(history: OwnHistory, db: Db, new: NewCorrection) -> MadeCorrection:
    """`split`, `move_run` and `label` need analysis, and the summary is `pending` until then. Others show at once."""
    corrections.add(db, history.household.id, check_correction(history, new, now_ms()))
    return next(describe_corrections(StoredHistory(db, history.household)))


@router.delete("/{correction_id}", status_code=204)
def undo_correction(household: OwnHousehold, db: Db, correction_id: int) -> None:
    """Any correction can be undone, in any order."""
    corrections.undo(db, household.id, correction_id)
