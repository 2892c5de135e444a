"""What the agent and the service have in common. MicroPython runs every module here unchanged."""

VERSION = "0.1.0"
