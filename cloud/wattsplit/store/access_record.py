"""A copy of the decisions about access in a file of its own, so that a restore knows them when the database is lost."""

import logging
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec
from sqlalchemy import Connection, event, select
from sqlalchemy.exc import SQLAlchemyError

from wattsplit.core.errors import InputError
from wattsplit.store import decisions, schema
from wattsplit.store.database import CHANGED_OWNERS, Database, first_line
from wattsplit.store.decisions import Decisions

log = logging.getLogger(__name__)

FILE_NAME = "access.db"
_OWNERS_AT_ONCE = 500
_WAIT_S = 30
_DECISIVE_COLUMNS = ("revoked_ms", "sends_only", *decisions.GRANTS, *schema.alert_destinations.c.keys()[1:])


class AccessRecord:
    def __init__(self, data_dir: Path, database: Database) -> None:
        self.path, self._database = data_dir / FILE_NAME, database

    def follow(self) -> None:
        """Copy each decision once it is committed. The statements are watched, so that no caller can forget to."""
        event.listen(self._database.engine, "before_cursor_execute", _note_changed_owners)
        self._database.after_commit = self.update
        if not self.path.exists():
            self.update()

    def update(self, owners: Collection[str] | None = None) -> None:
        """Copy some owners' decisions, or all. A failure is only logged, since the decisions stand all the same."""
        try:
            if owners is None:
                with self._database.read() as db:
                    owners = decisions.all_owners(db)
            ordered = sorted(owners)
            for first in range(0, len(ordered), _OWNERS_AT_ONCE):
                # The file is locked before the database is read, so an older state cannot overwrite a newer one.
                with self._locked() as file, self._database.read() as db:
                    for owner, later in decisions.read(db, ordered[first : first + _OWNERS_AT_ONCE]).items():
                        _merge_into(file, owner, later)
        except (InputError, SQLAlchemyError) as error:
            log.error("the record of access is behind the database: %s", first_line(error))

    def load(self) -> dict[str, Decisions]:
        with self._locked() as file:
            return {owner: msgspec.json.decode(rows) for owner, rows in file.execute("SELECT * FROM decisions")}

    def forget_addresses(self, owners: Collection[str]) -> None:
        """For households that are gone without having been deleted, and so can no longer ask for it."""
        query = "UPDATE decisions SET content = json_remove(content, ?) WHERE owner = ?"
        with self._locked() as file:
            file.executemany(query, [(f"$.{schema.alert_destinations.name}", owner) for owner in owners])

    @contextmanager
    def _locked(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.touch(mode=0o600)
            with closing(sqlite3.connect(self.path, timeout=_WAIT_S)) as file, file:
                file.execute("PRAGMA secure_delete=ON")
                file.execute("BEGIN IMMEDIATE")
                file.execute("CREATE TABLE IF NOT EXISTS decisions (owner TEXT PRIMARY KEY, content TEXT NOT NULL)")
                yield file
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"cannot use {self.path}: {error}") from None


def _merge_into(file: sqlite3.Connection, owner: str, later: Decisions) -> None:
    row = file.execute("SELECT content FROM decisions WHERE owner = ?", (owner,)).fetchone()
    earlier = msgspec.json.decode(row[0]) if row else {}
    if (result := decisions.merged(earlier, later)) != earlier:
        file.execute("REPLACE INTO decisions VALUES (?, ?)", (owner, msgspec.json.encode(result).decode()))


def _note_changed_owners(db: Connection, _cursor: object, sql: str, _values: object, context: Any, _many: bool) -> None:
    if not (context.isinsert or context.isupdate or context.isdelete):
        return
    statement = context.invoked_statement
    if statement.table not in decisions.TABLES:
        return
    if context.isupdate and not any(name in sql for name in _DECISIVE_COLUMNS):
        return  # such as an agent's health, which comes with every few batches
    owner = decisions.owner_column(statement.table)
    if context.isinsert:
        owners = [row.get(owner.name) for row in context.compiled_parameters]
    else:
        query = select(owner) if statement.whereclause is None else select(owner).where(statement.whereclause)
        owners = list(db.scalars(query))
    db.info[CHANGED_OWNERS].update(key or decisions.OPERATORS for key in owners)
