"""Batches: stored as they arrive, and later folded into their source's days."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from sqlalchemy import Connection, bindparam, delete, func, select, update

from wattsplit.core.recording import Recording
from wattsplit.core.span import Span
from wattsplit.store import backlog, recordings
from wattsplit.store.blobs import unpack_recording
from wattsplit.store.database import now_ms, upsert
from wattsplit.store.schema import agents, batches, set_aside, sources
from wattsplit_shared import wire

MAX_SET_ASIDE_PER_HOUSEHOLD = 1000
_FOLD_BATCHES = 2000
_FOLD_BYTES = 1_000_000


@dataclass(frozen=True)
class Arrival:
    agent_id: str
    stream: int
    sequence: int
    household_id: str
    payload: bytes


@dataclass(frozen=True)
class Fold:
    """Some of one stream's batches, joined to the days that they belong to."""

    head: wire.Batch
    source_id: int | None
    taken: list[int]
    sequences: list[list[int]]
    days: list[dict[str, object]]
    changed: Span | None


def add(db: Connection, arrivals: list[Arrival]) -> None:
    db.execute(upsert(db, batches).on_conflict_do_nothing(), [vars(arrival) for arrival in arrivals])
    senders = {arrival.agent_id for arrival in arrivals}
    db.execute(update(agents).where(agents.c.id.in_(senders)).values(batch_ms=now_ms()))


def put_aside(db: Connection, household_id: str, agent_id: str, payload: bytes, reason: str) -> None:
    """Keep what this release cannot read, once, and within bounds."""
    kept = db.scalar(select(func.count()).where(set_aside.c.household_id == household_id)) or 0
    if kept < MAX_SET_ASIDE_PER_HOUSEHOLD:
        key = {"household_id": household_id, "digest": hashlib.sha256(payload).hexdigest()}
        row = {"agent_id": agent_id, "t_ms": now_ms(), "reason": reason, "payload": payload[: wire.MAX_BATCH_BYTES]}
        db.execute(upsert(db, set_aside).on_conflict_do_nothing(), key | row)


def as_ranges(numbers: Iterable[int], known: Iterable[list[int]] = ()) -> list[list[int]]:
    """The fewest inclusive ranges that hold the numbers and the known ranges."""
    ranges: list[list[int]] = []
    for first, last in sorted([*([number, number] for number in numbers), *known]):
        if ranges and first <= ranges[-1][1] + 1:
            ranges[-1][1] = max(ranges[-1][1], last)
        else:
            ranges.append([first, last])
    return ranges


def prepare_folds(db: Connection, household_id: str) -> tuple[list[Fold], bool]:
    """Decode a bounded share of the waiting batches, for `save_fold`. The flag says that more are waiting."""
    own = batches.c.household_id == household_id
    sizes = select(*batches.c["agent_id", "stream", "sequence"], func.length(batches.c.payload)).where(own)
    rows = db.execute(sizes.order_by(*batches.primary_key).limit(_FOLD_BATCHES)).all()
    chosen, total_bytes = [], 0
    for *key, size in rows:
        if total_bytes < _FOLD_BYTES:
            chosen.append(key)
            total_bytes += size
    folds = [
        _prepare_fold(db, household_id, agent_id, stream, [key[2] for key in keys])
        for (agent_id, stream), keys in groupby(chosen, lambda key: key[:2])
    ]
    return folds, len(chosen) < len(rows) or len(rows) == _FOLD_BATCHES


def _prepare_fold(db: Connection, household_id: str, agent_id: str, stream: int, taken: list[int]) -> Fold:
    query = select(batches.c.payload).filter_by(agent_id=agent_id, stream=stream)
    decoded = [
        wire.decode(blob) for blob in db.scalars(query.where(batches.c.sequence.in_(taken)).order_by("sequence"))
    ]
    source = db.execute(select(*sources.c["id", "sequences"]).filter_by(agent_id=agent_id, stream=stream)).first()
    source_id, known = source or (None, [])
    fresh = [batch for batch in decoded if not any(first <= batch.sequence <= last for first, last in known)]

    days = dict(recordings.by_day(Recording.from_batches(fresh)))
    if source_id is not None:
        for day, blob in recordings.source_blobs(db, household_id, source_id, list(days)).items():
            days[day] = Recording.join([unpack_recording(blob), days[day]])
    spans = [span for batch in fresh if (span := batch.span_ms())]
    changed = Span(min(start for start, _ in spans), max(end for _, end in spans)) if spans else None
    return Fold(decoded[0], source_id, taken, as_ranges(taken, known), recordings.pack_days(days.items()), changed)


def save_fold(db: Connection, household_id: str, fold: Fold) -> None:
    """Only for the worker that holds the household."""
    head = fold.head
    source_id = fold.source_id or recordings.add_source(
        db,
        household_id,
        name="agent",
        agent_id=head.agent_id,
        stream=head.stream,
        extractor_version=head.extractor_version,
        threshold_dw=head.threshold_dw,
    )
    db.execute(update(sources).where(sources.c.id == source_id).values(sequences=fold.sequences))
    recordings.put_days(db, household_id, source_id, fold.days)
    taken = batches.c.sequence.between(bindparam("first"), bindparam("last"))
    query = delete(batches).filter_by(agent_id=head.agent_id, stream=head.stream).where(taken)
    db.execute(query, [{"first": first, "last": last} for first, last in as_ranges(fold.taken)])
    if fold.changed:
        backlog.note_change(db, household_id, fold.changed)
