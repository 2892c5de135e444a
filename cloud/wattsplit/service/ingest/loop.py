"""The ingest process: take messages from the broker, commit them, and only then acknowledge them."""

import logging
import threading
import time

from sqlalchemy.exc import OperationalError, SQLAlchemyError

from wattsplit.service.broker import mosquitto
from wattsplit.service.context import Service
from wattsplit.service.ingest.inbox import Inbox, Message
from wattsplit.service.ingest.intake import Intake
from wattsplit.service.rates import RateLimit
from wattsplit.store.database import first_line
from wattsplit.store.vitals import Pulse
from wattsplit_shared import topics

log = logging.getLogger(__name__)

GATHER_S = 0.05  # between transactions at live pace, so that many homes share the cost of each
_RECONCILE_S = 60
_IDLE_S = 0.25
_RETRY_S = 0.5


class Ingest:
    def __init__(self, service: Service) -> None:
        self._service, self._inbox, self._intake = service, Inbox(), Intake(service)
        self._rate = RateLimit(service.config.messages_per_minute)
        self._next_group_s = 0.0
        self.pulse = Pulse(service.database, "ingest", service.config.pulse_file)
        self.link = service.new_link()
        share = "$share/ingest/" if service.config.broker_url else ""
        self.link.subscribe(share + topics.topic("+", "up/+"), self._receive)

    def run(self, stop: threading.Event) -> None:
        self.link.start()
        if self._service.config.broker_url:
            threading.Thread(target=self._reconcile, args=(stop,), name="reconcile", daemon=True).start()
        group: list[Message] = []
        problem = ""
        while not stop.is_set():
            stop.wait(max(self._next_group_s - time.monotonic(), 0))
            group = group or self._inbox.take(_IDLE_S)
            try:
                self._store(group)
                group = []
                if self.link.ready.is_set():
                    self.pulse.beat(at_once=self.pulse.counts["batches_set_aside"] > 0)
                problem = ""
            except SQLAlchemyError as error:
                if problem != first_line(error):
                    log.warning("ingest waits for the database: %s", problem := first_line(error))
                stop.wait(_RETRY_S)
        self.link.stop()

    def _receive(self, topic: str, payload: bytes) -> None:
        agent_id, kind = topics.split(topic)
        if not (self._rate.allows(agent_id) and self._inbox.put(Message(agent_id, kind, payload))):
            self._intake.complain(agent_id, "it sends faster than is allowed, or than can be stored")
            self.pulse.counts["messages_dropped"] += 1

    def _store(self, group: list[Message]) -> None:
        """If the database is away this raises. Any other failure costs only the message that causes it."""
        if not group:
            return
        start_s = time.monotonic()
        try:
            outcome = self._intake.store(group)
        except Exception as error:
            if isinstance(error, OperationalError):
                raise
            if len(group) == 1:
                self._intake.complain(group[0].agent_id, f"a message could not be stored: {first_line(error)}")
            else:
                self._store(group[: len(group) // 2])
                self._store(group[len(group) // 2 :])
            return
        self._next_group_s = start_s + GATHER_S * (not outcome.has_backlog)
        self.pulse.counts.update(outcome.counts)
        for answer in outcome.answers:
            self.link.send(*answer)

    def _reconcile(self, stop: threading.Event) -> None:
        due_s = 0.0
        while not stop.wait(_RETRY_S):
            if not self.link.ready.is_set():
                due_s = 0.0
            elif time.monotonic() >= due_s:
                due_s = time.monotonic() + _RECONCILE_S
                try:
                    mosquitto.reconcile(self._service)
                except SQLAlchemyError:
                    due_s = 0.0  # the main loop reports it
