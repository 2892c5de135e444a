"""What is on now, and what Home Assistant is told. See docs/home-assistant.md."""
