"""Batches a second, committed and acknowledged, through Mosquitto into PostgreSQL."""

import argparse
import os
import time
from collections.abc import Sequence

from sqlalchemy import func, select

from benchmarks.fleet import scratch_fleet
from benchmarks.load import BATCH_MS, Load, as_batches, simulated_recording
from benchmarks.stack import Process
from wattsplit.core.span import DAY_MS
from wattsplit.store.schema import batches


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=1000)
    parser.add_argument("--batches", type=int, default=60, help="from each agent")
    parser.add_argument("--ingests", type=int, default=1)
    options = parser.parse_args()
    # The hours before midnight, whose batches are a day's largest.
    streams = [list(as_batches(simulated_recording(seed, options.batches * BATCH_MS / DAY_MS))) for seed in range(8)]
    with scratch_fleet() as (fleet, postgres, stack):
        load = Load(fleet.broker.port, fleet.add_homes(options.agents), streams)
        stack.enter_context(fleet.broker)
        ingests = [stack.enter_context(fleet.role("ingest", number)) for number in range(options.ingests)]
        load.connect()

        def cpu_s() -> dict[str, float]:
            parts: dict[str, Sequence[Process]] = {
                "ingest": ingests,
                "PostgreSQL": [postgres],
                "Mosquitto": [fleet.broker],
            }
            used = {name: sum(process.cpu_s() for process in processes) for name, processes in parts.items()}
            return used | {"the load generator": time.process_time()}

        total, before, start_s = options.agents * options.batches, cpu_s(), time.monotonic()
        load.run(lambda: load.acknowledged == total, until=lambda: options.batches)
        elapsed_s, after = time.monotonic() - start_s, cpu_s()
        with fleet.service.database.read() as db:
            stored, size = db.execute(select(func.count(), func.avg(func.length(batches.c.payload)))).one()
    print(f"{options.agents} agents, {total} batches of {size:.0f} B acknowledged, {stored} stored")
    print(f"{total / elapsed_s:.0f} batches a second, at a load average of {os.getloadavg()[0]:.1f}")
    for name in after:
        print(f"  CPU of {name}: {(after[name] - before[name]) / total * 1e6:.0f} us a batch")


if __name__ == "__main__":
    main()
