"""Whether outages that nothing marks are told from steady loads, in change-only logs made from the real homes."""

import argparse
from dataclasses import dataclass
from itertools import product

import numpy as np

from benchmarks.readings import TOLERANCE, real_homes, simulated_homes, some_days
from benchmarks.sound_meters import Meter, untouched, with_a_long_charge
from wattsplit.core.arrays import Flags, Floats
from wattsplit.core.span import HOUR_MS, MINUTE_MS
from wattsplit.engine.steps import Steps
from wattsplit.files.holding import with_holding
from wattsplit.files.trace import LoggedSeries


@dataclass(frozen=True)
class Outages:
    count: int
    shortest_ms: int = MINUTE_MS
    longest_ms: int = MINUTE_MS


_LEAST_CHANGES_W = (2, 10, 50)
_CASES = {
    "No outage": (untouched, Outages(0)),
    "No outage, and a car that charges for hours": (with_a_long_charge, Outages(0)),
    "20 outages of 5 minutes to 3 hours": (untouched, Outages(20, 5 * MINUTE_MS, 3 * HOUR_MS)),
    "200 outages of 2 to 20 minutes": (untouched, Outages(200, 2 * MINUTE_MS, 20 * MINUTE_MS)),
}


@dataclass(frozen=True)
class Outcome:
    error: float  # of the energy, in the time that is kept
    lost: float  # the share of the energy that was logged, and is taken for an outage


def _logged_rows(watts: Floats, is_away: Flags, least_change_w: float) -> list[int]:
    """A logger writes its first reading after an outage, whatever that is."""
    rows, last_w = [], np.inf
    for row, (now_w, away) in enumerate(zip(watts.tolist(), is_away.tolist(), strict=True)):
        if away:
            last_w = np.inf
        elif abs(now_w - last_w) >= least_change_w:
            rows.append(row)
            last_w = now_w
    return rows


def trial(meter: Meter, least_change_w: float, outages: Outages, rng: np.random.Generator) -> Outcome | None:
    """None if the log is not taken for change-only, so that all its silences are gaps."""
    t_ms, watts = meter.t_ms[0] + meter.period_ms * np.arange(len(meter.t_ms)), meter.true_w
    is_away = np.zeros(len(t_ms), np.bool_)
    for length_ms in outages.shortest_ms * (outages.longest_ms / outages.shortest_ms) ** rng.random(outages.count):
        is_away[(first := rng.integers(len(t_ms))) : first + int(length_ms / meter.period_ms)] = True
    rows = _logged_rows(watts, is_away, least_change_w)
    read = with_holding(LoggedSeries(t_ms[rows], watts[rows]), "power", [])
    if not read.on_change:
        return None
    read_w = Steps(read.t_ms, read.values.astype(np.float64)).at(t_ms)
    kept = ~np.isnan(read_w)
    held_w = np.where(is_away, watts, Steps(t_ms[rows], watts[rows]).at(t_ms))  # the least change is no fault
    return Outcome(read_w[kept].sum() / held_w[kept].sum() - 1, watts[~kept & ~is_away].sum() / watts.sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulated", type=int, default=8, help="how many simulated homes")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    weeks = list(product((home for _, home in (*real_homes(), *simulated_homes(options.simulated))), _LEAST_CHANGES_W))
    print("| Case | Weeks within 1 % | Error, mean and worst | Logged energy left out, mean and worst |")
    for case, (change, outages) in _CASES.items():
        outcomes = []
        for number, (home, least_change_w) in enumerate(weeks):
            rng = np.random.default_rng([options.seed, number])
            outcomes.append(trial(change(some_days(home, 7, rng), rng), least_change_w, outages, rng))
        errors, lost = np.transpose([(abs(one.error), one.lost) for one in outcomes if one])
        print(
            f"| {case} | {np.count_nonzero(errors <= TOLERANCE)} of {len(errors)} "
            f"| {errors.mean():.1%}, {errors.max():.0%} | {lost.mean():.1%}, {lost.max():.0%} |"
        )


if __name__ == "__main__":
    main()
