"""How often the judge of readings is right: on sound meters, and with each fault put into real and simulated homes."""

import argparse
import time
from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks import real_sky
from benchmarks.meter_faults import FAULTS, HARD
from benchmarks.sound_meters import SOUND, Meter
from benchmarks.stack import REFERENCE
from benchmarks.two_faults import SECOND_FAULTS, UNUSUAL_HOMES
from wattsplit.core.recording import Recording, Rows, as_rows
from wattsplit.core.span import DAY_MS, MINUTE_MS
from wattsplit.engine.judge import kinds
from wattsplit.engine.judge.sitting import Judge
from wattsplit.engine.mains import Mains
from wattsplit.engine.model import Verdict
from wattsplit.extraction import extract
from wattsplit.simulate import simulate_home
from wattsplit_shared.channel import GRID
from wattsplit_shared.tables import MINUTES

TOLERANCE = 0.01
_SLACK_W = 100


def judged(recording: Recording) -> tuple[Recording, Verdict]:
    extent = recording.extent()
    assert extent
    judge = Judge(recording.between, np.unique(recording.tracks[GRID][MINUTES]["t_ms"] // DAY_MS).tolist(), Verdict())
    return judge.read(extent), judge.verdict


def told_kinds(verdict: Verdict) -> set[str]:
    return {fault.kind for fault in verdict.faults}.difference(kinds.UNTOLD)


def kept_minutes(recording: Recording) -> Rows:
    return recording.tracks[GRID][MINUTES] if GRID in recording.tracks else as_rows(MINUTES, [])


def true_import_kwh(meter: Meter, kept_minutes_ms: np.ndarray) -> float:
    """What a sound meter would have counted in these minutes."""
    (sound,) = Meter.sound(meter.t_ms, meter.period_ms, meter.true_w).readings()
    minutes = extract([sound], deltas=False).tracks[GRID][MINUTES]
    return float(minutes["import_j"][np.isin(minutes["t_ms"], kept_minutes_ms)].sum() / 3.6e6)


def lacks_supply(meter: Meter, recording: Recording) -> bool:
    """Whether time is kept in which faulty solar or a faulty battery hides much of the home's use."""
    minutes = kept_minutes(recording)
    if not meter.kind or not meter.supplies_w or not len(minutes):
        return False
    used_w = Mains(recording).consumption.at(minutes["t_ms"] + MINUTE_MS - 1)
    return bool(np.mean(used_w < -_SLACK_W) > TOLERANCE)


def misjudgement(meter: Meter) -> str | None:
    """What the judge makes of the meter, if that is wrong."""
    recording, verdict = judged(extract(meter.readings(), deltas=False))
    found, kept = told_kinds(verdict), kept_minutes(recording)
    true_kwh = true_import_kwh(meter, kept["t_ms"])
    error = (kept["import_j"].sum() / 3.6e6 - true_kwh) / max(true_kwh, 1e-9)
    is_told_rightly = meter.kind in found if meter.kind else not found
    if abs(error) <= TOLERANCE and is_told_rightly and not lacks_supply(meter, recording):
        return None
    share = len(kept) * MINUTE_MS / (len(meter.t_ms) * meter.period_ms)
    return f"found {sorted(found)}, import {error:+.1%}, kept {share:.0%}"


def real_homes() -> Iterator[tuple[str, Meter]]:
    paths = sorted((REFERENCE / "homes").glob("*/data.parquet"))
    if not paths:
        print("The real homes are skipped: the reference material ../shared/homes is absent.")
    for path in paths:
        rows = pl.read_parquet(path, columns=["t", "mains"]).drop_nulls().drop_nans()
        t_ms = (rows["t"].to_numpy() * 1000).astype(np.int64)
        yield path.parent.name, Meter.sound(t_ms, int(np.median(np.diff(t_ms))), rows["mains"].to_numpy())


def simulated_homes(count: int) -> Iterator[tuple[str, Meter]]:
    for seed in range(count):
        home = simulate_home(seed, days=7, period_s=(5, 10, 30, 60)[seed % 4])
        yield f"simulated {seed}", Meter.sound(home.t_ms, home.period_ms, home.mains_w)


def some_days(meter: Meter, days: float, rng: np.random.Generator) -> Meter:
    count = min(int(days * DAY_MS / meter.period_ms), len(meter.t_ms))
    rows = slice(first := int(rng.integers(len(meter.t_ms) - count + 1)), first + count)
    return Meter.sound(meter.t_ms[rows], meter.period_ms, meter.true_w[rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulated", type=int, default=8, help="how many simulated homes")
    parser.add_argument("--rounds", type=int, default=3, help="weeks drawn from each home, for each case")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="part of a case's name")
    options = parser.parse_args()
    homes = [*real_homes(), *simulated_homes(options.simulated)]
    for name, meter in homes if not options.only else ():
        recording, started_s = extract(meter.readings(), deltas=False), time.process_time()
        faults = [fault for fault in judged(recording)[1].faults if fault.kind not in kinds.UNTOLD]
        days = len(meter.t_ms) * meter.period_ms / DAY_MS
        print(f"{name}: {len(faults)} faults in {days:.0f} days, {time.process_time() - started_s:.2f} s", *faults[:3])
    changes = [*SOUND, *FAULTS, *HARD, *SECOND_FAULTS, *UNUSUAL_HOMES]
    changes += real_sky.REAL_SKY if real_sky.PATH.exists() else []
    for change in (change for change in changes if options.only in change.__name__):
        wrong = []
        for number, (name, home) in enumerate(homes * options.rounds):
            rng = np.random.default_rng([options.seed, number])
            if outcome := misjudgement(change(some_days(home, 7, rng), rng)):
                wrong.append(f"    {number} {name}: {outcome}")
        runs = len(homes) * options.rounds
        print(f"{change.__name__}: {runs - len(wrong)} of {runs} right", *wrong, sep="\n", flush=True)


if __name__ == "__main__":
    main()
