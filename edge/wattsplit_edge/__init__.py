"""The agent: reads a meter, extracts what the service needs, and delivers it."""
