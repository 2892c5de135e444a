"""Every feature through every interface, on a small and a large simulated home that nothing was tuned to."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import numpy as np
import polars as pl

import wattsplit
from benchmarks import demo
from benchmarks.replay import replay_command
from benchmarks.stack import WATTSPLIT, Serve
from wattsplit.core.span import DAY_MS
from wattsplit.engine.settings import METHODS
from wattsplit.simulate import simulate_home

_START_MS = 20_089 * DAY_MS
_DAYS_AT_ONCE = 28
_LOADS = (
    *("fridge", "freezer", "kettle", "microwave", "toaster", "oven", "dishwasher", "washing_machine", "water_heater"),
    *("light", "light", "light", "light", "light", "screen", "hair_dryer", "gadget", "gadget"),
)
_READS = ("summary", "energy?step=day", "runs", "power", "findings", "live", "export/runs?format=parquet")
_PAGES = ("overview", "overview?period=all", "timeline", "findings", "now")


def write_home(path: Path, seed: int, days: int, period_s: int, *, submeters: bool = False) -> Path:
    with path.open("wb") as file:
        for first in range(0, days, _DAYS_AT_ONCE):
            home = simulate_home(seed, min(_DAYS_AT_ONCE, days - first), period_s, _START_MS + first * DAY_MS, _LOADS)
            columns = {name: watts for name, watts in home.truth.items() if submeters and "unknown" not in name}
            table = pl.DataFrame({"timestamp": home.t_ms // 1000, "power": home.mains_w, **columns})
            table.write_csv(file, include_header=not first, float_precision=1)
    return path


def show(label: str, work: Callable[[], object], repeats: int = 1) -> None:
    times_s = []
    for _ in range(repeats):
        start_s = time.perf_counter()
        remark = work()
        times_s.append(time.perf_counter() - start_s)
    print(f"| {label} | {statistics.median(times_s):.3f} s | {remark if isinstance(remark, str) else ''} |", flush=True)


def run(command: Sequence[object], **environment: str) -> str:
    """Run a whole process, and say how much memory it took at its peak."""
    options = {"stdout": subprocess.DEVNULL, "env": os.environ | environment}
    with subprocess.Popen([*map(str, command)], **options) as process:  # type: ignore[call-overload]
        peak_kb = 0
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
            peak_kb = int(status.split()[0]) if status else peak_kb
            time.sleep(0.005)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return f"{peak_kb / 1000:.0f} MB"


def command_line(log: Path, repeats: int) -> None:
    analyze = [*WATTSPLIT, "analyze", log]
    show("`pandas.read_csv` alone", partial(run, [sys.executable, "-c", f"import pandas; pandas.read_csv('{log}')"]), 3)
    for method in METHODS:
        show(f"`analyze --method {method}`", partial(run, [*analyze, "--method", method]), repeats)
    outputs = ["--series", log.with_suffix(".parquet"), "--report", log.with_suffix(".html")]
    show("`analyze --series --report`", partial(run, [*analyze, *outputs]), repeats)


def python_api(log: Path, repeats: int) -> None:
    table = pl.read_csv(log)
    t_s, watts = table["timestamp"].to_numpy(), table["power"].to_numpy().astype(np.float64)
    wattsplit.disaggregate(t_s[:50_000], watts[:50_000])
    show("`wattsplit.disaggregate`", lambda: wattsplit.disaggregate(t_s, watts).summary(), repeats)


def service(log: Path, replayed: Path, folder: Path) -> None:
    folder.mkdir()
    with Serve(folder) as serve:
        home, other = serve.add_household(), serve.add_household()
        headers, base_url = {"Authorization": f"Bearer {home['token']}"}, f"{serve.url}/api/v1/households/{home['id']}/"
        with (
            httpx2.Client(base_url=base_url, headers=headers, timeout=600, trust_env=False) as client,
            log.open("rb") as file,
        ):

            def get(url: str) -> None:
                client.get(url).raise_for_status()

            show("upload", lambda: client.post("uploads", files={"file": file}).raise_for_status())
            show("then until analysed", partial(serve.settled_summary, home, 900))
            for path in _READS:
                show(f"`GET {path}`", partial(get, path), 5)
            for page in _PAGES:
                show(f"page `{page}`", partial(get, f"{serve.url}/households/{home['id']}/{page}"), 5)
            rename = {"kind": "rename", "appliance_id": serve.get(home, "summary")["appliances"][0]["id"], "name": "A"}
            show("rename", lambda: client.post("corrections", json=rename).raise_for_status())
        show(f"`wattsplit-edge replay` of {replayed.stem}", partial(run, replay_command(replayed, other)))
        show("then until analysed", partial(serve.settled_summary, other, 900))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--large-days", type=int, default=365, help="at a reading a second")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        week = write_home(folder / "a week at 8 s.csv", options.seed, 7, 8)
        month = write_home(folder / "a month at 1 s.csv", options.seed + 1, 30, 1)
        large = write_home(folder / f"{options.large_days} days at 1 s.csv", options.seed + 1, options.large_days, 1)
        print("## Starting")
        for module in ("wattsplit", "wattsplit_edge"):
            show(f"`{module} --help`", partial(run, [sys.executable, "-m", module, "--help"]), 5)
        first = partial(run, [*WATTSPLIT, "analyze", week], NUMBA_CACHE_DIR=str(folder / "compiled"))
        show("the first `analyze` after installing", first)
        metered = write_home(folder / "metered.csv", options.seed, 7, 8, submeters=True)
        show("`evaluate` on a week at 8 s", partial(run, [*WATTSPLIT, "evaluate", metered]), 3)
        print("The demo, to a report with named appliances:", end=" ", flush=True)
        demo.main()
        for log, replayed, repeats in ((week, week, 5), (large, month, 1)):
            print(f"## {log.stem}")
            command_line(log, repeats)
            python_api(log, repeats)
            service(log, replayed, log.with_suffix(""))


if __name__ == "__main__":
    main()
