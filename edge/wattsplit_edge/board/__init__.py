"""What only MicroPython runs: the agent on an ESP32 or a Pico W."""
