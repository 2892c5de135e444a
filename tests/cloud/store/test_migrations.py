"""Migration 0002, on rows as 0.1.0 wrote them."""

from contextlib import closing

from alembic import command
from sqlalchemy import MetaData, insert

from tests.signals import START_MS, steady
from tests.stack import summary_of
from wattsplit.core.span import HOUR_MS, MINUTE_MS
from wattsplit.extraction import extract
from wattsplit.service.config import Config
from wattsplit.service.context import Service
from wattsplit.service.worker.job import catch_up
from wattsplit.store import households, recordings, uploads
from wattsplit.store.database import Database, migrations

# Name, agent, batches, watts, and the minutes after START_MS that have readings.
SOURCES = [
    ("wrong.csv", None, 0, 100, range(600)),
    ("agent", "replayer", 1, 1000, range(300)),
    ("agent", "meter", 12, 2000, range(60)),
    ("agent", "meter with a long outage", 2, 600, [*range(600, 605), *range(900, 905)]),
]


def test_old_sources_get_their_kinds_and_overlaps_their_new_ranks(database_url, tmp_path):
    config = Config(data_dir=tmp_path, database_url=database_url)
    with closing(Database(config.database)) as database, database.write() as db:
        command.upgrade(migrations(db), "0001")
        old = MetaData()
        old.reflect(db)
        household_id = households.create(db, "Home").id
        for name, agent_id, batch_count, watts, minutes in SOURCES:
            row = {"household_id": household_id, "name": name, "agent_id": agent_id, "stream": agent_id and 1}
            row |= {"extractor_version": 1, "threshold_dw": 200, "created_ms": START_MS + 24 * HOUR_MS}
            row |= {"sequences": [[0, batch_count - 1]] if agent_id else []}
            source_id = db.execute(insert(old.tables["sources"]), row).inserted_primary_key[0]
            readings = steady([watts] * len(minutes), MINUTE_MS)
            readings.t_ms[:] = [START_MS + minute * MINUTE_MS for minute in minutes]
            days = recordings.pack_days(recordings.by_day(extract([readings])))
            recordings.put_days(db, household_id, source_id, days)

    with Service.open(config) as service:
        catch_up(service.database)
        assert round(summary_of(service, household_id).total_kwh, 3) == 2 + 4 + 0.5 + 0.1
        with service.database.write() as db:
            replay, upload = uploads.list_for(db, household_id)
            assert (replay.kind, upload.kind, upload.name, upload.understood) == ("replay", "upload", "wrong.csv", [])
            uploads.remove(db, household_id, replay.id)
        catch_up(service.database)
        assert round(summary_of(service, household_id).total_kwh, 3) == 2 + 0.9 + 0.1
