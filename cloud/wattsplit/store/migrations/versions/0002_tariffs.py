"""Tariffs and dynamic prices."""

import sqlalchemy as sa
from alembic import op

revision = "0002_tariffs"
down_revision = "0001"


def _household() -> sa.Column[str]:
    return sa.Column("household_id", sa.Text(), sa.ForeignKey("households.id", ondelete="CASCADE"), primary_key=True)


def upgrade() -> None:
    op.create_table(
        "tariffs",
        _household(),
        sa.Column("valid_from", sa.Text(), primary_key=True),
        sa.Column("terms", sa.JSON(), nullable=False),
    )
    op.create_table(
        "price_days",
        _household(),
        sa.Column("day", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("prices", sa.LargeBinary(), nullable=False),
    )
