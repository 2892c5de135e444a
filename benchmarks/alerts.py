"""How often findings raise an alarm in real homes, and whether they catch faults put into simulated ones.

python -m benchmarks.alerts homes [--days N] [--step-hours H] [NAME ...]
python -m benchmarks.alerts faults [--homes N]
"""

import argparse
import copy
import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks.stack import HOMES
from wattsplit.core.arrays import Floats
from wattsplit.core.readings import Readings
from wattsplit.core.recording import Recording, Rows
from wattsplit.core.span import DAY_MS, HOUR_MS, Span
from wattsplit.engine.model import HomeModel
from wattsplit.engine.pipeline import update
from wattsplit.engine.settings import Settings
from wattsplit.engine.usage import PIECE, RUN, Energy, Usage, clip_pieces
from wattsplit.extraction import extract
from wattsplit.results.findings import Finding, find, find_urgent
from wattsplit.results.history import History
from wattsplit.results.tariffs import Tariffs
from wattsplit.simulate import SimulatedHome, simulate_home
from wattsplit_shared.channel import Channel
from wattsplit_shared.tables import MINUTES

_MONTH_DAYS = 30.44
_TYPES = ("fridge", "kettle", "microwave", "oven", "dishwasher", "washing_machine")
_HEALTHY_DAYS, _FAULTY_DAYS = 56, 14


