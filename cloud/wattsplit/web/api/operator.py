"""For whoever runs a fleet. Nothing here shows what one household uses."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel
from sqlalchemy import Connection

from wattsplit.core.errors import InputError
from wattsplit.core.names import check_name
from wattsplit.core.timezones import check_timezone
from wattsplit.files import read_table
from wattsplit.service.admin.enrolment import Enroller, Enrolment, replace_token, report_url
from wattsplit.store import accesses, agents, conclusions, households, tokens
from wattsplit.store.database import moment, now_ms
from wattsplit.web.api.agents import AgentView, CodeWish
from wattsplit.web.api.deps import BaseUrl, Db, Operator, TheEnroller
from wattsplit.web.api.household import Name
from wattsplit.web.api.queries import CSV_BODY, Limit, Offset, Page

router = APIRouter(prefix="/operator", tags=["operator"])

MIN_HOMES = 5
MAX_IMPORTED = 5000
_DEFAULT_DAYS = 30
_UNIX_EPOCH = date(1970, 1, 1)
_NAME_HEADERS = ("name", "household", "household name")
_ZONE_HEADERS = ("timezone", "time zone", "time_zone", "tz")


class HouseholdWish(BaseModel):
    name: Name
    timezone: Name = "UTC"


@dataclass(frozen=True)
class FleetHousehold:
    id: str
    name: str
    timezone: str
    created: datetime
    operator_consent: bool
    agents: list[AgentView]


@dataclass(frozen=True)
class HouseholdToken:
    id: str
    name: str
    token: str  # for the household; shown only now
    report_url: str


@dataclass(frozen=True)
class NewHousehold(HouseholdToken):
    enrolment: Enrolment


@dataclass(frozen=True)
class DayTotals:
    day: date  # UTC
    homes: int
    total_kwh: float
    import_kwh: float
    export_kwh: float
    solar_kwh: float
    always_on_kwh: float


@dataclass(frozen=True)
class FleetTotals:
    min_homes: int
    total_kwh: float | None  # None when no day has enough homes
    days: list[DayTotals]


@router.get("/households")
def list_households(_: Operator, db: Db, offset: Offset = 0, limit: Limit = 100) -> Page[FleetHousehold]:
    """By name, with their agents' health."""
    found = households.list_all(db, offset=offset, limit=limit)
    own = defaultdict(list)
    for agent in agents.list_for(db, *(household.id for household in found)):
        own[agent.household_id].append(AgentView.of(agent))
    items = [
        FleetHousehold(home.id, home.name, home.timezone, home.created, home.operator_consent, own[home.id])
        for home in found
    ]
    return Page(items, households.count(db))


@router.post("/households", status_code=201)
def add_household(
    operator: Operator, wish: HouseholdWish, enroller: TheEnroller, base_url: BaseUrl, db: Db
) -> NewHousehold:
    return _add(db, wish.name, wish.timezone, operator.label, enroller, base_url)


async def _body(_: Operator, request: Request) -> bytes:
    return await request.body()


def _listed_households(body: Annotated[bytes, Depends(_body)]) -> list[tuple[str, str]]:
    table = read_table(body, name="the list of households")
    name_column, zone_column = (
        next((header for header in headers if header in table.columns), None)
        for headers in (_NAME_HEADERS, _ZONE_HEADERS)
    )
    if name_column is None:
        raise InputError("the list of households needs a column called name, and may have one called timezone")
    if not 0 < len(table) <= MAX_IMPORTED:
        raise InputError(f"import 1 to {MAX_IMPORTED} households at a time")
    listed = []
    for number, row in enumerate(table.iter_rows(named=True), 1):
        try:
            zone = row[zone_column] if zone_column else None
            listed.append((check_name(row[name_column] or ""), check_timezone(zone or "UTC")))
        except InputError as error:
            raise InputError(f"household {number} of the list: {error}") from None
    return listed


@router.post("/households/import", status_code=201, openapi_extra=CSV_BODY)
def import_households(
    operator: Operator,
    listed: Annotated[list[tuple[str, str]], Depends(_listed_households)],
    enroller: TheEnroller,
    base_url: BaseUrl,
    db: Db,
) -> Page[NewHousehold]:
    """From a table with a column `name` and, if wanted, `timezone`. All are added, or none."""
    return Page([_add(db, name, zone, operator.label, enroller, base_url) for name, zone in listed], len(listed))


@router.post("/households/{household_id}/enrolment-codes", status_code=201)
def issue_code_as_operator(
    operator: Operator, household_id: str, enroller: TheEnroller, db: Db, wish: CodeWish | None = None
) -> Enrolment:
    """To swap a meter, name the old agent in `replaces`: the history stays. The household sees that this was done."""
    household = households.get(db, household_id)
    accesses.record(db, household.id, operator.label, "issued an enrolment code")
    return enroller.issue_code(db, household.id, wish.replaces if wish else None)


@router.post("/households/{household_id}/token", status_code=201)
def replace_lost_token(operator: Operator, household_id: str, base_url: BaseUrl, db: Db) -> HouseholdToken:
    """Revoke all of the household's tokens, and issue one. The household sees that this was done."""
    household = households.get(db, household_id)
    token = replace_token(db, household.id, operator.label)
    return HouseholdToken(household.id, household.name, token, report_url(base_url, household.id, token))


@router.get("/totals")
def read_totals(
    _: Operator,
    db: Db,
    start: Annotated[date | None, Query(description="A UTC day; by default 30 days before `end`")] = None,
    end: Annotated[date | None, Query(description="Not itself included; by default tomorrow")] = None,
) -> FleetTotals:
    """Energy by day. A day is shown only if five or more homes each have data for half of it."""
    end_day = (end - _UNIX_EPOCH).days if end else (moment(now_ms()).date() - _UNIX_EPOCH).days + 1
    start_day = (start - _UNIX_EPOCH).days if start else end_day - _DEFAULT_DAYS
    rows = conclusions.fleet_totals(db, start_day, end_day, MIN_HOMES)
    days = [DayTotals(_UNIX_EPOCH + timedelta(day), *figures) for day, *figures in rows]
    return FleetTotals(MIN_HOMES, sum(day.total_kwh for day in days) if days else None, days)


def _add(db: Connection, name: str, timezone: str, operator: str, enroller: Enroller, base_url: str) -> NewHousehold:
    household = households.create(db, name, timezone)
    _, token = tokens.issue(db, household.id, issued_by=operator)
    url = report_url(base_url, household.id, token)
    return NewHousehold(household.id, household.name, token, url, enroller.issue_code(db, household.id))
