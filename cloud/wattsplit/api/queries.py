"""What the routes that read results have in common: a span of time, a page of a list, and the tariffs."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Generic, TypeVar

import msgspec
from fastapi import Depends, Query, Response

from wattsplit.api.deps import Db, OwnHistory, OwnHousehold
from wattsplit.engine.steps import Times
from wattsplit.errors import InputError
from wattsplit.span import DAY_MS, Span
from wattsplit.tariffs import Tariffs
from wattsplit.tariffs.store import load_tariffs
from wattsplit.views.clock import KNOWN_TIME, Clock, Step
from wattsplit.views.periods import choose_period

Item = TypeVar("Item")
_MOST_YEARS_BY_THE_HOUR = 12

Start = Annotated[datetime | None, Query(description="ISO 8601; without an offset, it is the household's local time")]
End = Annotated[datetime | None, Query(description="Like `start`, and not itself included")]
Offset = Annotated[int, Query(ge=0, le=10**9)]
Limit = Annotated[int, Query(ge=1, le=1000)]


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    total: int


def as_json(content: object) -> Response:
    """For long answers, which this encodes many times faster than FastAPI does."""
    return Response(msgspec.json.encode(content), media_type="application/json")


def asked_span(clock: Clock, start: datetime | None, end: datetime | None, default: Span) -> Span:
    start_ms, end_ms = (None if moment is None else clock.to_ms(moment) for moment in (start, end))
    if any(t_ms is not None and not -DAY_MS <= t_ms <= KNOWN_TIME.end_ms for t_ms in (start_ms, end_ms)):
        raise InputError("start and end must lie between 1970 and 2200")
    if start_ms is not None and end_ms is not None and end_ms < start_ms:
        raise InputError("end must not come before start")
    start_ms = min(default.start_ms, KNOWN_TIME.end_ms if end_ms is None else end_ms) if start_ms is None else start_ms
    return Span(start_ms, max(default.end_ms, start_ms) if end_ms is None else end_ms)


async def _span(history: OwnHistory, start: Start = None, end: End = None) -> Span:
    """By default, every local day with data."""
    clock = Clock(history.settings.timezone)
    if history.extent:
        return asked_span(clock, start, end, choose_period(clock, history.extent, "all").span)
    given = start or end
    given_ms = clock.to_ms(given) if given else 0
    return asked_span(clock, start, end, Span(given_ms, given_ms))


AskedSpan = Annotated[Span, Depends(_span)]


def interval_edges(history: OwnHistory, span: AskedSpan, step: Step = "day") -> Times:
    if step in ("quarter_hour", "hour") and span.length_ms > _MOST_YEARS_BY_THE_HOUR * 366 * DAY_MS:
        raise InputError(f"ask for at most {_MOST_YEARS_BY_THE_HOUR} years by the {step.replace('_', ' ')}")
    return Clock(history.settings.timezone).edges(span, step)


IntervalEdges = Annotated[Times, Depends(interval_edges)]


def _tariffs(household: OwnHousehold, db: Db) -> Tariffs:
    return load_tariffs(db, household)


OwnTariffs = Annotated[Tariffs, Depends(_tariffs)]
