"""An MQTT client that does what it is told, right or wrong."""

import json
import queue
import ssl
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from wattsplit_shared import topics

WAIT_S = 60


def agent_config(household):
    return json.loads(Path(household["agent_config"]).read_text())


class Peer:
    def __init__(self, config, *, will_topic=None, **changes):
        config = {"client_id": config["agent_id"], "user_suffix": "", **config, **changes}
        self.id = config["agent_id"]
        self.messages, self._answers, self._endings = queue.Queue(), queue.Queue(), queue.Queue()
        self.client = client = Client(CallbackAPIVersion.VERSION2, config["client_id"], reconnect_on_failure=False)
        if self.id:
            client.username_pw_set(self.id + config["user_suffix"], config["password"])
        if config["tls"]:
            client.tls_set_context(ssl.create_default_context(cadata=config["ca_pem"]))
        if will_topic:
            client.will_set(will_topic, b'{"online": false}')
        client.on_connect = lambda _, __, ___, reason, ____: self._answers.put(not reason.is_failure)
        client.on_subscribe = lambda _, __, ___, reasons, ____: self._answers.put(not reasons[0].is_failure)
        client.on_message = lambda _, __, message: self.messages.put((message.topic, message.payload))
        client.on_disconnect = lambda *_: (self._answers.put(False), self._endings.put(True))
        client.connect(config["host"], config["port"])
        client.loop_start()
        self.admitted = self._answers.get(timeout=WAIT_S)

    def subscribe(self, topic_filter):
        self.client.subscribe(topic_filter)
        return self._answers.get(timeout=WAIT_S)

    def send(self, kind, payload, *, as_agent=None):
        self.client.publish(topics.topic(as_agent or self.id, kind), payload, qos=1).wait_for_publish(WAIT_S)

    def round_trip(self):
        """Report health. What came before the answer is returned."""
        self.subscribe(topics.topic(self.id, "down/#"))
        self.send(topics.HEALTH, b'{"online": true}')
        earlier = []
        while b'"ranges":[]' not in (message := self.messages.get(timeout=WAIT_S))[1]:
            earlier.append(message)
        return earlier

    def is_expelled(self):
        return self._endings.get(timeout=WAIT_S)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()
