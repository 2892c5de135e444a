"""A household's agents and their health."""

from dataclasses import dataclass
from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field

from wattsplit.service.admin.enrolment import Enrolment, revoke_agent
from wattsplit.store import agents
from wattsplit.store.agents import Agent
from wattsplit.store.database import moment
from wattsplit.web.api.deps import Db, OwnHousehold, TheEnroller, TheService
from wattsplit.web.api.queries import Limit, Offset, Page

router = APIRouter(prefix="/households/{household_id}", tags=["agents"])

_REPORTED = ("version", "clock_offset_ms", "backlog_batches", "dropped_batches", "bad_readings")


class CodeWish(BaseModel):
    replaces: str | None = Field(None, max_length=100, description="The agent to revoke when the code is used")


@dataclass(frozen=True)
class AgentView:
    id: str
    online: bool
    sends_only: bool
    created: datetime
    revoked: datetime | None
    last_seen: datetime | None
    last_batch: datetime | None
    version: str | None
    clock_offset_ms: int | None
    backlog_batches: int | None
    dropped_batches: int | None
    bad_readings: int | None

    @classmethod
    def of(cls, agent: Agent) -> "AgentView":
        revoked, seen, batch = (moment(t) if t else None for t in (agent.revoked_ms, agent.seen_ms, agent.batch_ms))
        reported = map(agent.health.get, _REPORTED)
        return cls(agent.id, agent.online, agent.sends_only, moment(agent.created_ms), revoked, seen, batch, *reported)


@router.get("/agents")
def list_agents(household: OwnHousehold, db: Db, offset: Offset = 0, limit: Limit = 100) -> Page[AgentView]:
    found = agents.list_for(db, household.id)
    return Page([AgentView.of(agent) for agent in found[offset : offset + limit]], len(found))


@router.delete("/agents/{agent_id}", status_code=204)
def remove_agent(household: OwnHousehold, agent_id: str, service: TheService) -> None:
    """Disconnect it, and refuse it from now on. What it has sent stays."""
    revoke_agent(service, household.id, agent_id)


@router.post("/agents/{agent_id}/confirmation", status_code=204)
def confirm_agent(household: OwnHousehold, agent_id: str, db: Db) -> None:
    """Let an agent that enrolled with an operator's code be told the results, which it passes on to Home Assistant."""
    agents.confirm(db, household.id, agent_id)


@router.post("/enrolment-codes", status_code=201)
def issue_code(household: OwnHousehold, enroller: TheEnroller, db: Db, wish: CodeWish | None = None) -> Enrolment:
    """A code for `wattsplit-edge setup`. It works once, within a day."""
    return enroller.issue_code(db, household.id, wish.replaces if wish else None)
