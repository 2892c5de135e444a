"""Tokens. Only their digests are stored: each is 256 random bits, so a plain hash is enough."""

import hashlib
import secrets
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Literal

from sqlalchemy import Connection, func, insert, select, update

from wattsplit.core.errors import InputError
from wattsplit.core.names import check_name
from wattsplit.store.database import NotFoundError, now_ms
from wattsplit.store.households import new_id
from wattsplit.store.schema import tokens

Scope = Literal["household", "read", "operator"]
MAX_PER_HOUSEHOLD = 100


@dataclass(frozen=True)
class Token:
    id: str
    household_id: str | None  # None for an operator's
    scope: Scope
    label: str
    issued_by: str
    created_ms: int
    revoked_ms: int | None


_SELECT = select(*(tokens.c[field.name] for field in fields(Token)))
_VALID = tokens.c.revoked_ms.is_(None)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def issue(
    db: Connection,
    household_id: str | None,
    scope: Scope = "household",
    *,
    label: str = "",
    issued_by: str,
    token_id: str | None = None,
) -> tuple[Token, str]:
    """A new token and its secret, which cannot be had again."""
    valid = db.scalar(select(func.count()).where(tokens.c.household_id == household_id, _VALID)) or 0
    if valid >= MAX_PER_HOUSEHOLD:
        raise InputError(f"there are already {MAX_PER_HOUSEHOLD} tokens: revoke one first")
    secret = "ws_" + secrets.token_urlsafe(32)
    token = Token(token_id or new_id(), household_id, scope, check_name(label or scope), issued_by, now_ms(), None)
    db.execute(insert(tokens), {**vars(token), "digest": digest(secret)})
    return token, secret


def find(db: Connection, secret: str) -> Token | None:
    row = db.execute(_SELECT.where(tokens.c.digest == digest(secret), _VALID)).first()
    return Token(*row) if row else None


def is_valid(db: Connection, token_id: str) -> bool:
    return db.scalar(select(tokens.c.id).where(tokens.c.id == token_id, _VALID)) is not None


def list_for(db: Connection, household_id: str | None) -> list[Token]:
    """Every token ever issued, the newest first. `None` lists the operators'."""
    query = _SELECT.where(tokens.c.household_id == household_id).order_by(tokens.c.created_ms.desc(), tokens.c.id)
    return [Token(*row) for row in db.execute(query)]


def revoke(db: Connection, household_id: str | None, token_id: str) -> None:
    query = update(tokens).where(tokens.c.household_id == household_id, tokens.c.id == token_id, _VALID)
    if not token_id.isalnum() or not db.execute(query.values(revoked_ms=now_ms())).rowcount:
        raise NotFoundError("there is no such token")


def revoke_all(db: Connection, household_id: str, at_ms: int) -> None:
    db.execute(update(tokens).where(tokens.c.household_id == household_id, _VALID).values(revoked_ms=at_ms))


def holders(db: Connection, household_ids: Collection[str]) -> set[str]:
    """Those of these households that have ever had a token."""
    return set(db.scalars(select(tokens.c.household_id).where(tokens.c.household_id.in_(household_ids))))


def seen_by_operator(db: Connection, household_id: str) -> Token | None:
    """A valid token of the household that an operator was given to pass on, as happened in 0.1.0."""
    operators = select(tokens.c.label).where(tokens.c.household_id.is_(None)).correlate(None)
    query = _SELECT.where(tokens.c.household_id == household_id, _VALID, tokens.c.issued_by.in_(operators))
    row = db.execute(query).first()
    return Token(*row) if row else None
