"""Live state is in the database, so that any ingest, worker or API process can serve any household."""

from sqlalchemy import BigInteger, Column, Integer, LargeBinary, Table

from wattsplit.store.schema import household_column, metadata

FORMAT = 1  # of the three MessagePack columns, which hold the parts of `wattsplit.live.home.Home`

live_states = Table(
    "live_states",
    metadata,
    household_column(primary_key=True),
    Column("format", Integer, nullable=False),
    Column("present", LargeBinary, nullable=False),
    Column("catalogue", LargeBinary, nullable=False),
    Column("ledger", LargeBinary, nullable=False),
    Column("silent_ms", BigInteger, index=True),  # when to raise the alarm if nothing more is heard
)
