"""The operator's page: households, their agents' health, and totals over many homes."""

from fastapi import APIRouter, HTTPException, Request, Response

from wattsplit.store import agents, households, invitations, tokens
from wattsplit.store.database import now_ms
from wattsplit.web.api.deps import TheService
from wattsplit.web.api.operator import read_totals
from wattsplit.web.api.queries import Offset
from wattsplit.web.pages.frame import Visitor, respond
from wattsplit.web.pages.setup import timezones

router = APIRouter()
_LISTED = 100


@router.get("/operator")
def operator(request: Request, visitor: Visitor, service: TheService, search: str = "", skip: Offset = 0) -> Response:
    if visitor.scope != "operator":
        raise HTTPException(403, "this page needs an operator's token")
    search = search.replace("\0", "").strip()
    with service.database.read() as db:
        total = households.count(db, search=search)
        rows = households.list_all(db, search=search, offset=skip, limit=_LISTED)
        ids = [row.id for row in rows]
        joined, invited = tokens.holders(db, ids), invitations.outstanding(db, ids)
        active = [agent for agent in agents.list_for(db, *ids) if agent.revoked_ms is None]
        totals = read_totals(visitor, db)
    return respond(
        request,
        "operator.html",
        households=[(row, [agent for agent in active if agent.household_id == row.id]) for row in rows],
        joined=joined,
        invited=invited,
        total=total,
        totals=totals,
        search=search,
        skip=skip,
        listed=_LISTED,
        now_ms=now_ms(),
        timezones=timezones(),
    )
