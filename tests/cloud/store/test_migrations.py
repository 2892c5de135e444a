"""The migrations, on rows as 0.1.0 wrote them."""

from contextlib import closing, contextmanager

from alembic import command
from sqlalchemy import MetaData, insert

from tests.signals import START_MS, steady
from tests.stack import summary_of
from wattsplit.core.span import HOUR_MS, MINUTE_MS
from wattsplit.extraction import extract
from wattsplit.service.config import Config
from wattsplit.service.context import Service
from wattsplit.service.worker.job import catch_up
from wattsplit.store import accesses, recordings, uploads
from wattsplit.store.database import Database, migrations

# Name, agent, batches, watts, and the minutes after START_MS that have readings.
SOURCES = [
    ("wrong.csv", None, 0, 100, range(600)),
    ("agent", "replayer", 1, 1000, range(300)),
    ("agent", "meter", 12, 2000, range(60)),
    ("agent", "meter with a long outage", 2, 600, [*range(600, 605), *range(900, 905)]),
]
HOME = "0123456789abcdef"


@contextmanager
def first_schema(config):
    """A transaction on a database with one household, and its tables."""
    with closing(Database(config.database)) as database, database.write() as db:
        command.upgrade(migrations(db), "0001")
        old = MetaData()
        old.reflect(db)
        row = {"id": HOME, "name": "Home", "timezone": "UTC", "method": "auto", "parameters": {}, "devices": []}
        db.execute(insert(old.tables["households"]), row | {"operator_consent": False, "created_ms": START_MS})
        zeros = dict.fromkeys(("requests", "nudges", "received_ms", "held_until_ms", "failures"), 0)
        db.execute(insert(old.tables["backlog"]), {"household_id": HOME, **zeros})
        yield db, old.tables


def test_old_sources_get_their_kinds_and_overlaps_their_new_ranks(database_url, tmp_path):
    config = Config(data_dir=tmp_path, database_url=database_url)
    with first_schema(config) as (db, tables):
        for name, agent_id, batch_count, watts, minutes in SOURCES:
            row = {"household_id": HOME, "name": name, "agent_id": agent_id, "stream": agent_id and 1}
            row |= {"extractor_version": 1, "threshold_dw": 200, "created_ms": START_MS + 24 * HOUR_MS}
            row |= {"sequences": [[0, batch_count - 1]] if agent_id else []}
            source_id = db.execute(insert(tables["sources"]), row).inserted_primary_key[0]
            readings = steady([watts] * len(minutes), MINUTE_MS)
            readings.t_ms[:] = [START_MS + minute * MINUTE_MS for minute in minutes]
            days = recordings.pack_days(recordings.by_day(extract([readings])))
            recordings.put_days(db, HOME, source_id, days)

    with Service.open(config) as service:
        catch_up(service.database)
        assert round(summary_of(service, HOME).total_kwh, 3) == 2 + 4 + 0.5 + 0.1
        with service.database.write() as db:
            replay, upload = uploads.list_for(db, HOME)
            assert (replay.kind, upload.kind, upload.name, upload.understood) == ("replay", "upload", "wrong.csv", [])
            uploads.remove(db, HOME, replay.id)
        catch_up(service.database)
        assert round(summary_of(service, HOME).total_kwh, 3) == 2 + 0.9 + 0.1


def test_an_operators_single_requests_become_visits(database_url, tmp_path):
    config = Config(data_dir=tmp_path, database_url=database_url)
    actions = {0: "viewed /households/1/now", 1: "issued an enrolment code", 20: "viewed /api/v1/x", 60: "viewed /y"}
    with first_schema(config) as (db, tables):
        for minute, action in actions.items():
            row = {"household_id": HOME, "operator": "Sam", "action": action, "t_ms": minute * MINUTE_MS}
            db.execute(insert(tables["accesses"]), row)
    with Service.open(config) as service, service.database.read() as db:
        assert [(one.t_ms, one.until_ms, one.sentence) for one in accesses.list_for(db, HOME)] == [
            (HOUR_MS, HOUR_MS, "Sam looked at the report."),
            (MINUTE_MS, None, "Sam issued an enrolment code."),
            (0, 20 * MINUTE_MS, "Sam looked at the report."),
        ]
