"""The current power and what is on."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse
from sqlalchemy.exc import OperationalError

from wattsplit.service.context import Service
from wattsplit.service.live.messages import WATCH_S, watch
from wattsplit.service.live.now import Now
from wattsplit.service.live.states import read_now
from wattsplit.store import accesses, agents
from wattsplit.store.database import now_ms
from wattsplit.store.tokens import Token
from wattsplit.web.api.deps import Caller, Db, OwnHousehold, TheService, may_still_read

router = APIRouter(prefix="/households/{household_id}/live", tags=["live"])

MAX_STREAMS = 16  # for each household, in each process
_POLL_S = 0.25

_streams: Counter[str] = Counter()


@router.get("")
def read_live(household: OwnHousehold, db: Db) -> Now:
    """As of the last switch, or the last minute. It is provisional: the analysis may name a load otherwise."""
    return read_now(db, household.id, now_ms())


async def _stream_slot(household: OwnHousehold) -> AsyncIterator[None]:
    if _streams[household.id] >= MAX_STREAMS:
        raise HTTPException(429, f"the household has {MAX_STREAMS} streams open: close one first")
    _streams[household.id] += 1
    try:
        yield
    finally:
        _streams[household.id] -= 1


@router.get("/stream", response_class=EventSourceResponse, dependencies=[Depends(_stream_slot)])
async def stream_live(
    request: Request, household: OwnHousehold, caller: Caller, service: TheService
) -> AsyncIterator[Now]:
    """Server-sent events: the live state at once, and then each change, until the token is revoked."""
    sent, watch_again_s = None, 0.0
    while not request.app.state.stopping.is_set():
        now = await run_in_threadpool(_look, service, caller, household.id)
        if now is None:
            return
        if now != sent:
            yield (sent := now)
        if time.monotonic() >= watch_again_s:
            watch_again_s = time.monotonic() + WATCH_S / 3
            await run_in_threadpool(_watch, service, caller, household.id)
        await asyncio.sleep(_POLL_S)


def _look(service: Service, caller: Token, household_id: str) -> Now | None:
    """None ends the stream. A browser then connects again, and learns the cause."""
    with suppress(OperationalError), service.database.read() as db:
        if may_still_read(db, caller, household_id):
            return read_now(db, household_id, now_ms())
    return None


def _watch(service: Service, caller: Token, household_id: str) -> None:
    """Ask the household's agents for every reading. An operator's visit lasts as long as it watches."""
    if caller.scope == "operator":
        with service.database.write() as db:
            accesses.note_visit(db, household_id, caller.label)
    with service.database.read() as db:
        watched = [agent.id for agent in agents.list_for(db, household_id) if agent.revoked_ms is None]
    with suppress(ConnectionError):  # switches still show once the broker is back
        for agent_id in watched:
            service.publish(*watch(agent_id))
