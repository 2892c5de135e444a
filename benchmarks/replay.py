"""A log through agent, broker and service: how soon results are ready, what they take on disk, and reading them."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from sqlalchemy import text

from benchmarks.stack import Postgres, Serve, run_wattsplit
from wattsplit.core.span import DAY_MS, Span
from wattsplit.service.config import Config
from wattsplit.service.context import Service
from wattsplit.simulate import simulate_home
from wattsplit.store import households, recordings, transfer
from wattsplit.store.database import Database
from wattsplit.store.history import StoredHistory


def replay_command(log: Path, household: dict[str, str]) -> list[str]:
    return [sys.executable, "-m", "wattsplit_edge", "replay", str(log), "--config", household["agent_config"]]


def size_in_postgres(service: Service) -> int:
    size = text("SELECT pg_database_size(current_database())")
    with Postgres(durable=False) as postgres, closing(Database.open(postgres.url())) as database:
        with database.read() as db:
            empty_bytes = db.scalar(size)
        with service.database.read() as source, database.write() as target:
            transfer.copy_all(source, target)
        with database.read() as db:
            return db.scalar(size) - empty_bytes


def describe_store(data_dir: Path, household_id: str) -> None:
    with Service.open(Config(data_dir=data_dir)) as service, service.database.read() as db:
        days, times_s = recordings.days_with_data(db, household_id)[0], []
        for _ in range(9):
            start_s = time.process_time()
            history = StoredHistory(db, households.get(db, household_id))
            whole = Span(days[0] * DAY_MS, (days[-1] + 1) * DAY_MS)
            history.energy(whole), history.runs(whole)
            times_s.append(time.process_time() - start_s)
        sizes = {"SQLite": service.config.sqlite_path.stat().st_size, "PostgreSQL": size_in_postgres(service)}
    for name, size in sizes.items():
        print(f"{len(days)} days take {size / 1e6:.1f} MB in {name}: {size / 1e6 * 365 / len(days):.1f} MB a year")
    print(f"Reading all energy and runs takes {statistics.median(times_s) * 1000:.0f} ms of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", nargs="?", type=Path, help="`timestamp,power`; default: a simulated home")
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--period", type=float, default=8, help="seconds")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        log = options.log or Path(folder, "log.csv")
        if not options.log:
            home = simulate_home(5, options.days, options.period, start_ms=20_000 * DAY_MS)
            pl.DataFrame({"timestamp": home.t_ms / 1000, "power": home.mains_w}).write_csv(log, float_precision=1)
        with Serve(Path(folder)) as serve:
            household, start_s = serve.add_household(), time.monotonic()
            subprocess.run(replay_command(log, household), check=True)
            sent_s = time.monotonic()
            served = serve.settled_summary(household, 600)
            print(f"Replayed in {sent_s - start_s:.1f} s; `pending` cleared {time.monotonic() - sent_s:.1f} s later")
        analysed = json.loads(run_wattsplit("analyze", log, "--json", check=True).stdout)
        different = [key for key in analysed if analysed[key] != served[key]]
        print(f"The summary differs from `analyze --json` in: {', '.join(different) or 'nothing'}")
        describe_store(serve.data_dir, household["id"])


if __name__ == "__main__":
    main()
