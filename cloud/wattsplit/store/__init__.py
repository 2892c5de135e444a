"""The database. Functions take a connection, and the caller owns the transaction."""
