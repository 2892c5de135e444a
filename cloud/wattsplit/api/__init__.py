"""The REST API. Each module that has a `router` is served."""
