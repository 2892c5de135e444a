"""Tariffs and dynamic prices."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel, Field

from wattsplit.core import words
from wattsplit.core.clock import KNOWN_TIME, Clock
from wattsplit.core.span import QUARTER_MS
from wattsplit.results.tariffs import Prices, Tariff
from wattsplit.results.tariffs.price_lists import PriceUnit, make_prices, read_prices
from wattsplit.store import tariffs as store
from wattsplit.store.households import Household
from wattsplit.store.tokens import Token
from wattsplit.web.api.deps import Caller, Db, OwnHousehold, SuppliedHousehold, TheService, log_change
from wattsplit.web.api.queries import CSV_BODY, End, Limit, Offset, Page, Start, asked_span

router = APIRouter(prefix="/households/{household_id}", tags=["tariffs"])


@dataclass(frozen=True)
class Price:
    """Per kWh, in the tariff's currency. It may be negative."""

    start: datetime
    price: float


class NewPrices(BaseModel):
    items: list[Price] = Field(min_length=1, max_length=200_000)


@dataclass(frozen=True)
class SavedPrices:
    start: datetime
    end: datetime
    quarter_hours: int
    mean_price: float


@router.get("/tariffs")
def list_tariffs(household: OwnHousehold, db: Db, offset: Offset = 0, limit: Limit = 100) -> Page[Tariff]:
    """The oldest first."""
    tariffs = list(store.list_tariffs(db, household.id))
    return Page(tariffs[offset : offset + limit], len(tariffs))


@router.post("/tariffs", status_code=201)
def save_tariff(household: SuppliedHousehold, caller: Caller, db: Db, tariff: Tariff) -> Tariff:
    """It replaces a tariff with the same `valid_from`. Costs follow at once, also those of the past."""
    store.save_tariff(db, household.id, tariff)
    log_change(db, caller, household, f"set the tariff from {words.day(tariff.valid_from)}")
    return tariff


@router.delete("/tariffs/{valid_from}", status_code=204)
def delete_tariff(household: SuppliedHousehold, caller: Caller, db: Db, valid_from: date) -> None:
    store.delete_tariff(db, household.id, valid_from)
    log_change(db, caller, household, f"deleted the tariff from {words.day(valid_from)}")


@router.get("/prices")
def list_prices(
    household: OwnHousehold, db: Db, start: Start = None, end: End = None, offset: Offset = 0, limit: Limit = 100
) -> Page[Price]:
    """The dynamic price of each quarter of an hour that has one, the oldest first."""
    clock = Clock(household.timezone)
    prices, page = (
        store.load_prices(db, household.id, asked_span(clock, start, end, KNOWN_TIME)),
        slice(offset, offset + limit),
    )
    pairs = zip(prices.t_ms[page].tolist(), prices.price[page].tolist(), strict=True)
    return Page([Price(clock.moment(t_ms), price) for t_ms, price in pairs], len(prices.t_ms))


@router.put("/prices")
def save_prices(household: SuppliedHousehold, caller: Caller, service: TheService, new: NewPrices) -> SavedPrices:
    """Prices 15, 30 or 60 minutes apart. They replace stored ones of the same times, and leave the others."""
    clock = Clock(household.timezone)
    start_ms = np.array([clock.to_ms(item.start) for item in new.items])
    prices = make_prices(start_ms, np.array([item.price for item in new.items]), clock)
    return _save(household, caller, service, prices)


async def _body(household: SuppliedHousehold, request: Request) -> bytes:
    return await request.body()


@router.post("/prices", openapi_extra=CSV_BODY)
def upload_prices(
    household: SuppliedHousehold,
    caller: Caller,
    service: TheService,
    content: Annotated[bytes, Depends(_body)],
    unit: PriceUnit | None = None,
    day_first: bool | None = None,
) -> SavedPrices:
    """The same from a table of start times and prices. By default `unit` follows the price's heading."""
    return _save(household, caller, service, read_prices(content, Clock(household.timezone), unit, day_first))


@router.delete("/prices", status_code=204)
def delete_prices(household: SuppliedHousehold, caller: Caller, db: Db) -> None:
    """All of the household's dynamic prices."""
    store.delete_prices(db, household.id)
    log_change(db, caller, household, "deleted the price list")


def _save(household: Household, caller: Token, service: TheService, prices: Prices) -> SavedPrices:
    with service.database.write() as db:
        store.save_prices(db, household.id, prices)
        log_change(db, caller, household, "added to the price list")
    start, end = map(Clock(household.timezone).moment, (int(prices.t_ms[0]), int(prices.t_ms[-1]) + QUARTER_MS))
    return SavedPrices(start, end, len(prices.t_ms), round(float(prices.price.mean()), 6))
