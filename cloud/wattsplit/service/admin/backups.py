"""A backup is one SQLite file, whichever database it came from. It also holds the keys, so agents stay enrolled."""

import os
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Column, Connection, LargeBinary, MetaData, Table, Text, insert

from wattsplit.core import words
from wattsplit.core.errors import InputError
from wattsplit.service import keys
from wattsplit.service.admin import restoring
from wattsplit.service.context import Service
from wattsplit.store import decisions, households, properties, schema, transfer
from wattsplit.store.database import Database, lock_tables, mark_as_moved

_KEY_FILES = (keys.KEY_FILE, keys.AUTHORITY_FILE)
_keys = Table("backup_keys", MetaData(), Column("name", Text, primary_key=True), Column("content", LargeBinary))


@dataclass(frozen=True)
class Restored:
    households: int
    lost_uploads: list[str]  # those made since the backup, which no agent can resend


def back_up(service: Service, path: Path) -> int:
    """A consistent copy, also while the service runs. Returns the number of households."""
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists():
        try:
            _read_keys(path, thorough=False)
        except InputError:
            raise InputError(f"{path} exists and is not a backup, so it was left as it is") from None
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, "backup")
        draft.touch(mode=0o600)
        with closing(Database.open(f"sqlite:///{draft}")) as copy:
            with service.database.read() as source, copy.write() as target:
                transfer.copy_all(source, target)
                _keys.create(target)
                for key_path in (service.config.data_dir / name for name in _KEY_FILES):
                    if key_path.exists():
                        target.execute(insert(_keys), {"name": key_path.name, "content": key_path.read_bytes()})
                count = households.count(target)
            with copy.engine.connect() as db:
                db.exec_driver_sql("PRAGMA journal_mode=DELETE")  # so that it is a single file
        os.replace(draft, path)
    service.access_record.update()
    return count


def restore(service: Service, path: Path, confirm: Callable[[str], None]) -> Restored:
    """Replace everything, in one transaction, also while the service runs.

    If deletions or revocations might be undone, `confirm` is told so first, and may raise to stop the restore.
    """
    saved_keys, record = _read_keys(path, thorough=True), service.access_record
    with TemporaryDirectory(dir=service.config.data_dir) as folder:
        # A copy, because opening upgrades the backup of an earlier release.
        draft = shutil.copy(path, Path(folder, "backup"))
        Path(draft).chmod(0o600)
        with closing(Database.open(f"sqlite:///{draft}")) as copy, copy.read() as source:
            if risk := _risk_to_access(service, source):
                confirm(risk)
            recorded = record.load()
            with service.database.write() as db:
                lost_uploads = restoring.restore(source, db, recorded)
                restored, owners = Restored(households.count(db), lost_uploads), decisions.all_owners(db)
    service.database.purge_log()
    for name in saved_keys.keys() & _KEY_FILES:
        keys.write_private(service.config.data_dir / name, saved_keys[name])
    record.update()
    record.forget_addresses(recorded.keys() - owners)
    return restored


def move(service: Service, url: str) -> int:
    """Copy everything into an empty database, and close the old one for good. Returns the number of households."""
    with closing(Database.open(url)) as new:
        with service.database.read() as source, new.read() as target:
            if households.count(target):
                raise InputError(f"{new.url} already has households, so it was left as it is")
            if properties.epoch(target) == properties.epoch(source):
                raise InputError(f"{new.url} is the database that the service has now")
        # Writers wait from before the copy until the old database is closed, and that is only once the copy is safe.
        with service.database.write() as source, new.write() as target:
            tables = schema.metadata.sorted_tables
            lock_tables(source, tables)
            transfer.copy_all(source, target)
            mark_as_moved(source, tables, new.url)
            return households.count(target)


def _risk_to_access(service: Service, backup: Connection) -> str | None:
    recorded = service.access_record.load()
    with service.database.read() as db:
        known = restoring.known_decisions(db, recorded)
    saved = decisions.read(backup)
    unknown = {owner for owner in saved if not decisions.covers(known.get(owner, {}), saved[owner])}
    if not unknown:
        return None
    homes = len(unknown - {decisions.OPERATORS})
    whose = [words.count(homes, "household")] * bool(homes) + ["the operators"] * (decisions.OPERATORS in unknown)
    return (
        f"Nothing here knows what {' and '.join(whose)} decided after this backup was made. Households that were "
        "deleted since will come back, and so will revoked tokens and agents and withdrawn consent. To prevent that, "
        f"first copy {service.access_record.path.name} from the old data folder into {service.config.data_dir}."
    )


def _read_keys(path: Path, *, thorough: bool) -> dict[str, bytes]:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as backup:
            if thorough and backup.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise sqlite3.DatabaseError
            return dict(backup.execute(f"SELECT name, content FROM {_keys.name}"))
    except sqlite3.DatabaseError:
        raise InputError(f"{path} is not a wattsplit backup, or is damaged") from None
