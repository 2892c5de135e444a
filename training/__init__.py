"""Rebuilds the default engine's networks. See docs/engine.md."""
