"""The pages on which a household sets things up."""

from datetime import date
from functools import cache
from zoneinfo import available_timezones

import numpy as np
from fastapi import APIRouter, Response

from wattsplit.core.span import DAY_MS, SECOND_MS
from wattsplit.engine.settings import METHODS
from wattsplit.results.history import History
from wattsplit.results.tariffs.model import WEEKDAYS
from wattsplit.results.views.corrections import describe_corrections
from wattsplit.service.delivery import destination_of
from wattsplit.store import accesses, agents, tokens, uploads
from wattsplit.store.tariffs import load_prices
from wattsplit.web.api.deps import TheService
from wattsplit.web.api.guard import MAX_UPLOAD_BYTES
from wattsplit.web.api.queries import Offset
from wattsplit.web.pages.frame import TheVisit

router = APIRouter(prefix="/households/{household_id}")
_LATEST_ACCESSES = 5
_ACCESSES_A_PAGE = 100


@cache
def timezones() -> list[str]:
    return ["UTC", *sorted(name for name in available_timezones() if "/" in name and not name.startswith("Etc/"))]


def _active_agents(visit: TheVisit) -> list[agents.Agent]:
    return [agent for agent in agents.list_for(visit.db, visit.history.household.id) if agent.revoked_ms is None]


def _days_with_runs(history: History) -> float:
    """How much data the engine could split. Gaps, and logs that are too coarse, do not count."""
    if history.extent is None:
        return 0.0
    quarters = history.energy(history.extent).quarters
    has_runs = np.isin(quarters["t_ms"] // DAY_MS, history.runs(history.extent)["start_ms"] // DAY_MS)
    return round(float(quarters["covered_s"][has_runs].sum()) * SECOND_MS / DAY_MS, 1)


@router.get("/first-days")
def first_days(visit: TheVisit) -> Response:
    return visit.page(
        "first_days.html",
        agents=_active_agents(visit),
        uploads=uploads.list_for(visit.db, visit.history.household.id),
        days_with_runs=_days_with_runs(visit.history),
        timezones=timezones(),
        max_upload_bytes=MAX_UPLOAD_BYTES,
    )


@router.get("/tariffs")
def tariffs(visit: TheVisit, edit: date | None = None) -> Response:
    return visit.page(
        "tariffs.html",
        edited=next((tariff for tariff in visit.tariffs.tariffs if tariff.valid_from == edit), None),
        prices=load_prices(visit.db, visit.history.household.id),
        weekdays=WEEKDAYS,
    )


@router.get("/settings")
def settings(visit: TheVisit, service: TheService) -> Response:
    db, household_id, manages = visit.db, visit.history.household.id, visit.visitor.scope == "household"
    return visit.page(
        "settings.html",
        timezones=timezones(),
        methods=[(method, method) for method in METHODS],
        corrections=list(describe_corrections(visit.history)),
        agents=_active_agents(visit),
        tokens=tokens.list_for(db, household_id) if manages else [],
        accesses=accesses.list_for(db, household_id, limit=_LATEST_ACCESSES) if manages else [],
        channels=sorted(service.config.notify_channels),
        destination=destination_of(db, household_id) if manages else None,
    )


@router.get("/access-log")
def access_log(visit: TheVisit, skip: Offset = 0) -> Response:
    household_id = visit.history.household.id
    return visit.page(
        "access_log.html",
        accesses=accesses.list_for(visit.db, household_id, offset=skip, limit=_ACCESSES_A_PAGE),
        earlier=accesses.count(visit.db, household_id) > skip + _ACCESSES_A_PAGE and skip + _ACCESSES_A_PAGE,
    )