class Replay(History):
    """A recording that is analysed as it arrives, as the worker does. Nothing sees past `extent`."""

    def __init__(self, recording: Recording, timezone: str = "UTC") -> None:
        self.whole, self.settings, self.model, self.extent = recording, Settings(timezone=timezone), HomeModel(), None
        self._days: dict[int, Usage] = {}

    def advance(self, until_ms: int) -> None:
        extent = self.whole.between(Span(0, until_ms)).extent()
        if extent is None or extent == self.extent:
            return
        changed = Span(self.extent.end_ms if self.extent else extent.start_ms, extent.end_ms)
        self.extent, self._days = extent, dict(self._days)
        days = np.unique(self.recording(extent).tracks["grid"][MINUTES]["t_ms"] // DAY_MS).tolist()
        for step in update(self.recording, days, changed, self.model, self.settings):
            self.model = step.model
            for day in range(*(t_ms // DAY_MS for t_ms in step.usage.span)) if step.usage else ():
                assert step.usage
                self._days[day] = step.usage.between(Span(day * DAY_MS, (day + 1) * DAY_MS))
        vars(self).pop("roster", None)

    def recording(self, span: Span) -> Recording:
        return self.whole.between(span.within(self.extent or Span(0, 0)))

    def stored_energy(self, span: Span) -> Energy:
        return Energy.join(usage.energy for usage in self._touching(span))

    def stored_runs(self, span: Span) -> Rows:
        runs = np.concatenate([np.empty(0, RUN), *(usage.runs for usage in self._touching(span))])
        return runs[(runs["start_ms"] >= span.start_ms) & (runs["start_ms"] < span.end_ms)]

    def stored_pieces(self, span: Span) -> Rows:
        return clip_pieces(np.concatenate([np.empty(0, PIECE), *(day.pieces for day in self._touching(span))]), span)

    def _touching(self, span: Span) -> list[Usage]:
        days = range(*(t_ms // DAY_MS for t_ms in span.rounded_out(DAY_MS)))
        return [self._days[day] for day in days if day in self._days]


def replay_alerts(replay: Replay, span: Span, step_ms: int) -> Iterator[tuple[int, Finding]]:
    alerted_ms: dict[str, int] = {}
    for now_ms in range(span.start_ms + step_ms, span.end_ms, step_ms):
        replay.advance(now_ms)
        for finding in find_urgent(replay, now_ms):
            if finding.is_news(alerted_ms.get(finding.id), now_ms):
                alerted_ms[finding.id] = now_ms
                yield now_ms, finding


def read_home(name: str) -> tuple[Readings, str]:
    """A real home's mains, and its time zone."""
    meta = json.loads((HOMES / name / "meta.json").read_text())
    table = pl.read_parquet(HOMES / name / "data.parquet", columns=["t", "mains"]).drop_nulls()
    t_ms = (table["t"].to_numpy().astype(np.float64) * 1000).astype(np.int64)
    return Readings(Channel(period_ms=meta["period_s"] * 1000), t_ms, table["mains"].to_numpy()), meta["timezone"]


def replay_real_homes(names: list[str], days: int, step_hours: int, verbose: bool) -> None:
    if not HOMES.exists():
        print("skipped: the real homes in ../shared/homes are absent")
        return
    print(f"{'home':12} {'months':>6} {'a month':>7} {'most in 30 days':>15} {'findings':>8} {'find ms':>7}  alerts")
    for name in names or sorted(path.name for path in HOMES.iterdir()):
        readings, timezone = read_home(name)
        replay, t_ms = Replay(extract([readings]), timezone), readings.t_ms
        span = Span(int(t_ms[0]), min(int(t_ms[-1]), int(t_ms[0]) + days * DAY_MS))
        alerts = list(replay_alerts(replay, span, step_hours * HOUR_MS))
        replay.advance(span.end_ms)
        started_s = time.process_time()
        findings = find(replay, Tariffs.flat(0.3, "EUR"), span.end_ms)
        find_ms = (time.process_time() - started_s) * 1000
        # Only days with data count, so that a long gap does not flatter the rate.
        months = len(np.unique(t_ms[t_ms <= span.end_ms] // DAY_MS)) / _MONTH_DAYS
        kinds = dict(Counter(finding.kind for _, finding in alerts))
        most = max((sum(0 <= other - t < 30 * DAY_MS for other, _ in alerts) for t, _ in alerts), default=0)
        print(
            f"{name:12} {months:6.1f} {len(alerts) / months:7.2f} {most:15} {len(findings):8} {find_ms:7.1f}  {kinds}"
        )
        for finding in [*(finding for _, finding in alerts), *findings] if verbose else ():
            print(f"    {'!' if finding.urgent else ' '} {finding.title}. {finding.evidence}")


def _longer(home: SimulatedHome) -> Floats:
    """Each cycle goes on for 70 % longer."""
    fridge_w = home.truth["fridge_1"]
    on = fridge_w > 30
    cycle = int(on.sum() / np.count_nonzero(on[1:] > on[:-1]) * 0.7)
    return np.where(~on & np.roll(on, cycle), np.median(fridge_w[on]), 0.0)


def _oven_on(home: SimulatedHome, duty: float) -> Floats:
    oven_w = home.truth["oven_1"]
    return np.where(home.t_ms % 300_000 < duty * 300_000, np.median(oven_w[oven_w > 500]), 0.0) - oven_w


# What each fault adds to the mains, and the finding that it should give.
_FAULTS: dict[str, tuple[Callable[[SimulatedHome], Floats | float], str]] = {
    "fridge stops": (lambda home: -home.truth["fridge_1"], "fridge_stopped"),
    "ring left on": (lambda home: _oven_on(home, 1.0), "left_on"),
    "oven left on": (lambda home: _oven_on(home, 0.3), "left_on"),
    "fridge runs 70 % longer": (_longer, "fridge_longer"),
    "80 W more always on": (lambda home: 80.0, "always_on_creep"),
}


def inject_faults(homes: int) -> None:
    caught: dict[str, list[float]] = {name: [] for name in _FAULTS}
    false_findings = 0
    for seed in range(homes):
        home = simulate_home(seed, _HEALTHY_DAYS + _FAULTY_DAYS, 10, types=_TYPES)
        [readings], end_ms = home.readings(), int(home.t_ms[-1])
        fault_ms = int(home.t_ms[0]) + _HEALTHY_DAYS * DAY_MS + (5 * seed % 24) * HOUR_MS
        healthy = Replay(extract([readings]))
        healthy.advance(fault_ms - HOUR_MS)
        for name, (added_w, kind) in _FAULTS.items():
            replay, power_w = copy.copy(healthy), home.mains_w + added_w(home) * (home.t_ms >= fault_ms)
            replay.whole = extract([replace(readings, power_w=power_w)])
            is_slow = kind in ("fridge_longer", "always_on_creep")
            for now_ms in [end_ms] if is_slow else range(fault_ms + HOUR_MS, fault_ms + DAY_MS + 1, HOUR_MS):
                replay.advance(now_ms)
                if any(one.kind == kind and (is_slow or one.urgent) for one in find(replay, None, now_ms)):
                    caught[name].append((now_ms - fault_ms) / HOUR_MS)
                    break
        healthy.advance(end_ms)
        false_findings += sum(finding.kind != "always_on" for finding in find(healthy, None, end_ms))
    for name, hours in caught.items():
        print(f"{name:24} caught in {len(hours)} of {homes}" + (f", after {np.median(hours):.0f} h" if hours else ""))
    print(f"findings other than always-on in the same homes without a fault: {false_findings}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["homes", "faults"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--days", type=int, default=10_000)
    parser.add_argument("--step-hours", type=int, default=7, help="7 brings the checks round to every hour of the day")
    parser.add_argument("--homes", type=int, default=10)
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_intermixed_args()
    if options.part == "homes":
        replay_real_homes(options.names, options.days, options.step_hours, options.verbose)
    else:
        inject_faults(options.homes)


if __name__ == "__main__":
    main()
