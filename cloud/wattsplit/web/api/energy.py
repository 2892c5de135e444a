"""Energy, cost and power over time."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from wattsplit.results.views.ledger import Interval, intervals
from wattsplit.results.views.power import PowerSeries, power_series
from wattsplit.web.api.deps import OwnHistory
from wattsplit.web.api.queries import AskedSpan, IntervalEdges, Limit, Offset, OwnTariffs, Page, as_json

router = APIRouter(prefix="/households/{household_id}", tags=["energy"])


@router.get("/energy", response_model=Page[Interval])
def list_energy(
    history: OwnHistory, tariffs: OwnTariffs, edges_ms: IntervalEdges, offset: Offset = 0, limit: Limit = 100
) -> Response:
    """Energy and cost for each step of the household's own calendar, the oldest first."""
    return as_json(Page(intervals(history, tariffs, edges_ms[offset : offset + limit + 1]), len(edges_ms) - 1))


@router.get("/power", response_model=PowerSeries)
def read_power(history: OwnHistory, span: AskedSpan, points: Annotated[int, Query(ge=1, le=5000)] = 1000) -> Response:
    """Consumption and each appliance's power, at the finest round step that needs about `points` values at most."""
    return as_json(power_series(history, span, points))
