"""The engine's results: a model for each household, and its usage for each day."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
from sqlalchemy import Connection, func, select

from wattsplit.core.span import DAY_MS, Span
from wattsplit.engine.model import HomeModel
from wattsplit.engine.usage import Usage
from wattsplit.store.blobs import pack_energy, pack_rows
from wattsplit.store.database import replace_rows
from wattsplit.store.recordings import day_span, days_touching
from wattsplit.store.schema import DAY_TOTALS, models, usage_days


@dataclass(frozen=True)
class Learned:
    model: HomeModel = field(default_factory=HomeModel)
    extent: Span | None = None
    revision: int = 0  # grows with every change to the results


def load(db: Connection, household_id: str) -> Learned:
    row = db.execute(select(models).where(models.c.household_id == household_id)).first()
    if row is None:
        return Learned()
    extent = None if row.start_ms is None else Span(row.start_ms, row.end_ms)
    return Learned(msgspec.json.decode(row.model, type=HomeModel), extent, row.revision)


def save(db: Connection, household_id: str, learned: Learned) -> None:
    start_ms, end_ms = learned.extent or (None, None)
    row = {"household_id": household_id, "start_ms": start_ms, "end_ms": end_ms, "revision": learned.revision}
    replace_rows(db, models, [{**row, "model": msgspec.json.encode(learned.model)}])


def pack_days(usage: Usage, days: list[int]) -> list[dict[str, object]]:
    """Rows for `save_days`, made before its transaction begins."""
    rows: list[dict[str, object]] = []
    for day in days:
        part = usage.between(day_span(day))
        totals = {name: float(part.energy.quarters[name].sum()) for name in ("covered_s", *DAY_TOTALS)}
        blobs = {"energy": pack_energy(part.energy), "runs": pack_rows(part.runs), "pieces": pack_rows(part.pieces)}
        rows.append({"day": day, **totals, **blobs})
    return rows


def save_days(db: Connection, household_id: str, rows: list[dict[str, object]]) -> None:
    replace_rows(db, usage_days, [{"household_id": household_id, **row} for row in rows])


def blobs(db: Connection, household_id: str, column: str, span: Span) -> list[bytes]:
    query = select(usage_days.c[column]).where(days_touching(usage_days, household_id, span))
    return list(db.scalars(query.order_by(usage_days.c.day)).all())


def fleet_totals(db: Connection, start_day: int, end_day: int, min_homes: int) -> Sequence[Sequence[Any]]:
    """For each day with enough homes: the day, their number, and the sums of `DAY_TOTALS`."""
    days = usage_days.c
    query = select(days.day, func.count(), *(func.sum(days[name]) for name in DAY_TOTALS))
    query = query.where(days.day >= start_day, days.day < end_day, days.covered_s >= DAY_MS / 2000)
    return db.execute(query.group_by(days.day).having(func.count() >= min_homes).order_by(days.day)).all()
