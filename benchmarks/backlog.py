"""How much faster two workers clear a backlog of analysis than one."""

import argparse
import time

import psutil

from benchmarks.fleet import scratch_fleet
from benchmarks.load import simulated_recording
from benchmarks.stack import wait_for
from wattsplit.core.recording import Recording
from wattsplit.store import recordings, vitals


def clear(homes: list[Recording], workers: int) -> float:
    with scratch_fleet() as (fleet, _, stack):
        households, database = fleet.add_homes(len(homes)), fleet.service.database
        stack.enter_context(fleet.broker)
        processes = [stack.enter_context(fleet.role("worker", number)) for number in range(workers)]

        def is_clear() -> bool:
            with database.read() as db:
                return not vitals.gauges(db)["households_due"]

        with database.write() as db:
            for household, recording in zip(households, homes, strict=True):
                recordings.add_upload(db, household["id"], recording)
        start_s, start_cpu_s = time.monotonic(), sum(process.cpu_s() for process in processes)
        psutil.cpu_percent()
        wait_for(is_clear, 3600, pause_s=0.2)
        busy = psutil.cpu_percent()
        elapsed_s, cpu_s = time.monotonic() - start_s, sum(process.cpu_s() for process in processes) - start_cpu_s
    print(f"{workers} workers: {elapsed_s:.1f} s, with {cpu_s:.1f} s of CPU, and the machine {busy:.0f} % busy")
    return elapsed_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--homes", type=int, default=60)
    parser.add_argument("--days", type=int, default=14)
    options = parser.parse_args()
    different = [simulated_recording(seed, options.days) for seed in range(4)]
    homes = [different[number % len(different)] for number in range(options.homes)]
    print(f"Two workers are {clear(homes, 1) / clear(homes, 2):.2f} times as fast as one")


if __name__ == "__main__":
    main()
