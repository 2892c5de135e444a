"""The papers' figures beside ours: `python -m benchmarks.papers`.

The real homes are read from ../shared/homes, and those rows are skipped without it.
"""

import argparse
import json
from statistics import fmean

import numpy as np

from benchmarks.papers_speed import time_clustering, time_deltas
from benchmarks.stack import HOMES
from wattsplit.core.span import DAY_MS
from wattsplit.engine.mains import Mains
from wattsplit.engine.settings import Device, Settings
from wattsplit.engine.steps import Steps
from wattsplit.engine.sts_ugsp.method import find_cycles
from wattsplit.engine.sts_ugsp.parameters import parameters_for
from wattsplit.engine.sts_ugsp.sequences import extract_sequences
from wattsplit.engine.usage import power_of
from wattsplit.extraction import extract
from wattsplit.files import from_arrays, read_columns
from wattsplit.results.evaluation.home import MeteredHome, found_loads
from wattsplit.results.evaluation.scoring import Evaluation, evaluate
from wattsplit.simulate import simulate_home

# The paper's overall F, and the sub-meters of the appliances that it lists. It gives REDD 2 only as "close" to REDD 1.
STS_UGSP_CASES = {
    "redd_1": (
        0.85,
        ("fridge", "dishwasher", "microwave", "bathroom", "sockets_3", "sockets_4", "oven", "washer_dryer"),
    ),
    "redd_2": (None, ("fridge", "dishwasher", "microwave", "sockets_2")),
    "refit_2": (0.82, ("fridge", "dishwasher", "washing_machine", "microwave")),
    "ampds_1": (0.84, ("fridge", "dishwasher", "basement", "heat_pump")),
}
IDEAL_F: dict[str, tuple[float, ...]] = {
    "sc-m": (0.86, 0.83, 0.65, 1.0, 0.94),
    "sc-ev": (1.0, 0.83, 1.0, 1.0, 1.0),
}  # Tables 1 and 3
REFIT_2_F = {"sc-m": (0.73, 0.76, 0.95, 0.61), "sc-ev": (0.68, 0.80, 0.92, 0.64)}  # Table 6, in the order above
IDEAL_WATTS = (100, 250, 600, 1200, 2000)
RANGE_SHARE = 0.15


def real_home(name: str, days: float | None = None) -> MeteredHome:
    t_ms, columns = read_columns(HOMES / name / "data.parquet")
    return MeteredHome.from_columns(t_ms, columns, appliances=STS_UGSP_CASES[name][1], days=days)


def ideal_home(seed: int = 0, hours: int = 6) -> MeteredHome:
    """Five noiseless two-state devices at five readings a second, each switching every few minutes."""
    rng, count = np.random.default_rng(seed), 5 * 3600 * hours
    truth = {f"device {i}": w * (np.cumsum(rng.random(count) < 1 / 1500) % 2.0) for i, w in enumerate(IDEAL_WATTS, 1)}
    return MeteredHome(1_700_000_000_000 + 200 * np.arange(count), np.sum(list(truth.values()), axis=0), truth)


def declare(name: str, watts: float) -> Device:
    return Device(name, (1 - RANGE_SHARE) * watts, (1 + RANGE_SHARE) * watts)


def declared_from_first_week(home: MeteredHome) -> tuple[Device, ...]:
    """As in the paper, the ranges come from an early stretch with sub-meters: the mains' usual step at a switch."""
    devices = []
    for name, result in evaluate(home, {}).appliances.items():
        t_ms = result.truth.t_ms[1:][np.diff(result.truth.watts > result.truth.on_w)]
        rows = np.searchsorted(home.t_ms, t_ms[t_ms < home.t_ms[0] + 7 * DAY_MS])
        nearby_w = np.abs(np.diff(home.mains_w)).take(rows[:, None] + np.arange(-3, 2), mode="clip")
        devices.append(declare(name, float(np.median(nearby_w.max(axis=1)))))
    return tuple(devices)


