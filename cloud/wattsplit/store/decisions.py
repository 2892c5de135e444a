"""What people have decided about access: deletions, credentials, consent and alert destinations.

Decisions are grouped by owner, which is a household's id or `OPERATORS`.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from sqlalchemy import Boolean, Column, Connection, Table, or_, select

from wattsplit.store import schema

Decisions = dict[str, list[dict[str, Any]]]  # one owner's rows, by the name of their table

OPERATORS = ""
CREDENTIALS = tuple(table for table in schema.metadata.sorted_tables if "revoked_ms" in table.c)
# Each of a household's switches lets somebody else in.
GRANTS = tuple(column.name for column in schema.households.c if isinstance(column.type, Boolean))
TABLES = (schema.deletions, schema.households, schema.alert_destinations, *CREDENTIALS)
_REPORTED_BY_AGENTS = ("health", "health_ms", "batch_ms")


def owner_column(table: Table) -> Column[str]:
    return table.c.household_id if "household_id" in table.c else table.c.id


def all_owners(db: Connection) -> list[str]:
    return [OPERATORS, *db.scalars(select(schema.households.c.id).union(select(schema.deletions.c.id)))]


def read(db: Connection, owners: Collection[str] | None = None) -> dict[str, Decisions]:
    """Those of some owners, or of all. An owner that the database does not know is left out."""
    found: dict[str, Decisions] = defaultdict(dict)
    for table in TABLES:
        owner = owner_column(table)
        columns = table.c["id", *GRANTS] if table is schema.households else table.c
        query = select(*(column for column in columns if column.name not in _REPORTED_BY_AGENTS))
        if owners is not None:
            query = query.where(or_(owner.in_(owners), *[owner.is_(None)] * (OPERATORS in owners)))
        for row in db.execute(query).mappings():
            rows = found[row[owner.name] or OPERATORS].setdefault(str(table.name), [])
            rows.append({str(name): value for name, value in row.items()})
    return dict(found)


def merged(earlier: Decisions, later: Decisions) -> Decisions:
    """The later ones hold, except that a deletion or a revocation is for ever."""
    for one in (earlier, later):
        if schema.deletions.name in one:
            return {schema.deletions.name: one[schema.deletions.name]}
    result = dict(later)
    for name in (table.name for table in CREDENTIALS):
        rows = [*earlier.get(name, []), *later.get(name, [])]
        revoked_last = sorted(rows, key=lambda row: row["revoked_ms"] is not None)
        if by_id := {row["id"]: row for row in revoked_last}:
            result[name] = [by_id[key] for key in sorted(by_id)]
    return result


def covers(known: Decisions, saved: Decisions) -> bool:
    """Whether `known` has heard of all that was `saved`, and so can say what has become of it."""
    if schema.deletions.name in known or schema.deletions.name in saved:
        return True
    return all(
        {row["id"] for row in saved.get(table.name, [])} <= {row["id"] for row in known.get(table.name, [])}
        for table in (schema.households, *CREDENTIALS)
    )
