"""Households and their settings."""

import secrets
import unicodedata
from dataclasses import dataclass, replace
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, delete, func, insert, select, update

from wattsplit.engine.settings import DEFAULT_METHOD, Device, Settings
from wattsplit.errors import InputError
from wattsplit.store import backlog, schema
from wattsplit.store.database import NotFoundError, now_ms
from wattsplit.timezones import check_timezone

MAX_NAME_LENGTH = 100
_table = schema.households


@dataclass(frozen=True)
class Household:
    id: str
    name: str
    timezone: str
    method: str
    parameters: dict[str, float]
    devices: tuple[Device, ...]
    operator_consent: bool
    created_ms: int

    @property
    def settings(self) -> Settings:
        """Without the corrections."""
        return Settings(self.method, self.timezone, self.parameters, self.devices)


def new_id() -> str:
    return secrets.token_hex(8)


def check_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise InputError(f"a name has 1 to {MAX_NAME_LENGTH} characters, and no control characters")
    return name


def create(db: Connection, name: str, timezone: str = "UTC") -> Household:
    household = Household(new_id(), check_name(name), check_timezone(timezone), DEFAULT_METHOD, {}, (), False, now_ms())
    db.execute(insert(_table), msgspec.to_builtins(household))
    db.execute(insert(schema.backlog), {"household_id": household.id})
    return household


def get(db: Connection, household_id: str) -> Household:
    row = db.execute(select(_table).where(_table.c.id == household_id)).first() if household_id.isalnum() else None
    if row is None:
        raise NotFoundError("there is no such household")
    return _from_row(row)


def list_all(db: Connection, *, offset: int = 0, limit: int | None = None) -> list[Household]:
    query = select(_table).order_by(_table.c.name, _table.c.id).offset(offset).limit(limit)
    return [_from_row(row) for row in db.execute(query)]


def count(db: Connection) -> int:
    return db.scalar(select(func.count()).select_from(_table)) or 0


def change(db: Connection, household: Household, **fields: Any) -> Household:
    """Set some fields. Another method starts without the old one's parameters and devices, unless they are given."""
    if fields.get("method", household.method) != household.method:
        fields = {"parameters": {}, "devices": (), **fields}
    if "name" in fields:
        fields["name"] = check_name(fields["name"])
    if "timezone" in fields:
        fields["timezone"] = check_timezone(fields["timezone"])
    changed = replace(household, **fields)
    if changed.settings != household.settings:
        from wattsplit.engine.methods import load_method
        from wattsplit.extraction import check_streamable

        for device in changed.devices:
            check_name(device.name)
        load_method(changed.settings)
        check_streamable(changed.settings)
        backlog.reanalyse(db, household.id)
    if fields:
        db.execute(update(_table).where(_table.c.id == household.id), msgspec.to_builtins(fields))
    return changed


def remove(db: Connection, household_id: str) -> None:
    """Delete all of its data, tokens and agents. What those agents send from now on is refused."""
    backlog.lock(db, household_id)
    db.execute(delete(_table).where(_table.c.id == household_id))


def _from_row(row: Row[Any]) -> Household:
    return msgspec.convert(row, Household, from_attributes=True)
