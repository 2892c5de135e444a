"""Alerts that have been raised, and where households want them."""

from sqlalchemy import BigInteger, Column, Integer, Table, Text

from wattsplit.store.schema import household_column, metadata

# The latest alert for each finding. `due_ms` is null once there is nothing left to send.
alerts = Table(
    "alerts",
    metadata,
    household_column(primary_key=True),
    Column("finding_id", Text, primary_key=True),
    Column("raised_ms", BigInteger, nullable=False),
    Column("title", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("due_ms", BigInteger, index=True),
    Column("attempts", Integer, nullable=False),
)

alert_destinations = Table(
    "alert_destinations",
    metadata,
    household_column(primary_key=True),
    Column("channel", Text, nullable=False),
    Column("address", Text, nullable=False),
)
