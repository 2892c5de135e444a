"""Putting a backup in place. The data goes back in time, but what people have decided since about access does not."""

from typing import Any

from sqlalchemy import Connection, Table, delete, insert, select, update

from wattsplit.store import decisions, households, properties, recordings, schema, transfer
from wattsplit.store.database import lock_tables, replace_rows, upsert
from wattsplit.store.decisions import Decisions
from wattsplit.store.schema import alert_destinations, sources

Rows = list[dict[str, Any]]


def known_decisions(db: Connection, recorded: dict[str, Decisions]) -> dict[str, Decisions]:
    """Those of the database, and those that only the record of access still has."""
    current = decisions.read(db)
    return recorded | {owner: decisions.merged(recorded.get(owner, {}), one) for owner, one in current.items()}


def restore(backup: Connection, db: Connection, recorded: dict[str, Decisions]) -> list[str]:
    """Agents are asked to resend what they still have. Returns the uploads that are lost, as "household: file"."""
    lock_tables(db, (*decisions.TABLES, schema.accesses))  # or a deletion made just now would be missed
    known, endpoints, uploads = known_decisions(db, recorded), properties.get(db, properties.ENDPOINTS), _uploads(db)
    accesses = _without_ids(db, schema.accesses)
    removed_replays = _without_ids(db, sources, sources.c.agent_id.is_not(None), sources.c.removed_ms.is_not(None))
    transfer.copy_all(backup, db)

    for owner, decided in known.items():
        if schema.deletions.name in decided:
            households.remove(db, owner)
    owners = set(db.scalars(select(schema.households.c.id)))
    for owner in known.keys() & {decisions.OPERATORS, *owners}:
        _keep_decisions(db, owner, known[owner])
    _keep_accesses(db, [row for row in accesses if row["household_id"] in owners])
    if removed_replays := [row for row in removed_replays if row["household_id"] in owners]:
        db.execute(upsert(db, sources).on_conflict_do_nothing(), removed_replays)  # or their agents would resend them
    db.execute(delete(schema.enrolment_codes))  # some may have been used since
    if endpoints:
        properties.put(db, properties.ENDPOINTS, endpoints)
    properties.start_epoch(db)
    return [uploads[key] for key in sorted(uploads.keys() - _uploads(db).keys()) if key[0] in owners]


def _keep_decisions(db: Connection, owner: str, decided: Decisions) -> None:
    for table in decisions.CREDENTIALS:
        for row in decided.get(table.name, []):
            _keep_credential(db, table, {"health": {}, **row} if table is schema.agents else row)
    for row in decided.get(schema.households.name, []):
        if withdrawn := {grant: False for grant in decisions.GRANTS if not row.get(grant)}:
            db.execute(update(schema.households).filter_by(id=owner).values(withdrawn))
    db.execute(delete(alert_destinations).filter_by(household_id=owner))
    replace_rows(db, alert_destinations, decided.get(alert_destinations.name, []))


def _keep_credential(db: Connection, table: Table, row: dict[str, Any]) -> None:
    """One that is new stays valid, and one that either side has revoked stays revoked. A confirmation holds too."""
    query = upsert(db, table)
    decided = {name: query.excluded[name] for name in row if name not in ("id", "health")}
    db.execute(
        query.on_conflict_do_update(index_elements=["id"], set_=decided, where=table.c.revoked_ms.is_(None)), row
    )


def _keep_accesses(db: Connection, rows: Rows) -> None:
    names = ("t_ms", "household_id", "operator", "action")
    restored = set(map(tuple, db.execute(select(*schema.accesses.c[names]))))
    if missing := [row for row in rows if tuple(row[name] for name in names) not in restored]:
        db.execute(insert(schema.accesses), missing)


def _without_ids(db: Connection, table: Table, *conditions: Any) -> Rows:
    """Rows to insert again, where the backup may have given their ids to others."""
    query = select(*(column for column in table.c if column.name != "id")).where(*conditions).order_by(table.c.id)
    return [dict(row) for row in db.execute(query).mappings()]


def _uploads(db: Connection) -> dict[tuple[str, int], str]:
    query = select(sources, schema.households.c.name.label("home")).join(schema.households)
    rows = db.execute(query.where(sources.c.kind == recordings.UPLOAD, sources.c.removed_ms.is_(None)))
    return {(row.household_id, row.created_ms): f"{row.home}: {row.name}" for row in rows}
