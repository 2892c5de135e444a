"""The REST API, the served pages, and the report that both they and `analyze --report` render."""
