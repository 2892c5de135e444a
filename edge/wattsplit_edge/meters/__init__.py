"""One module for each kind of meter. `catalogue` says what a module must have."""
