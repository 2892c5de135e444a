"""Taking data out: tables of results, or everything that is stored about a household."""

from io import BytesIO
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import msgspec
import numpy as np
import polars as pl
from fastapi import APIRouter, Response
from sqlalchemy import Connection, select

from wattsplit.core.clock import KNOWN_TIME
from wattsplit.core.span import QUARTER_MS, Span
from wattsplit.results.series import series_table
from wattsplit.results.views import tables
from wattsplit.results.views.tables import Format
from wattsplit.store import schema
from wattsplit.store.tariffs import load_prices, price_days
from wattsplit.web.api.deps import Db, ManagedHousehold, OwnHistory
from wattsplit.web.api.queries import AskedSpan, IntervalEdges, OwnTariffs
from wattsplit_shared import VERSION
from wattsplit_shared import tables as recorded

router = APIRouter(prefix="/households/{household_id}/export", tags=["upload and export"])

_MEDIA_TYPES = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet", "zip": "application/zip"}
_RECORDED = {
    "minutes": recorded.MINUTES,
    "transitions": recorded.SAMPLES,
    "sc_m_events": recorded.MEAN_DELTAS,
    "sc_ev_events": recorded.EIGEN_DELTAS,
    "counters": recorded.COUNTERS,
}
# These go out in a more useful form, or only schedule work.
_NOT_RECORDS = (schema.source_days, schema.usage_days, schema.models, schema.backlog, schema.changes, price_days)


def _sends(*formats: str) -> dict[str, Any]:
    content = {_MEDIA_TYPES[name]: {"schema": {"type": "string", "format": "binary"}} for name in formats}
    return {"response_class": Response, "responses": {200: {"content": content}}}


def _download(content: bytes, name: str, format: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="wattsplit-{name}.{format}"'}
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[format])


@router.get("/energy", **_sends("csv", "parquet"))
def export_energy(
    history: OwnHistory, tariffs: OwnTariffs, edges_ms: IntervalEdges, format: Format = "csv"
) -> Response:
    """A row for each step from the first reading to the last, and columns of energy and cost for each appliance."""
    start_ms, end_ms = history.extent or (0, 0)
    first = max(np.searchsorted(edges_ms, start_ms, side="right") - 1, 0)
    edges_ms = edges_ms[first : np.searchsorted(edges_ms, end_ms) + 1]
    return _download(tables.encode(tables.energy_table(history, tariffs, edges_ms), format), "energy", format)


@router.get("/runs", **_sends("csv", "parquet"))
def export_runs(history: OwnHistory, tariffs: OwnTariffs, span: AskedSpan, format: Format = "csv") -> Response:
    return _download(tables.encode(tables.runs_table(history, tariffs, span), format), "runs", format)


@router.get("/power", **_sends("csv", "parquet"))
def export_power(history: OwnHistory, span: AskedSpan, format: Format = "csv") -> Response:
    """The table of `wattsplit analyze --series`: `t` in Unix seconds, and watts that hold until the next row."""
    return _download(tables.encode(series_table(history, span), format), "power", format)


@router.get("/all", **_sends("zip"))
def export_all(household: ManagedHousehold, history: OwnHistory, tariffs: OwnTariffs, db: Db) -> Response:
    """Every measurement, setting and record, and the results. It holds no token or password."""
    span = history.extent or Span(0, 0)
    recording, prices = history.recording(KNOWN_TIME), load_prices(db, household.id)
    quarters_ms = history.energy(span).quarters["t_ms"]
    edges_ms = np.union1d(quarters_ms, quarters_ms + QUARTER_MS) if len(quarters_ms) else np.array(span[:1])
    frames = {
        "energy": tables.energy_table(history, tariffs, edges_ms),
        "runs": tables.runs_table(history, tariffs, span),
        "power": series_table(history, span),
        "prices": pl.DataFrame({"start": tables.moments(history, prices.t_ms), "price": prices.price}),
        **{f"measured/{name}": tables.recorded_table(recording, table) for name, table in _RECORDED.items()},
    }
    document = {
        "wattsplit_version": VERSION,
        "household": household,
        "appliances": list(history.roster.appliances.values()),
        "channels": {label: vars(track.channel) for label, track in recording.tracks.items()},
        **_records(db, household.id),
    }
    content = BytesIO()
    with ZipFile(content, "w") as archive:
        archive.writestr("household.json", msgspec.json.format(msgspec.json.encode(document)), ZIP_DEFLATED)
        for name, frame in frames.items():
            if frame is not None:
                archive.writestr(f"{name}.parquet", tables.encode(frame, "parquet"))
    return _download(content.getvalue(), "everything", "zip")


def _records(db: Connection, household_id: str) -> dict[str, list[dict[str, Any]]]:
    """The household's rows of every table, so that a table added later is not forgotten."""
    records = {}
    for table in schema.metadata.sorted_tables:
        if "household_id" in table.c and table not in _NOT_RECORDS:
            query = select(*(column for column in table.c if column.name not in ("household_id", "digest")))
            rows = db.execute(query.where(table.c.household_id == household_id)).mappings()
            records[str(table.name)] = [{str(name): value for name, value in row.items()} for row in rows]
    return records
