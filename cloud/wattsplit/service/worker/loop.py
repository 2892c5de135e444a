"""The worker process. Jobs go through huey, on the service's own kind of database.

huey loses the job in flight when a worker dies, so the backlog table is the truth: whoever finds the queue empty fills
it with the households that are due and that nobody holds.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from huey import Huey, PostgresHuey, SqliteHuey
from sqlalchemy.exc import OperationalError, SQLAlchemyError

from wattsplit.service.context import Service
from wattsplit.service.live import hooks
from wattsplit.service.live.messages import Outgoing
from wattsplit.service.worker.job import Job
from wattsplit.store import backlog, retention
from wattsplit.store.database import first_line, now_ms
from wattsplit.store.vitals import Pulse

log = logging.getLogger(__name__)

_IDLE_S = 0.2
_RETRY_S = 1.0
_JOBS_AT_ONCE = 4
_RENEW_S = backlog.HOLD_MS / 4000
_STUCK_AFTER_S = 300  # a job that takes longer loses its household, and the worker its heartbeat
_CHORES_S = 60
_RECORD_UPDATE_S = 3600  # for the decisions that were taken on other machines


def open_queue(service: Service) -> Huey:
    database = service.database
    if database.is_sqlite:
        return SqliteHuey("wattsplit", filename=f"{database.url.database}.queue", results=False, fsync=False)
    dsn = database.url.set(drivername="postgresql").render_as_string(hide_password=False)
    # Two workers that create huey's tables at once would collide.
    with database.exclusive():
        return PostgresHuey("wattsplit", dsn=dsn, blocking=False, results=False, connect_timeout=5)


class Worker:
    def __init__(self, service: Service) -> None:
        logging.getLogger("huey").setLevel(logging.WARNING)
        self._service, self._database = service, service.database
        self._queue = open_queue(service)
        self._enqueue = self._queue.task(name="analyse")(self._analyse)
        self.pulse = Pulse(self._database, "worker", service.config.pulse_file)

    def run(self, stop: threading.Event) -> None:
        threading.Thread(target=self._do_chores, args=(stop,), name="chores", daemon=True).start()
        problem = ""
        while not stop.is_set():
            try:
                self.pulse.beat()
                if not self.work_once():
                    stop.wait(_IDLE_S)
                problem = ""
            except Exception as error:  # huey raises its driver's own errors
                if problem != first_line(error):
                    log.warning("the worker waits for the database: %s", problem := first_line(error))
                stop.wait(_RETRY_S)

    def work_once(self) -> bool:
        """Run a job, or fill the queue. False if there was nothing to do."""
        if task := self._queue.dequeue():
            self._queue.execute(task)
            return True
        with self._database.read() as db:
            if not backlog.any_ready(db):
                return False
        with self._database.write() as db:
            household_ids, ticket = backlog.hand_out(db, _JOBS_AT_ONCE)
        for household_id in household_ids:
            self._enqueue(household_id, ticket)
        return bool(household_ids)

    def _analyse(self, household_id: str, ticket: str) -> None:
        try:
            with self._holding(household_id, ticket):
                finished = Job(self._database, household_id, ticket).run()
            if finished:
                self.pulse.counts["analyses"] += 1
                self._send(hooks.after_analysis(self._service, household_id, now_ms()))
        except backlog.TicketLostError:
            pass
        except OperationalError as error:
            log.warning("the analysis of household %s was cut short: %s", household_id, first_line(error))
        except Exception:
            log.exception("the analysis of household %s failed, and will be tried again", household_id)
            self.pulse.counts["analyses_failed"] += 1
            with suppress(backlog.TicketLostError), self._database.write() as db:
                backlog.back_off(db, household_id, ticket)

    def _send(self, messages: list[Outgoing]) -> None:
        for message in messages:
            self._service.publish(*message)

    @contextmanager
    def _holding(self, household_id: str, ticket: str) -> Iterator[None]:
        done, give_up_s = threading.Event(), time.monotonic() + _STUCK_AFTER_S

        def renew() -> None:
            while not done.wait(_RENEW_S) and time.monotonic() < give_up_s:
                with suppress(SQLAlchemyError, backlog.TicketLostError):  # the job will meet the same
                    self.pulse.beat()
                    with self._database.write() as db:
                        backlog.renew(db, household_id, ticket)

        threading.Thread(target=renew, name="renew", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _do_chores(self, stop: threading.Event) -> None:
        record_due_s = 0.0
        while not stop.is_set():
            try:
                retention.tidy(self._database, self._service.config.retention_days)
                self._send(hooks.sweep(self._service, now_ms()))
                if time.monotonic() >= record_due_s:
                    record_due_s = time.monotonic() + _RECORD_UPDATE_S
                    self._service.access_record.update()
            except OperationalError:
                pass  # the main loop reports it
            except Exception:
                log.exception("the worker's chores failed")
            stop.wait(_CHORES_S)
