"""Live state, alerts and their destinations."""

import sqlalchemy as sa
from alembic import op

revision = "live_0001"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "live_states",
        _household(),
        sa.Column("format", sa.Integer, nullable=False),
        sa.Column("present", sa.LargeBinary, nullable=False),
        sa.Column("catalogue", sa.LargeBinary, nullable=False),
        sa.Column("ledger", sa.LargeBinary, nullable=False),
        sa.Column("silent_ms", sa.BigInteger, index=True),
    )
    op.create_table(
        "alerts",
        _household(),
        sa.Column("finding_id", sa.Text, primary_key=True),
        sa.Column("raised_ms", sa.BigInteger, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("due_ms", sa.BigInteger, index=True),
        sa.Column("attempts", sa.Integer, nullable=False),
    )
    op.create_table(
        "alert_destinations",
        _household(),
        sa.Column("channel", sa.Text, nullable=False),
        sa.Column("address", sa.Text, nullable=False),
    )


def _household() -> sa.Column[str]:
    return sa.Column("household_id", sa.Text, sa.ForeignKey("households.id", ondelete="CASCADE"), primary_key=True)
