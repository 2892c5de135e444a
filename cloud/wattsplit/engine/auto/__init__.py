"""The default method: pair switches into bursts, name them, and cluster them on a graph. See docs/engine.md."""
