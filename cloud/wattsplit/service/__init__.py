"""What the running service shares: its settings, its secrets and its processes."""
