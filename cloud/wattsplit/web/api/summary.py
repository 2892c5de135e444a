"""The summary that `wattsplit analyze --json` also gives."""

from fastapi import APIRouter

from wattsplit.core.clock import Clock
from wattsplit.core.span import Span
from wattsplit.results.summary import Summary, summarise
from wattsplit.web.api.deps import OwnHistory
from wattsplit.web.api.queries import End, Start, asked_span

router = APIRouter(tags=["energy"])


@router.get("/households/{household_id}/summary")
def read_summary(history: OwnHistory, start: Start = None, end: End = None) -> Summary:
    """Energy by appliance, for the whole history by default."""
    if not (given := start or end):
        return summarise(history)
    clock = Clock(history.settings.timezone)
    whole = history.extent or Span(clock.to_ms(given), clock.to_ms(given))
    return summarise(history, asked_span(clock, start, end, whole))
