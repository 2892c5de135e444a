"""MQTT topics. An agent may publish only under its own `up/` and subscribe only under its own `down/`.

Its id, of 16 hexadecimal digits, is also its MQTT user name. docs/wire-format.md describes each message.
"""

ROOT = "wattsplit/v1"

BATCH = "up/batch"
LIVE = "up/live"
HEALTH = "up/health"
ACK = "down/ack"
WATCH = "down/watch"
RELAY = "down/relay"

# Mosquitto allows each user name one connection, so `replay` and `check` add this to the agent's id to run beside it.
GUEST_SUFFIX = "-guest"
MAX_OTHER_AGENTS = 100  # that one health report may ask about


def topic(agent_id: str, kind: str) -> str:
    return ROOT + "/" + agent_id + "/" + kind


def split(name: str) -> "tuple[str, str]":
    """A topic's agent id and kind. Raises ValueError for a topic that is not ours."""
    parts = name.split("/")
    if len(parts) != 5 or not name.startswith(ROOT + "/"):
        raise ValueError(f"{name!r} is not a wattsplit topic")
    return parts[2], parts[3] + "/" + parts[4]
