"""The summary that `wattsplit analyze --json` also gives."""

from datetime import datetime

from fastapi import APIRouter

from wattsplit.api.deps import OwnHistory
from wattsplit.summary import Summary, summarise

router = APIRouter(tags=["energy"])


@router.get("/households/{household_id}/summary")
def read_summary(history: OwnHistory, start: datetime | None = None, end: datetime | None = None) -> Summary:
    return summarise(history)
