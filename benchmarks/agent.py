"""The agent's costs on CPython: `cpu`, `memory`, `bytes`, `offline` and `replay`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import tty
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import psutil

from benchmarks.board import enrol, serve_with_tls, telegrams
from benchmarks.stack import HOMES, ROOT, Process, Serve
from wattsplit.simulate import simulate_home
from wattsplit_edge.agent import Agent
from wattsplit_edge.clock import Clock
from wattsplit_edge.config import Config
from wattsplit_edge.reading import Reading, Source
from wattsplit_edge.side_spools import SideSpools
from wattsplit_edge.spool import Spool
from wattsplit_shared import wire
from wattsplit_shared.tables import COLUMNS, SAMPLES

_AGENT_ID = "0123456789abcdef"
_DAY_MS = 86_400_000
_SML_START = b"\x1b\x1b\x1b\x1b\x01\x01\x01\x01"


def cpu(folder: Path, options: argparse.Namespace) -> None:
    """Real time, a reading a second, in the simulated home's busiest stretch, so that SC-EV has windows to solve."""
    home, seconds = simulate_home(3, days=1, period_s=1), options.seconds
    changes = np.convolve(np.abs(np.diff(home.mains_w)) >= 20, np.ones(seconds), "valid")
    first = int(np.argmin(np.abs(changes - np.quantile(changes, 0.9))))
    watts = home.mains_w[first : first + seconds]
    frames = (ROOT / "tests/samples/live/sml.bin").read_bytes().split(_SML_START)[1:]
    streams = {
        "p1": list(telegrams(home.t_ms[:seconds], watts)),
        "sml": [_SML_START + frames[second % len(frames)] for second in range(seconds)],
    }
    now = {"act_power": 0.0}

    class Shelly(BaseHTTPRequestHandler):
        protocol_version, wbufsize = "HTTP/1.1", -1

        def do_GET(self) -> None:
            body = json.dumps(now).encode()
            self.send_response(200 if "EM1." in self.path else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    shelly = ThreadingHTTPServer(("127.0.0.1", 0), Shelly)
    threading.Thread(target=shelly.serve_forever, daemon=True).start()
    ptys = {kind: os.openpty() for kind in streams}
    places = {kind: os.ttyname(pty[1]) for kind, pty in ptys.items()} | {"shelly": f"127.0.0.1:{shelly.server_port}"}
    service, address = serve_with_tls(folder)
    with service, ExitStack() as stack:
        agents = {}
        for _, terminal in ptys.values():
            tty.setraw(terminal)
        for kind, place in places.items():
            enrol(service, address, folder / f"{kind}.json", "--meter", kind, place)
        for kind in places:
            command = [options.python, "-m", "wattsplit_edge", "run", "--config", folder / f"{kind}.json"]
            agents[kind] = stack.enter_context(Process(command, folder / f"{kind}.log"))
        time.sleep(5)
        before_s = {kind: agent.cpu_s() for kind, agent in agents.items()}
        started_s = time.monotonic()
        for second in range(seconds):
            now["act_power"] = round(float(watts[second]), 1)
            for kind, stream in streams.items():
                os.write(ptys[kind][0], stream[second])
            time.sleep(max(started_s + second + 1 - time.monotonic(), 0))
        for kind, agent in agents.items():
            share = (agent.cpu_s() - before_s[kind]) / seconds
            print(f"{kind}: {share:.3%} of a core, {agent.family()[0].memory_info().rss / 1e6:.1f} MB resident")


def memory(folder: Path, options: argparse.Namespace) -> None:
    """The real `run`, over TLS, fed on standard input as fast as it takes it."""
    home = simulate_home(4, days=options.days, period_s=1)
    service, address = serve_with_tls(folder)
    with service:
        enrol(service, address, folder / "agent.json")
        with subprocess.Popen(
            [options.python, "-m", "wattsplit_edge", "run", "--config", str(folder / "agent.json")],
            stdin=subprocess.PIPE,
        ) as agent:
            assert agent.stdin
            process, resident_mb = psutil.Process(agent.pid), []
            for t_ms, watts in zip(
                *(np.array_split(one, options.days) for one in (home.t_ms, home.mains_w)), strict=True
            ):
                agent.stdin.write(_csv(t_ms, watts))
                resident_mb.append(round(process.memory_info().rss / 1e6, 1))
            cpu_us = 1e6 * sum(process.cpu_times()[:2]) / len(home.t_ms)
    print(f"resident MB after each day: {resident_mb}; {cpu_us:.0f} us of CPU a reading")


def stored_bytes(folder: Path, options: argparse.Namespace) -> None:
    for name in ("redd_1", "refit_2"):
        path = HOMES / name / "data.parquet"
        if not path.exists():
            print(f"{name}: skipped, because the recording is absent")
            continue
        table = pl.read_parquet(path, columns=["t", "mains"]).fill_nan(None).drop_nulls()
        t_ms = 1000 * table["t"].to_numpy()
        payloads = _live_batches(folder / name, t_ms, table["mains"].to_numpy(), phases=False)
        sts_bytes = sts_count = 0
        for payload in payloads:
            batch = wire.decode(payload)
            samples = batch.channels[0][1].pop(SAMPLES, [])
            sts_count += sum(samples[COLUMNS[SAMPLES].index("starts") :: len(COLUMNS[SAMPLES])])
            sts_bytes += len(payload) - len(wire.encode(batch))
        days = len(np.unique(t_ms // 60_000)) / 1440
        per_day = sum(map(len, payloads)) / days
        print(f"{name}: {per_day / 1000:.1f} kB a day with data; {sts_count / days:.0f} STSs a day", end="")
        print(f", of {sts_bytes / sts_count:.1f} B each")


def offline(folder: Path, options: argparse.Namespace) -> None:
    """A three-phase home's day at 1 s, spooled again and again with no service, then read back after a restart."""
    home = simulate_home(5, days=1, period_s=1)
    day = _live_batches(folder / "day", home.t_ms, home.mains_w, phases=True)
    limit_bytes = Config(folder / "agent.json", agent_id=_AGENT_ID, password="").spool_bytes
    spool = Spool(str(folder), limit_bytes)
    for sequence, payload in enumerate(day * 90):
        spool.append(1, sequence, payload, 0, 0, 0)
    spool = Spool(str(folder), limit_bytes)
    intact = sum(spool.load(number) == (1, number, day[number % len(day)]) for number in range(90 * len(day)))
    used_bytes = spool.segments.disk_bytes()
    print(f"90 days: {intact} of {90 * len(day)} batches intact, {spool.dropped} dropped, {used_bytes / 1e6:.1f} MB")
    print(f"the default spool would hold {90 * limit_bytes / used_bytes:.0f} days")


def replay(folder: Path, options: argparse.Namespace) -> None:
    home = simulate_home(6, days=options.days, period_s=3)
    (folder / "log.csv").write_bytes(b"timestamp,power\n" + _csv(home.t_ms, home.mains_w))
    with Serve(folder) as service:
        config = service.add_household()["agent_config"]
        before, started_s = os.times(), time.monotonic()
        command = [options.python, "-m", "wattsplit_edge", "replay", str(folder / "log.csv"), "--config", config]
        with psutil.Popen(command) as agent:
            peak_bytes = 0
            while agent.status() != psutil.STATUS_ZOMBIE:
                peak_bytes = max(peak_bytes, agent.memory_info().rss)
                time.sleep(0.05)
        if agent.returncode:
            raise SystemExit("the replay failed")
        cpu_s = sum(os.times()[2:4]) - sum(before[2:4])
        took = f"{time.monotonic() - started_s:.1f} s, {cpu_s:.1f} s of CPU, at most {peak_bytes / 1e6:.1f} MB resident"
        print(f"{options.days} days at 3 s: {took}")


def _csv(t_ms: np.ndarray, watts: np.ndarray) -> bytes:
    return pl.DataFrame({"t": t_ms // 1000, "w": watts}).write_csv(include_header=False, float_precision=1).encode()


def _live_batches(folder: Path, t_ms: np.ndarray, watts: np.ndarray, *, phases: bool) -> list[bytes]:
    """What an agent seals for these readings, five minutes at a time."""
    folder.mkdir()
    no_link: Any = None
    spool, source = Spool(str(folder), 10**9), Source()
    agent = Agent(
        _AGENT_ID,
        spool,
        no_link,
        Clock(lambda: 0, lambda: int(t_ms[-1]) + _DAY_MS, 1),
        1,
        SideSpools("", _AGENT_ID, []),
    )
    for at_ms, power_w in zip(t_ms.tolist(), watts.tolist(), strict=True):
        parts = [(share * power_w, None) for share in (0.5, 0.3, 0.2)] if phases else []
        agent.take(source, Reading(power_w, phases=parts, t_ms=at_ms), 0)
    agent.seal(final=True)
    return [batch[2] for number in range(spool.end) if (batch := spool.load(number))]


def main() -> None:
    measures = {"cpu": cpu, "memory": memory, "bytes": stored_bytes, "offline": offline, "replay": replay}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--days", type=int, default=30, help="for memory and replay")
    parser.add_argument("--seconds", type=int, default=300, help="for cpu")
    parser.add_argument("--python", default=sys.executable, help="of the environment that has the agent to measure")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measures[options.measure](Path(folder), options)


if __name__ == "__main__":
    main()
