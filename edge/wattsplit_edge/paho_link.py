"""The uplink's MQTT connection on CPython."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from paho.mqtt.client import Client

from wattsplit_edge import tls
from wattsplit_edge.config import Config
from wattsplit_edge.paho_client import new_client
from wattsplit_edge.uplink import KEEPALIVE_S, LOST, REFUSED, REFUSED_MESSAGE, SUBSCRIBED, WILL
from wattsplit_shared import topics

_BAD_CREDENTIALS = (134, 135)  # MQTT's reason codes for a bad password, and for not authorised


class PahoLink:
    """Each attempt has a client and a thread of its own, so a slow network never holds up the meters."""

    def __init__(self, config: Config, wake: Callable[[], object], client_suffix: str = "") -> None:
        """A client with a suffix is a guest beside the agent proper: it leaves no last will."""
        self._config, self._wake, self._suffix = config, wake, client_suffix
        self._tls = tls.context(config.ca_pem, config.server_name) if config.tls else None
        self._client: Client | None = None
        self._events: deque[tuple[Client, str, Any]] = deque()
        self._address = f"{config.host}:{config.port}"

    def open(self) -> None:
        config = self._config
        user = config.agent_id + (topics.GUEST_SUFFIX if self._suffix else "")
        client = self._client = new_client(config.agent_id + self._suffix, user, config.password, reconnect=False)
        if self._tls:
            client.tls_set_context(self._tls)
        if not self._suffix:
            client.will_set(topics.topic(config.agent_id, topics.HEALTH), WILL)
        prefix_length = len(topics.topic(config.agent_id, ""))
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_message = lambda client, _, message: self._post(
            client, message.topic[prefix_length:], message.payload
        )
        client.on_disconnect = lambda client, *_: self._post(client, LOST, f"lost the broker at {self._address}")
        threading.Thread(target=self._connect, args=(client,), daemon=True).start()

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.disconnect()
            stopping = threading.Thread(target=client.loop_stop, daemon=True)
            stopping.start()
            stopping.join(1.0)  # time to say goodbye, unless the network is gone

    def publish(self, kind: str, payload: bytes) -> None:
        if self._client:
            self._client.publish(topics.topic(self._config.agent_id, kind), payload)

    def events(self) -> list[tuple[str, Any]]:
        events = []
        while self._events:
            client, kind, payload = self._events.popleft()
            if client is self._client:
                events.append((kind, payload))
                if kind in (LOST, REFUSED):
                    break
        return events

    def _post(self, client: Client, kind: str, payload: Any) -> None:
        self._events.append((client, kind, payload))
        self._wake()

    def _connect(self, client: Client) -> None:
        try:
            client.connect(self._config.host, self._config.port, KEEPALIVE_S)
        except (OSError, ValueError) as error:
            untrusted = getattr(error, "verify_message", None)
            if untrusted:
                self._post(client, REFUSED, f"the broker at {self._address} has the wrong certificate: {untrusted}")
            else:
                self._post(client, LOST, f"cannot reach the broker at {self._address}: {error}")
            return
        client.loop_start()
        if client is not self._client:
            client.disconnect()

    def _on_connect(self, client: Client, _: Any, __: Any, reason: Any, ___: Any) -> None:
        if not reason.is_failure:
            client.subscribe(topics.topic(self._config.agent_id, "down/+"))
        elif reason.value in _BAD_CREDENTIALS:
            self._post(client, REFUSED, REFUSED_MESSAGE)
        else:
            self._post(client, LOST, f"the broker at {self._address} turned the agent away: {reason}")

    def _on_subscribe(self, client: Client, _: Any, __: Any, reasons: Any, ___: Any) -> None:
        if reasons[0].is_failure:
            self._post(client, REFUSED, "the broker does not let the agent read its own topics")
        else:
            self._post(client, SUBSCRIBED, None)
