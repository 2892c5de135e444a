"""A backup is one SQLite file, whichever database it came from. It also holds the keys, so agents stay enrolled."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Column, LargeBinary, MetaData, Table, Text, insert

from wattsplit.core.errors import InputError
from wattsplit.service import keys
from wattsplit.service.admin import restoring
from wattsplit.service.context import Service
from wattsplit.store import households, properties, transfer
from wattsplit.store.database import Database

_KEY_FILES = (keys.KEY_FILE, keys.AUTHORITY_FILE)
_keys = Table("backup_keys", MetaData(), Column("name", Text, primary_key=True), Column("content", LargeBinary))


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
    return count


def restore(service: Service, path: Path) -> int:
    """Replace everything, in one transaction, also while the service runs. Returns the number of households."""
    saved_keys = _read_keys(path, thorough=True)
    with TemporaryDirectory(dir=service.config.data_dir) as folder:
        # A copy, because opening upgrades the backup of an earlier release.
        draft = shutil.copy(path, Path(folder, "backup"))
        Path(draft).chmod(0o600)
        with (
            closing(Database.open(f"sqlite:///{draft}")) as copy,
            copy.read() as source,
            service.database.write() as db,
        ):
            restoring.restore(source, db)
            count = households.count(db)
    service.database.purge_log()
    for name in saved_keys.keys() & _KEY_FILES:
        keys.write_private(service.config.data_dir / name, saved_keys[name])
    return count


def move(service: Service, url: str) -> int:
    """Copy everything into an empty database. Returns the number of households."""
    with closing(Database.open(url)) as new, service.database.read() as source, new.write() as target:
        if households.count(target):
            raise InputError(f"{new.url} already has households, so it was left as it is")
        transfer.copy_all(source, target)
        properties.start_epoch(target)  # agents resend what reached only the old database
        return households.count(target)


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
