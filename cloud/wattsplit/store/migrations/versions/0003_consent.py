"""Invitations, managed homes, agents that only send, and visits in the access log."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_FLAGS = {"households": "managed", "agents": "sends_only", "enrolment_codes": "sends_only", "sources": "by_operator"}


def upgrade() -> None:
    for table, flag in _FLAGS.items():
        op.add_column(table, sa.Column(flag, sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("accesses", sa.Column("until_ms", sa.BigInteger()))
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