def cluster_pairs(mains: Mains) -> dict[str, Steps]:
    """STS-UGSP's own output, before it is gathered into appliances: a load for each pair of matched clusters."""
    cycles = find_cycles(mains, parameters_for(mains.period_ms, {}))
    return {str(group): power_of(cycles.pieces[cycles.group == group]) for group in np.unique(cycles.group)}


def show(title: str, paper_f: float | None, evaluation: Evaluation) -> None:
    mean = evaluation.as_json()["mean"]
    each = ", ".join(f"{name} {one.scores.events.f_measure:.2f}" for name, one in evaluation.appliances.items())
    print(
        f"{title:42} {'-' if paper_f is None else format(paper_f, '.2f'):>7} {mean['f_measure']:7.2f}"
        f" {evaluation.all_events.f_measure:10.2f} {mean['acc']:5.2f} {evaluation.percent_noisy:5.0f}  {each}"
    )


def measure_accuracy() -> None:
    print(f"{'':42} Paper F  Mean F All events   Acc  %-NM  F by appliance")
    home = ideal_home()
    devices = tuple(map(declare, home.submeters_w, IDEAL_WATTS))
    for method, paper in IDEAL_F.items():
        loads = found_loads(home, Settings(method, devices=devices))
        show(f"{method}, ideal home", fmean(paper), evaluate(home, loads, by_name=True, tolerance_s=1))
    if not HOMES.exists():
        print(f"Skipped the real homes: there is no {HOMES}")
        return
    home = real_home("refit_2")
    devices = declared_from_first_week(home)
    for method, paper in REFIT_2_F.items():
        loads = found_loads(home, Settings(method, devices=devices))
        show(f"{method}, refit_2, declared", fmean(paper), evaluate(home, loads, by_name=True))
    for device in devices:
        alone = evaluate(home, found_loads(home, Settings("sc-ev", devices=(device,))), by_name=True)
        events = alone.appliances[device.name].scores.events
        print(
            f"  sc-ev with only {device.name} declared, {device.min_w:.0f} to {device.max_w:.0f} W: "
            f"precision {events.precision:.2f}, recall {events.recall:.2f}"
        )
    for name, (paper_f, _) in STS_UGSP_CASES.items():
        home = real_home(name, days=7)
        mains = Mains(extract(from_arrays(home.t_ms / 1000, home.mains_w).series, deltas=False), filter_noise=False)
        count = sum(map(len, extract_sequences(mains.transitions, parameters_for(mains.period_ms, {}))))
        show(
            f"sts-ugsp, {name}, first week, {count} STSs",
            paper_f,
            evaluate(home, found_loads(home, Settings("sts-ugsp"))),
        )
        pairs = cluster_pairs(mains)
        show(f"  each of {len(pairs)} cluster pairs labelled", paper_f, evaluate(home, pairs))
        printed = Settings("sts-ugsp", parameters={"merge_within": 1})
        show("  merging every small cluster, as printed", paper_f, evaluate(home, found_loads(home, printed)))
        timezone = json.loads((HOMES / name / "meta.json").read_text())["timezone"]
        show("  auto", paper_f, evaluate(home, found_loads(home, Settings(timezone=timezone))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("accuracy", "speed"))
    parser.add_argument("--nodes", type=int, default=2000, help="STSs to cluster (default: %(default)s)")
    options = parser.parse_args()
    if options.only != "speed":
        measure_accuracy()
    if options.only != "accuracy":
        if HOMES.exists():
            home, source = real_home("refit_2"), "refit_2"
        else:
            simulated = simulate_home(0, days=56, period_s=8)
            home, source = MeteredHome(simulated.t_ms, simulated.mains_w, {}), "a simulated home"
        print(f"\nSpeed on {source}, in CPU time on one thread")
        time_deltas(home)
        time_clustering(home, options.nodes)


if __name__ == "__main__":
    main()
