"""The judge of readings: it finds a meter's faults in what the wire carries, and mends a copy for the engine."""
