"""Putting a backup in place. The data goes back in time, but what people have decided since about access does not."""

from typing import Any

from sqlalchemy import Connection, Table, delete, insert, select, text, update

from wattsplit.store import households, properties, schema, transfer
from wattsplit.store.database import replace_rows, upsert
from wattsplit.store.schema import alert_destinations

_CREDENTIALS = (schema.tokens, schema.agents)
_KEPT = (schema.deletions, schema.households, schema.accesses, alert_destinations, *_CREDENTIALS)


def restore(backup: Connection, db: Connection) -> None:
    """Agents are asked to resend what they still have."""
    if db.dialect.name == "postgresql":  # or a deletion made just now would be missed
        db.execute(text(f"LOCK {', '.join(table.name for table in _KEPT)}"))
    endpoints = properties.get(db, properties.ENDPOINTS)
    before = {table: db.execute(select(table)).mappings().all() for table in _KEPT}
    transfer.copy_all(backup, db)

    for row in before[schema.deletions]:
        households.remove(db, row["id"])
    owners = {None, *db.scalars(select(schema.households.c.id))}  # operators' tokens have none

    def surviving(table: Table) -> list[dict[str, Any]]:
        return [dict(row) for row in before[table] if row["household_id"] in owners]

    for table in _CREDENTIALS:
        _keep_credentials(db, table, surviving(table))
    _keep_accesses(db, surviving(schema.accesses))
    for row in before[schema.households]:
        db.execute(delete(alert_destinations).filter_by(household_id=row["id"]))
        if not row["operator_consent"]:
            db.execute(update(schema.households).filter_by(id=row["id"]).values(operator_consent=False))
    replace_rows(db, alert_destinations, surviving(alert_destinations))
    db.execute(delete(schema.enrolment_codes))  # some may have been used since
    if endpoints:
        properties.put(db, properties.ENDPOINTS, endpoints)
    properties.start_epoch(db)


def _keep_credentials(db: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    """One that is new stays valid, and one that either side has revoked stays revoked."""
    query = upsert(db, table)
    query = query.on_conflict_do_update(
        index_elements=["id"], set_={"revoked_ms": query.excluded.revoked_ms}, where=table.c.revoked_ms.is_(None)
    )
    if rows:
        db.execute(query, rows)


def _keep_accesses(db: Connection, rows: list[dict[str, Any]]) -> None:
    names = ("t_ms", "household_id", "operator", "action")
    restored = set(map(tuple, db.execute(select(*schema.accesses.c[names]))))
    if missing := sorted({tuple(row[name] for name in names) for row in rows} - restored):
        db.execute(insert(schema.accesses), [dict(zip(names, row, strict=True)) for row in missing])
