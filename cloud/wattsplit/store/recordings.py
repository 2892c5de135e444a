"""What was measured, as a blob for each source and day."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
from sqlalchemy import ColumnElement, Connection, Table, insert, select

from wattsplit.core.errors import InputError
from wattsplit.core.recording import Recording
from wattsplit.core.span import DAY_MS, Span
from wattsplit.store import backlog
from wattsplit.store.blobs import pack_recording, unpack_recording
from wattsplit.store.database import now_ms, replace_rows
from wattsplit.store.schema import source_days, sources
from wattsplit_shared.extractor import VERSION as EXTRACTOR_VERSION
from wattsplit_shared.transitions import THRESHOLD_DW


def day_span(day: int) -> Span:
    return Span(day * DAY_MS, (day + 1) * DAY_MS)


def days_touching(table: Table, household_id: str, span: Span) -> ColumnElement[bool]:
    span = span.within(backlog.ALL_TIME)
    days = table.c.day.between(span.start_ms // DAY_MS, (span.end_ms - 1) // DAY_MS)
    return (table.c.household_id == household_id) & days


def add_upload(db: Connection, household_id: str, recording: Recording, name: str = "upload") -> int:
    """Store a recording as a new source, ask for analysis, and return the source's id."""
    extent = recording.extent()
    if extent is None:
        raise InputError("there are no readings to store")
    rows = pack_days(by_day(recording))
    backlog.request(db, household_id, extent)
    source_id = add_source(db, household_id, name=name, extractor_version=EXTRACTOR_VERSION, threshold_dw=THRESHOLD_DW)
    put_days(db, household_id, source_id, rows)
    return source_id


def add_source(db: Connection, household_id: str, **columns: object) -> int:
    row = {"household_id": household_id, "sequences": [], "created_ms": now_ms(), **columns}
    return db.execute(insert(sources).returning(sources.c.id), row).scalar_one()


def by_day(recording: Recording) -> Iterator[tuple[int, Recording]]:
    days = [rows["t_ms"] // DAY_MS for track in recording.tracks.values() for rows in track.tables.values()]
    for day in np.unique(np.concatenate(days)).tolist() if days else ():
        yield day, recording.between(day_span(day))


def source_blobs(db: Connection, household_id: str, source_id: int, days: list[int]) -> dict[int, bytes]:
    own = (source_days.c.household_id == household_id) & (source_days.c.source_id == source_id)
    query = select(*source_days.c["day", "recording"]).where(own, source_days.c.day.in_(days))
    return dict(db.execute(query).all())


def pack_days(days: Iterable[tuple[int, Recording]]) -> list[dict[str, object]]:
    """Rows for `put_days`."""
    rows: list[dict[str, object]] = []
    for day, part in days:
        start_ms, end_ms = part.extent() or (None, None)
        rows.append({"day": day, "start_ms": start_ms, "end_ms": end_ms, "recording": pack_recording(part)})
    return rows


def put_days(db: Connection, household_id: str, source_id: int, rows: list[dict[str, object]]) -> None:
    replace_rows(db, source_days, [{"household_id": household_id, "source_id": source_id, **row} for row in rows])


def days_with_data(db: Connection, household_id: str) -> tuple[list[int], Span | None]:
    """The days, and the time from the first minute with data to the end of the last."""
    own = (source_days.c.household_id == household_id) & source_days.c.start_ms.is_not(None)
    rows = db.execute(select(*source_days.c["day", "start_ms", "end_ms"]).where(own)).all()
    if not rows:
        return [], None
    days, starts_ms, ends_ms = zip(*rows, strict=True)
    return sorted(set(days)), Span(min(starts_ms), max(ends_ms))


def read(db: Connection, household_id: str, span: Span) -> Recording:
    """Every source's data in the span, merged so that nothing counts twice."""
    query = select(*source_days.c["day", "recording"]).where(days_touching(source_days, household_id, span))
    rows = db.execute(query.order_by(source_days.c.day, source_days.c.source_id))
    days = (Recording.merge(unpack_recording(blob) for _, blob in day) for _, day in groupby(rows, lambda row: row[0]))
    return Recording.join(days).between(span)
