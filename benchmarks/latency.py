"""From the last reading of a switch's transient to the live stream and to the household's broker.

The real agent reads a meter at 1 Hz. With --fleet: PostgreSQL, Mosquitto, two ingest processes, a worker and an API.
"""

import argparse
import json
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx2
import numpy as np
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.fleet import scratch_fleet
from benchmarks.stack import Process, Serve, Web, find_program, free_port, is_listening, wait_for
from wattsplit.core.span import DAY_MS
from wattsplit.simulate import simulate_home
from wattsplit.store.database import now_ms


class Household:
    """A home with four days of history, its own broker, a running agent and an open stream."""

    def __init__(self, stack: ExitStack, folder: Path, web: Web, home: dict[str, Any], config: dict[str, Any]) -> None:
        self.url, self.headers = (
            f"{web.url}/api/v1/households/{home['id']}",
            {"Authorization": f"Bearer {home['token']}"},
        )
        self.latest: dict[str, str] = {}  # the latest payload of each topic on the household's broker
        self.on: dict[str, set[int]] = {}  # what each place says is on
        past = simulate_home(8, 4, 5, now_ms() - 4 * DAY_MS - 60_000, types=("fridge", "kettle"))
        log = "".join(f"{t_ms // 1000},{watts}\n" for t_ms, watts in zip(past.t_ms, past.mains_w, strict=True))
        files = {"file": ("log.csv", "timestamp,power\n" + log)}
        httpx2.post(f"{self.url}/uploads", files=files, headers=self.headers, timeout=120).raise_for_status()
        self.kettle_id = next(one["id"] for one in web.settled_summary(home)["appliances"] if one["type"] == "kettle")
        self.base_w, self.kettle_w = float(past.mains_w.min()), float(past.truth["kettle_1"].max())

        port = stack.enter_context(self._own_broker(folder))
        path = folder / "agent.json"
        path.write_text(json.dumps({**config, "home_assistant": {"host": "127.0.0.1", "port": port}}))
        path.chmod(0o600)
        command = [sys.executable, "-m", "wattsplit_edge", "run", "--config", str(path)]
        self.agent = stack.enter_context(Process(command, folder / "agent.log", stdin=subprocess.PIPE, bufsize=0))
        threading.Thread(target=self._follow_stream, daemon=True).start()
        for _ in range(60):
            self.read(self.base_w)
            time.sleep(1)  # the meter's pace
            if len(self.on) == 2:
                return
        raise TimeoutError(f"only {list(self.on)} had a state after a minute:\n{self.agent.log()}")

    def read(self, watts: float) -> None:
        assert self.agent.process.stdin
        self.agent.process.stdin.write(f"{watts}\n".encode())

    def switch(self, on: bool) -> dict[str, float]:
        """The seconds until each place shows the kettle so."""
        started_s, readings, delays_s = time.monotonic(), 0, dict[str, float]()
        while len(delays_s) < 2 or time.monotonic() - started_s < readings:
            elapsed_s = time.monotonic() - started_s
            if elapsed_s > 60:
                raise TimeoutError(f"only {list(delays_s)} showed the switch")
            if elapsed_s >= readings:
                self.read(self.base_w + on * self.kettle_w)
                readings += 1
            for place, ids in self.on.items():
                if (self.kettle_id in ids) == on:
                    delays_s.setdefault(place, elapsed_s)
            time.sleep(0.005)
        return delays_s

    @contextmanager
    def _own_broker(self, folder: Path) -> Iterator[int]:
        port = free_port()
        (folder / "home.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
        with Process([find_program("mosquitto"), "-c", folder / "home.conf"], folder / "home.log"):
            wait_for(lambda: is_listening(port))
            client = Client(CallbackAPIVersion.VERSION2)
            client.on_message = self._on_message
            client.connect("127.0.0.1", port)
            client.subscribe("#")
            client.loop_start()
            yield port
            client.disconnect()

    def _on_message(self, _: Client, __: object, message: MQTTMessage) -> None:
        self.latest[message.topic] = message.payload.decode()
        if message.topic.endswith("/state"):
            self.on["Home Assistant's broker"] = set(map(int, json.loads(message.payload)["on"]))

    def _follow_stream(self) -> None:
        url = f"{self.url}/live/stream"
        with suppress(httpx2.TransportError), httpx2.stream("GET", url, headers=self.headers, timeout=None) as response:
            for line in response.iter_lines():
                if line.startswith("data:") and (now := json.loads(line[5:]))["fresh"]:
                    self.on["the live stream"] = {one["id"] for one in now["appliances"]}


def one_process(stack: ExitStack, folder: Path) -> Household:
    serve = stack.enter_context(Serve(folder))
    home = serve.add_household()
    return Household(stack, folder, serve, home, json.loads(Path(home["agent_config"]).read_text()))


def fleet_of_processes(stack: ExitStack, folder: Path) -> Household:
    fleet, _, _ = stack.enter_context(scratch_fleet())
    [home] = fleet.add_homes(1)
    stack.enter_context(fleet.broker)
    for role in (fleet.role("ingest"), fleet.role("ingest", 2), fleet.role("worker"), fleet.api()):
        stack.enter_context(role)
    config = {"agent_id": home["agent_id"], "password": home["password"], "port": fleet.broker.port}
    return Household(stack, folder, fleet.web, home, config)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--switches", type=int, default=30)
    parser.add_argument("--fleet", action="store_true")
    options = parser.parse_args()
    with TemporaryDirectory() as folder, ExitStack() as stack:
        household = (fleet_of_processes if options.fleet else one_process)(stack, Path(folder))
        results = [household.switch(number % 2 == 0) for number in range(options.switches)]
    for place in results[0]:
        delays_s = [result[place] for result in results]
        print(f"{place}: median {np.median(delays_s):.2f} s, longest {max(delays_s):.2f} s of {len(results)} switches")


if __name__ == "__main__":
    main()
