"""How fast logs are read: each text format against the plain CSV, and long logs against `pandas.read_csv`."""

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from wattsplit.files import ReadOptions, read_log
from wattsplit_shared.p1 import ARC

_START_S = 1_744_000_000
_DAY_S = 86_400
_P1_SAMPLE = Path(__file__).parent.parent / "tests/samples/near_miss/dsmr5_solar_export.txt"
_MEASURE = """
import sys, time
{setup}
wall, cpu = time.perf_counter(), time.process_time()
{read}
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(f"{{time.perf_counter() - wall:.2f}} s, {{time.process_time() - cpu:.2f}} s of CPU, {{int(peak) // 1000}} MB")
"""
_READERS = {
    "wattsplit": _MEASURE.format(setup="from wattsplit.files import read_log", read="read_log(sys.argv[1:])"),
    "pandas": _MEASURE.format(setup="import pandas", read="pandas.read_csv(sys.argv[1])"),
}


def readings(first_s: int, seconds: int, period_s: int = 1) -> pl.DataFrame:
    t = _START_S + np.arange(first_s, first_s + seconds, period_s)
    noise = np.random.default_rng(first_s).normal(0, 2, len(t))
    return pl.DataFrame(
        {"timestamp": t, "power": (120 + noise + 90 * (t % 3000 < 1200) + 2000 * (t % 20_000 < 200)).round(1)}
    )


def texts(plain: pl.DataFrame) -> Iterator[tuple[str, str]]:
    watts, moment = pl.col("power"), pl.from_epoch("timestamp").dt
    iso, naive = moment.to_string("%FT%T.000Z"), moment.to_string("%F %T")
    label = pl.format("{} W", watts)
    yield "plain CSV", plain.write_csv()
    yield "ISO 8601 with offset", plain.select(moment.to_string("%FT%T+02:00"), watts).write_csv()
    yield "local time", plain.select(naive, watts).write_csv()
    yield "US dates with AM and PM", plain.select(moment.to_string("%-m/%-d/%Y %-I:%M:%S %p"), watts).write_csv()
    german = plain.select(Datum=moment.to_string("%d.%m.%Y"), Zeit=moment.to_string("%T"), kW=(watts / 1000).round(4))
    yield "semicolons and decimal commas", german.write_csv(separator=";", decimal_comma=True)
    yield "newest first", plain.reverse().write_csv()
    yield "REDD", plain.write_csv(separator=" ", include_header=False)
    yield "IoTaWatt", plain.select(Time=naive, Mains=watts).write_csv().replace(",", ", ")
    yield "Grafana", plain.select(Time=naive, power=label).write_csv()
    yield "kWh counter", plain.select("timestamp", kWh=(watts.cum_sum() / 3.6e6 + 3000).round(4)).write_csv()
    phases = {f"L{phase} (W)": watts for phase in (1, 2, 3)}
    yield "three phases", plain.select("timestamp", **phases).write_csv()
    changes = plain.filter(watts.diff() != 0)
    yield "Home Assistant", changes.select(entity_id=pl.lit("sensor.power"), state=watts, last_changed=iso).write_csv()
    tags = {"_field": pl.lit("power"), "_measurement": pl.lit("home")}
    yield "InfluxDB", plain.select(table=0, _time=iso, _value=watts, **tags).write_csv()
    yield "P1 telegrams", "".join(telegrams(plain.head(len(plain) // 30)))


def telegrams(plain: pl.DataFrame) -> Iterator[str]:
    model = _P1_SAMPLE.read_bytes().decode().partition("!")[0] + "!"
    for clock, watts in plain.select(pl.from_epoch("timestamp").dt.to_string("%y%m%d%H%M%S"), "power").rows():
        text = re.sub(r"(?<=0-0:1\.0\.0\()\d+", clock, model)
        text = re.sub(r"(?<=1-0:1\.7\.0\()[\d.]+", f"{watts / 1000:06.3f}", text)
        yield f"{text}{ARC.of(text.encode()):04X}\r\n"


def formats(folder: Path, days: int) -> None:
    print("| Format | MB | ns of CPU a byte | Against plain |")
    path, plain_ns = folder / "log.csv", 0.0
    for name, text in texts(readings(0, days * _DAY_S)):
        size = path.write_bytes(text.encode())
        cost_ns = min(_cpu_s(path) for _ in range(3)) * 1e9 / size
        plain_ns = plain_ns or cost_ns
        print(f"| {name} | {size / 1e6:.0f} | {cost_ns:.1f} | {cost_ns / plain_ns:.1f} |", flush=True)


def _cpu_s(path: Path) -> float:
    start_s = time.process_time()
    read_log([path], ReadOptions(timezone="Europe/Berlin"))
    return time.process_time() - start_s


def lengths(folder: Path, spans: list[tuple[int, int]]) -> None:
    print("| Log | " + " | ".join(_READERS) + " |")
    path = folder / "log.csv"
    for days, period_s in spans:
        with path.open("wb") as file:
            for day in range(days):
                readings(day * _DAY_S, _DAY_S, period_s).write_csv(file, include_header=not day)
        results = [subprocess.check_output([sys.executable, "-c", code, path], text=True) for code in _READERS.values()]
        print(f"| {days} days at {period_s} s | " + " | ".join(map(str.strip, results)) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format-days", type=int, default=10, help="days at 1 s in each format; 0 skips them")
    parser.add_argument("--days", type=int, nargs="*", default=[30, 300, 365], help="lengths of the logs at 1 s")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        if options.format_days:
            formats(Path(folder), options.format_days)
        lengths(Path(folder), [(7, 8), *((days, 1) for days in options.days)])


if __name__ == "__main__":
    main()
