"""Invitations, managed homes, agents that only send, and visits in the access log."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from wattsplit.store.accesses import DOWNLOADED, LOOKED, SINGLE_REQUEST, VISIT_GAP_MS

revision = "0003"
down_revision = "0002"

_FLAGS = {"households": "managed", "agents": "sends_only", "enrolment_codes": "sends_only", "sources": "by_operator"}
_REQUESTS = "SELECT household_id, operator, action, t_ms FROM accesses WHERE action LIKE :pattern ORDER BY t_ms"
_ADD_VISIT = """
    INSERT INTO accesses (household_id, operator, action, t_ms, visit_ms)
    VALUES (:household_id, :operator, :action, :t_ms, :visit_ms)
"""


def upgrade() -> None:
    for table, flag in _FLAGS.items():
        op.add_column(table, sa.Column(flag, sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("accesses", sa.Column("visit_ms", sa.BigInteger()))
    op.create_table(
        "invitations",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("household_id", sa.Text(), sa.ForeignKey("households.id", ondelete="CASCADE"), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False, unique=True),
        sa.Column("issued_by", sa.Text(), nullable=False),
        sa.Column("created_ms", sa.BigInteger(), nullable=False),
        sa.Column("opens_ms", sa.BigInteger(), nullable=False),
        sa.Column("expires_ms", sa.BigInteger(), nullable=False),
        sa.Column("revoked_ms", sa.BigInteger()),
    )
    op.create_index("ix_invitations_household_id", "invitations", ["household_id"])
    _add_visits(op.get_bind())


def _add_visits(db: sa.Connection) -> None:
    """Sum up the rows that each stand for one request, in a row for the beginning of each visit and one for its end."""
    visits: list[dict[str, Any]] = []
    latest: dict[tuple[str, str, str], dict[str, Any]] = {}
    for request in db.execute(sa.text(_REQUESTS), {"pattern": SINGLE_REQUEST}).mappings():
        action = DOWNLOADED if "/export/" in request["action"] else LOOKED
        key = request["household_id"], request["operator"], action
        if key not in latest or request["t_ms"] - latest[key]["t_ms"] >= VISIT_GAP_MS:
            latest[key] = {**request, "action": action, "visit_ms": request["t_ms"]}
            visits.append(latest[key])
        latest[key]["t_ms"] = request["t_ms"]
    if visits:
        beginnings = [visit | {"t_ms": visit["visit_ms"]} for visit in visits if visit["t_ms"] > visit["visit_ms"]]
        db.execute(sa.text(_ADD_VISIT), beginnings + visits)
