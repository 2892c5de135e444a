"""`kill -9` of the real agent, its broker and the service in mid-stream: no spooled batch is lost or counted twice."""

import argparse
import random
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.fleet import Mosquitto
from benchmarks.fleet_kills import is_same, kwh_of
from benchmarks.stack import Process, Serve, run_wattsplit, wait_for
from wattsplit.core.recording import Recording
from wattsplit.service.config import Config
from wattsplit.service.context import Service
from wattsplit.simulate import simulate_home
from wattsplit.store import backlog, recordings
from wattsplit_edge.config import load as load_config
from wattsplit_edge.spool import Spool
from wattsplit_shared import wire

_READINGS_A_WRITE, _PAUSE_S = 50, 0.05


def feed(agent: Process, stop: threading.Event) -> None:
    """About a batch every tenth of a second. The meter runs on while the agent is dead."""
    home = simulate_home(3, days=60)
    for first in range(0, len(home.t_ms), _READINGS_A_WRITE):
        if stop.wait(_PAUSE_S):
            return
        part = slice(first, first + _READINGS_A_WRITE)
        lines = "".join(
            f"{t_ms},{watts:.1f}\n" for t_ms, watts in zip(home.t_ms[part], home.mains_w[part], strict=True)
        )
        with suppress(BrokenPipeError):
            assert agent.process.stdin
            agent.process.stdin.write(lines.encode())


def spooled(spool: Spool) -> list[Recording]:
    """A recording for each stream. The spool keeps acknowledged batches for a week, so it has them all."""
    streams = defaultdict(list)
    for number in range(spool.end):
        if batch := spool.load(number):
            streams[batch[0]].append(wire.decode(batch[2]))
    return [Recording.from_batches(batches) for batches in streams.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, tally, stop = random.Random(options.seed), Counter[str](), threading.Event()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        broker = Mosquitto(folder / "broker")
        serve = Serve(folder, "--broker-url", broker.url)
        run_wattsplit("prepare-fleet", "--data-dir", serve.data_dir, "--broker-dir", broker.folder, check=True)
        victims: dict[str, Process] = {"broker": stack.enter_context(broker), "service": stack.enter_context(serve)}
        household = serve.add_household("Home", "--broker-url", broker.url)
        config = Path(household["agent_config"])
        command = [sys.executable, "-m", "wattsplit_edge", "run", "--config", config]
        agent = victims["agent"] = stack.enter_context(
            Process(command, folder / "agent.log", stdin=subprocess.PIPE, bufsize=0)
        )
        feeder = threading.Thread(target=feed, args=(agent, stop), daemon=True)
        feeder.start()
        for name in rng.choices(list(victims), k=options.kills):
            time.sleep(rng.uniform(0.2, 1.5))
            victims[name].kill()
            victims[name].start()
            tally[name] += 1
        stop.set()
        feeder.join()
        agent.kill()
        agent.start()
        spool = Spool(str(load_config(config).spool), 2**40)
        sent = Recording.merge(spooled(spool))
        with Service.open(Config(data_dir=serve.data_dir)) as service:

            def has_all() -> bool:
                with service.database.read() as db:
                    return is_same(recordings.read(db, household["id"], backlog.ALL_TIME), sent)

            wait_for(has_all, 300, pause_s=1)
        total_kwh = serve.settled_summary(household, 300)["total_kwh"]
    print(f"Kills: {dict(tally)}. The service has exactly the {spool.end} spooled batches.")
    print(f"Spooled {kwh_of(sent):.6f} kWh; the summary has {total_kwh:.6f} kWh")
    raise SystemExit(abs(total_kwh - kwh_of(sent)) > 1e-5)


if __name__ == "__main__":
    main()
