"""SC-M and SC-EV (Ghaffar et al.), from the deltas on. See docs/methods.md."""
