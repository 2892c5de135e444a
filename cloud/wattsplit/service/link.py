"""A connection from one of the service's processes to the broker. It reconnects by itself."""

import logging
import secrets
import socket
import ssl
import threading
from collections.abc import Callable
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from wattsplit.service.endpoints import BrokerAddress
from wattsplit_shared import topics

log = logging.getLogger(__name__)

SERVICE_USER = "wattsplit"
_KEEP_ALIVE_S = 20


class Link:
    """Everything goes at QoS 0: agents resend what the service has not acknowledged, so no more is needed."""

    def __init__(self, address: BrokerAddress, user: str, password: str, authority_pem: str | None) -> None:
        self.ready = threading.Event()  # connected, and subscribed
        self._address, self._filter, self._problem = address, "", ""
        self._client = client = Client(CallbackAPIVersion.VERSION2, f"{user}-{secrets.token_hex(8)}")
        client.username_pw_set(user, password)
        client.reconnect_delay_set(1, 4)
        if address.tls:
            context = ssl.create_default_context(cadata=authority_pem)
            context.check_hostname = authority_pem is None  # our authority signs only our own servers
            client.tls_set_context(context)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_disconnect = lambda *_: self.ready.clear()
        client.on_connect_fail = lambda *_: self._complain("cannot be reached")
        client.on_socket_open = _send_without_delay

    def subscribe(self, topic_filter: str, on_message: Callable[[str, bytes], object]) -> None:
        """Call it before `start`. `on_message` runs in the network's thread."""

        def deliver(_client: Client, _user_data: object, message: MQTTMessage) -> None:
            on_message(message.topic, bytes(message.payload))

        self._filter, self._client.on_message = topic_filter, deliver

    def start(self) -> "Link":
        self._client.connect_async(self._address.host or "localhost", self._address.port, _KEEP_ALIVE_S)
        self._client.loop_start()
        return self

    def publish(self, topic: str, payload: bytes) -> None:
        self._client.publish(topic, payload)

    def send(self, agent_id: str, kind: str, payload: bytes) -> None:
        self.publish(topics.topic(agent_id, kind), payload)

    def stop(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _on_connect(self, client: Client, _user_data: object, _flags: object, reason: ReasonCode, _: object) -> None:
        if reason.is_failure:
            self._complain(f"refused the service: {reason}")
        elif self._filter:
            client.subscribe(self._filter)
        else:
            self._on_subscribe(client, None, 0, [], None)

    def _on_subscribe(self, _client: Client, _data: object, _id: int, reasons: list[ReasonCode], _: object) -> None:
        if any(reason.is_failure for reason in reasons):
            self._complain(f"refused the subscription to {self._filter}")
        else:
            self._problem = ""
            self.ready.set()

    def _complain(self, problem: str) -> None:
        if problem != self._problem:
            log.warning("the broker at %s:%d %s", self._address.host, self._address.port, problem)
        self._problem = problem


def _send_without_delay(_client: Client, _user_data: object, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
