"""SC-M and SC-EV (Ghaffar et al., Sensors 22(11), 2022), from the deltas on. See docs/methods.md."""
