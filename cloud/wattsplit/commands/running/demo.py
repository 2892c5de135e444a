"""The demo: a household, fed through the real agent and broker, in a folder that goes when it ends."""

import itertools
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from wattsplit.commands.running import processes
from wattsplit.core.errors import InputError
from wattsplit.core.names import MAX_NAME_LENGTH
from wattsplit.core.readings import Readings
from wattsplit.core.span import DAY_MS
from wattsplit.files import ReadOptions, read_log
from wattsplit.results.summary import summarise
from wattsplit.results.summary_table import format_summary
from wattsplit.results.tariffs.model import Band, Tariff
from wattsplit.service.admin.enrolment import Enroller, report_url
from wattsplit.service.config import Config
from wattsplit.service.context import Service
from wattsplit.service.endpoints import LOOPBACK
from wattsplit.service.listeners import is_free
from wattsplit.simulate import DEMO_SEED, DEMO_TYPES, simulate_home
from wattsplit.store import households, recordings, tokens
from wattsplit.store.database import now_ms
from wattsplit.store.history import StoredHistory
from wattsplit.store.tariffs import save_tariff

_AGENT = [sys.executable, "-P", "-m", "wattsplit_edge"]
_PAST_DAYS, _DAYS_TO_COME = 14, 2
_TARIFF = Tariff(date(2020, 1, 1), "EUR", 0.32, "time_of_use", (Band("00:00", "06:00", 0.14),))
_POLL_S = 0.1


@dataclass(frozen=True)
class DemoMeter:
    name: str
    timezone: str
    description: str
    past: list[Readings]
    future: Readings | None = None  # only a simulated meter has one


def simulated_meter() -> DemoMeter:
    now = now_ms()
    start_ms = (now // DAY_MS - _PAST_DAYS) * DAY_MS
    (grid,) = simulate_home(DEMO_SEED, _PAST_DAYS + _DAYS_TO_COME, start_ms=start_ms, types=DEMO_TYPES).readings()
    past, future = (
        Readings(grid.channel, grid.t_ms[part], grid.power_w[part]) for part in (grid.t_ms < now, grid.t_ms >= now)
    )
    description = "This home is simulated, and its tariff is made up. To see your own: make demo FILE=my.csv"
    return DemoMeter("Simulated home", "UTC", description, [past], future)


def logged_meter(paths: Sequence[str], options: ReadOptions) -> DemoMeter:
    log = read_log(paths, options)
    name = "".join(filter(str.isprintable, Path(paths[0]).name))[:MAX_NAME_LENGTH].strip() or "My home"
    return DemoMeter(name, options.timezone or log.timezone or "UTC", "\n".join(log.understood), log.series)


def run(meter: DemoMeter, http_port: int | None) -> None:
    print(meter.description, flush=True)
    with TemporaryDirectory(prefix="wattsplit-demo-") as folder:
        # Nothing is taken from the environment, which may describe a real service.
        config = Config.model_construct(data_dir=Path(folder), mqtt_port=0, http_port=_port(http_port))
        stop = processes.begin()
        processes.run_all(config, stop, lambda service: _show(service, meter, stop))


def _port(wanted: int | None) -> int:
    if wanted is not None:
        return Config.load(http_port=wanted).http_port
    usual = Config.model_fields["http_port"].default
    return usual if is_free(LOOPBACK, usual) else 0


def _show(service: Service, meter: DemoMeter, stop: threading.Event) -> None:
    folder, enroller = service.config.data_dir, Enroller(service)
    agent_config = folder / "agent.json"
    with service.database.write() as db:
        household = households.create(db, meter.name, meter.timezone)
        _, token = tokens.issue(db, household.id, issued_by="demo")
        enroller.write_agent_config(db, household.id, agent_config)
        if meter.future:
            save_tariff(db, household.id, _TARIFF)

    # `replay` takes spot readings. Intervals of energy keep their totals only as an upload.
    is_energy = any(one.channel.means or one.both_ways_w is not None for one in meter.past)
    if is_energy:
        from wattsplit.extraction import extract  # numba is slow to load

        with service.database.write() as db:
            recordings.add_upload(db, household.id, extract(meter.past), meter.name)
    else:
        print("Streaming the readings through the agent and the broker...", flush=True)
    for table in () if is_energy else _tables(meter.past):
        table.write_csv(folder / "log.csv", float_precision=1)
        command = [*_AGENT, "replay", str(folder / "log.csv"), "--config", str(agent_config)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as replay:
            while replay.poll() is None:
                if stop.wait(_POLL_S):
                    replay.terminate()
            if stop.is_set():
                return
            if replay.returncode:
                raise InputError(f"the agent could not replay the log: {replay.communicate()[1].strip()}")

    while not stop.wait(_POLL_S):
        with service.database.read() as db:
            history = StoredHistory(db, household)
            if not history.pending:
                print(format_summary(summarise(history)))
                break
    print(f"\nReport: {report_url(enroller.endpoints.web_url, household.id, token)}")
    print(("The simulated meter keeps running. " if meter.future else "") + "Press Ctrl+C to stop.", flush=True)
    if meter.future:
        _keep_metering(meter.future, agent_config, stop)


def _tables(series: list[Readings]) -> Iterator[pl.DataFrame]:
    """As `replay` reads them. A column has one pace, so a channel whose pace changes needs another table."""
    by_label: dict[str, list[pl.DataFrame]] = {}
    for one in series:
        header = f"{one.channel.label} ({'VA' if one.channel.apparent else 'W'})"
        by_label.setdefault(one.channel.label, []).append(pl.DataFrame({"timestamp": one.t_ms, header: one.power_w}))
    for columns in itertools.zip_longest(*by_label.values()):
        yield pl.concat([column for column in columns if column is not None], how="align")


def _keep_metering(future: Readings, agent_config: Path, stop: threading.Event) -> None:
    """Feed a running agent in real time. After the last simulated day, that day comes again."""
    command = [*_AGENT, "run", "--config", str(agent_config)]
    last_day = future.t_ms > future.t_ms[-1] - DAY_MS
    again = ((future.t_ms[last_day] + days * DAY_MS, future.power_w[last_day]) for days in itertools.count(1))
    with (
        suppress(BrokenPipeError),
        subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, stderr=subprocess.DEVNULL) as agent,
    ):
        assert agent.stdin
        for times_ms, power_w in itertools.chain([(future.t_ms, future.power_w)], again):
            for t_ms, watts in zip(times_ms.tolist(), power_w, strict=True):
                if stop.wait(max(t_ms / 1000 - time.time(), 0)):
                    agent.terminate()
                    return
                agent.stdin.write(f"{t_ms},{watts:.1f}\n".encode())
