"""Tell uploads and replays from live streams, so that they can be ranked, listed and removed."""

import sqlalchemy as sa
from alembic import op

from wattsplit.core.span import MINUTE_MS
from wattsplit.store.backlog import ALL_TIME
from wattsplit.store.batches import MOST_MINUTES_IN_A_LIVE_BATCH, has_long_batches
from wattsplit.store.blobs import unpack_recording
from wattsplit.store.database import now_ms

revision = "0002"
down_revision = "0001"

_STORED_MS = "SELECT source_id, sum(end_ms - start_ms) FROM source_days GROUP BY source_id"
_STREAMS = "SELECT id, household_id, sequences FROM sources WHERE agent_id IS NOT NULL"
_DAYS = "SELECT recording FROM source_days WHERE household_id = :household_id AND source_id = :id"
_WITH_OVERLAPPING_FILES = """
    SELECT DISTINCT file.household_id FROM sources
    JOIN source_days file ON file.household_id = sources.household_id AND file.source_id = sources.id
    JOIN source_days other ON other.household_id = file.household_id AND other.day = file.day
    WHERE sources.kind != 'live' AND other.source_id != file.source_id
    AND other.start_ms < file.end_ms AND other.end_ms > file.start_ms
"""
_NOTE_CHANGE = "INSERT INTO changes (household_id, start_ms, end_ms) VALUES (:household_id, :start_ms, :end_ms)"
_REQUEST = """
    UPDATE backlog SET requests = requests + 1, due_ms = :now, since_ms = :now WHERE household_id = :household_id
"""


def upgrade() -> None:
    op.add_column("sources", sa.Column("kind", sa.Text(), nullable=False, server_default="live"))
    op.add_column("sources", sa.Column("understood", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("sources", sa.Column("removed_ms", sa.BigInteger()))
    op.execute("UPDATE sources SET kind = 'upload' WHERE agent_id IS NULL")
    _mark_replays(op.get_bind())
    _reanalyse_overlaps(op.get_bind())


def _mark_replays(db: sa.Connection) -> None:
    stored_ms: dict[int, int | None] = dict(db.execute(sa.text(_STORED_MS)).all())
    for source in db.execute(sa.text(_STREAMS).columns(sequences=sa.JSON)).all():
        batch_count = sum(last - first + 1 for first, last in source.sequences)
        # Most live streams show by their length alone, which spares unpacking a fleet's years.
        if (stored_ms.get(source.id) or 0) > batch_count * MOST_MINUTES_IN_A_LIVE_BATCH * MINUTE_MS:
            blobs = db.scalars(sa.text(_DAYS), {"household_id": source.household_id, "id": source.id})
            if has_long_batches(map(unpack_recording, blobs), batch_count):
                db.execute(sa.text("UPDATE sources SET kind = 'replay' WHERE id = :id"), {"id": source.id})


def _reanalyse_overlaps(db: sa.Connection) -> None:
    """Their results were worked out with the oldest source on top."""
    for household_id in db.scalars(sa.text(_WITH_OVERLAPPING_FILES)).all():
        db.execute(sa.text(_NOTE_CHANGE), {"household_id": household_id, **ALL_TIME._asdict()})
        db.execute(sa.text(_REQUEST), {"household_id": household_id, "now": now_ms()})
