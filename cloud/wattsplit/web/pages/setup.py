"""The pages on which a household sets things up."""

from datetime import date
from functools import cache
from zoneinfo import available_timezones

import numpy as np
from fastapi import APIRouter, Response

from wattsplit.core.span import DAY_MS, QUARTER_MS, SECOND_MS
from wattsplit.engine.settings import METHODS
from wattsplit.results.history import History
from wattsplit.results.tariffs.doubts import tariff_doubts
from wattsplit.results.views.corrections import describe_corrections
from wattsplit.service.delivery import destination_of
from wattsplit.store import accesses, agents, offers, tokens, uploads
from wattsplit.store.tariffs import load_prices
from wattsplit.web.api.guard import MAX_UPLOAD_BYTES
from wattsplit.web.api.queries import Offset
from wattsplit.web.pages import exports
from wattsplit.web.pages.frame import TheVisit

router = APIRouter(prefix="/households/{household_id}")
router.include_router(exports.router)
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
def tariffs(visit: TheVisit, edit: date | None = None, new: bool = False) -> Response:
    """Its form corrects the present tariff, unless it is asked to correct another or to add new prices."""
    household_id, own = visit.history.household.id, visit.tariffs.tariffs
    current, prices = visit.tariffs.at(visit.now_ms), load_prices(visit.db, household_id)
    chosen = next((tariff for tariff in own if tariff.valid_from == edit), current or next(iter(own), None))
    offered = [offer.terms for offer in offers.list_for(visit.db, household_id)]
    return visit.page(
        "tariffs.html",
        current=current,
        terms=chosen,
        is_new=new or chosen is None,
        doubts={tariff.valid_from: tariff_doubts(tariff) for tariff in own if not tariff.confirmed},
        prices=prices,
        lacks_price_now=np.isnan(prices.at(np.array([visit.now_ms // QUARTER_MS * QUARTER_MS]), np.nan))[0],
        uses_prices=any(terms.kind == "dynamic" for terms in [*own, *offered]),
    )


@router.get("/settings")
def settings(visit: TheVisit) -> Response:
    db, household_id, manages = visit.db, visit.history.household.id, visit.visitor.scope == "household"
    return visit.page(
        "settings.html",
        timezones=timezones(),
        methods=[(method, method) for method in METHODS],
        corrections=list(describe_corrections(visit.history)),
        agents=_active_agents(visit),
        tokens=tokens.list_for(db, household_id) if manages else [],
        accesses=accesses.list_for(db, household_id, limit=_LATEST_ACCESSES) if manages else [],
        export=exports.export_form(visit),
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
