"""`kill -9` of ingest, worker, Mosquitto and PostgreSQL under load: nothing acknowledged is lost or counted twice."""

import argparse
import random
import threading
import time
from collections import Counter

import numpy as np
from sqlalchemy import select

from benchmarks.fleet import scratch_fleet
from benchmarks.load import STREAM, Load, SimulatedAgent, as_batches, simulated_recording
from benchmarks.stack import Process, wait_for
from wattsplit.core.recording import Recording
from wattsplit.results.summary import summarise
from wattsplit.store import backlog, households, recordings, schema, vitals
from wattsplit.store.database import Database
from wattsplit.store.history import StoredHistory
from wattsplit_shared import wire
from wattsplit_shared.tables import MINUTES


def is_same(stored: Recording, sent: Recording) -> bool:
    return stored.tracks.keys() == sent.tracks.keys() and all(
        np.array_equal(track[table], stored.tracks[label][table])
        for label, track in sent.tracks.items()
        for table in {*track.tables, *stored.tracks[label].tables}
    )


def kwh_of(recording: Recording) -> float:
    return float(recording.tracks["grid"][MINUTES]["import_j"].sum()) / 3.6e6


def is_intact(database: Database, household_id: str, agent: SimulatedAgent) -> bool:
    sent = Recording.from_batches(map(wire.decode, agent.batches[: agent.sent]))
    with database.read() as db:
        ranges = db.scalar(select(schema.sources.c.sequences).filter_by(agent_id=agent.id, stream=STREAM))
        total_kwh = summarise(StoredHistory(db, households.get(db, household_id))).total_kwh
        same = is_same(recordings.read(db, household_id, backlog.ALL_TIME), sent)
    return same and ranges == [[0, agent.sent - 1]] and abs(total_kwh - kwh_of(sent)) < 1e-5


def kill_at_random(victims: dict[str, Process], kills: int, rng: random.Random, tally: Counter[str]) -> None:
    for name in rng.sample(list(victims) * kills, kills):
        time.sleep(rng.uniform(0.5, 2.5))
        victims[name].kill()
        victims[name].start()
        tally[name] += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--homes", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    streams = [list(as_batches(simulated_recording(seed, 14))) for seed in range(2)]
    with scratch_fleet() as (fleet, postgres, stack):
        homes, database = fleet.add_homes(options.homes), fleet.service.database
        victims: dict[str, Process] = {"PostgreSQL": postgres, "Mosquitto": stack.enter_context(fleet.broker)}
        victims |= {name: stack.enter_context(fleet.role(name)) for name in ("ingest", "worker")}
        load, tally, start_s = Load(fleet.broker.port, homes, streams), Counter[str](), time.monotonic()
        killer = threading.Thread(
            target=kill_at_random, args=(victims, options.kills, random.Random(options.seed), tally)
        )
        killer.start()
        # Each home sends ten batches a second, and pauses now and then, so that analysis is under way too.
        load.run(lambda: not killer.is_alive(), window=32, until=lambda: _measured(time.monotonic() - start_s))
        load.run(lambda: not any(agent.unacknowledged for agent in load.agents), until=lambda: 0)
        database.close()  # its connections died with PostgreSQL

        def has_caught_up() -> bool:
            with database.read() as db:
                return not vitals.gauges(db)["households_due"]

        end_s = time.monotonic()
        wait_for(has_caught_up, 900, pause_s=0.5)
        print(f"Kills: {dict(tally)}. Analysis caught up {time.monotonic() - end_s:.0f} s after the last batch.")
        intact = sum(is_intact(database, home["id"], agent) for home, agent in zip(homes, load.agents, strict=True))
    print(f"{load.acknowledged} batches acknowledged; {intact} of {len(homes)} homes have exactly what they sent")
    raise SystemExit(intact != len(homes) or tally.total() != options.kills)


def _measured(elapsed_s: float) -> int:
    rounds, part_s = divmod(elapsed_s, 20)
    return round(10 * (14 * rounds + min(part_s, 14))) + 1


if __name__ == "__main__":
    main()
