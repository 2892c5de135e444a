"""Random, damaged and truncated payloads to the wire decoder, under a cap on memory."""

import argparse
import random
import resource
import time

import psutil

from benchmarks.load import as_batches, simulated_recording
from wattsplit.core.recording import Recording
from wattsplit.core.span import HOUR_MS
from wattsplit.store import recordings
from wattsplit_shared import wire

_HEADROOM_BYTES = 64_000_000


def damaged(batch: bytes, rng: random.Random) -> bytes:
    at = rng.randrange(len(batch))
    noise = rng.choice([rng.randbytes(rng.randrange(1, 9)), b"\xff" * rng.randrange(1, 12), b"\xff\xff\xff\x7f"])
    return rng.choice(
        [
            batch[:at],
            batch[:at] + noise + batch[at:],
            batch[:at] + noise + batch[at + len(noise) :],
            batch[:at] + rng.randbytes(rng.randrange(2 ** rng.randrange(18))),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--payloads", type=int, default=200_000)
    count, rng, recording = parser.parse_args().payloads, random.Random(0), simulated_recording(0, 1)
    batches = [*as_batches(recording), *as_batches(recording, 8 * HOUR_MS)]
    cap_bytes = psutil.Process().memory_info().vms + _HEADROOM_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (cap_bytes, cap_bytes))
    accepted, slowest_s = 0, 0.0
    for _ in range(count):
        payload, start_s = damaged(rng.choice(batches), rng), time.thread_time()
        try:
            # What decodes must also be storable.
            recordings.pack_days(recordings.by_day(Recording.from_batches([wire.decode(payload)])))
            accepted += 1
        except wire.WireError:
            pass
        slowest_s = max(slowest_s, time.thread_time() - start_s)
    print(f"{count} payloads, {accepted} of them still valid: no crash, and the slowest took {slowest_s * 1000:.0f} ms")


if __name__ == "__main__":
    main()
