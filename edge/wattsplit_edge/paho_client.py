"""An MQTT client as the uplink, the relay and MQTT meters all need it."""

import socket
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion


def new_client(client_id: str, username: str, password: str, *, reconnect: bool) -> Client:
    client = Client(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=reconnect)
    if username:
        client.username_pw_set(username, password)
    client.on_socket_open = _send_at_once
    return client


def _send_at_once(_: Client, __: Any, sock: Any) -> None:
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
