"""The default engine's accuracy on the sub-metered homes in ../shared. docs/engine.md explains each part."""

import argparse
import re
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.scoring import Trial, means, scorer
from benchmarks.stack import HOMES
from wattsplit.core.kinds import TYPE_NAMES, UNKNOWN
from wattsplit.core.span import DAY_MS, HOUR_MS, Span
from wattsplit.engine.auto import detection, method, pairing, recognition
from wattsplit.engine.model import HomeModel
from wattsplit.engine.pipeline import update
from wattsplit.engine.settings import Correction
from wattsplit.engine.usage import Usage
from wattsplit.results.analysis import Analysis
from wattsplit.simulate.catalogue import KINDS
from wattsplit.simulate.meter import Meter, solar_w
from wattsplit.simulate.parts import DAY_S, Workshop

_LONGEST_FED_DAYS = 40


def _row(label: str, values: Any) -> None:
    print(f"| {label} | " + " | ".join(f"{a:.2f} / {b:.2f}" for a, b in np.reshape(values, (-1, 2))) + " |", flush=True)


def homes(trials: list[Trial]) -> None:
    print("| Home | matched | named | share of energy named / in any appliance or always-on |")
    rows = []
    for trial in trials:
        analysis = trial.analyse(trial.record())
        summary = analysis.summary()
        named = sum(one.kwh for one in summary.appliances if one.type != UNKNOWN) / summary.total_kwh
        rows.append([*means(trial.scores(analysis.series())), named, 1 - summary.other_kwh / summary.total_kwh])
        _row(trial.name, rows[-1])
    _row("mean", np.mean(rows, axis=0))


def stages(trials: list[Trial]) -> None:
    def first_look(trace: Any, bursts: Any, networks: Any, hint: float) -> Any:
        return networks["burst"].probabilities(recognition.burst_features(trace, bursts, hint))

    without = {
        "later pairing passes": (pairing, "PASSES", pairing.PASSES[:1]),
        "spreading over the graphs": (detection, "recognise", first_look),
        "fridge chains": (detection, "find_chains", lambda *_: []),
        "the slow trace's remainder": (method, "share_out", lambda *_: {}),
        "the time zone's hint": (method, "voltage_hint", lambda _: 0.0),
    }
    print("| Without | matched | named |")
    for label, (module, name, stand_in) in without.items():
        with patch.object(module, name, stand_in):
            _row(
                label,
                np.mean([means(trial.scores(trial.analyse(trial.record()).series())) for trial in trials], axis=0),
            )


def _true_share(trial: Trial, watts: np.ndarray, true_w: np.ndarray) -> float:
    """The share of a load's energy that comes while the sub-meter shows at least half as much."""
    return float((watts * (true_w > watts / 2)) @ trial.home.seconds / max(watts @ trial.home.seconds, 1))


def names(trials: list[Trial]) -> None:
    right, shown, covered, scored, unverifiable = 0, 0, 0, 0, 0
    for trial in trials:
        analysis = trial.analyse(trial.record())
        power_w, found = trial.power_w(analysis), set()
        for one in analysis.summary().appliances:
            family = scorer().family(one.type)
            if one.confident and one.id in power_w:
                owners = [
                    f for f in trial.scored_families() if _true_share(trial, power_w[one.id], trial.truth_w(f)) > 0.5
                ]
                if not owners and family not in trial.scored_families():
                    unverifiable += 1
                    continue
                shown, right = shown + 1, right + (family in owners)
                found |= {family} & set(owners)
                if family not in owners:
                    print(f"{trial.name}: {one.name} ({one.confidence}) is not the sub-metered one. {one.reason}")
        covered, scored = covered + len(found), scored + len(trial.scored_families())
    print(f"Confident names: {right} of {shown} right, {unverifiable} more without a sub-meter to check them by.")
    print(f"They cover {covered} of the {scored} scored appliances that have a type.")


def _one_correction(trial: Trial, analysis: Analysis, family: str, number: int) -> Correction | None:
    """What a household would do: name the largest load that is this appliance, or else unname one that is not."""
    true_w, seconds = trial.truth_w(family), trial.home.seconds
    kind = next(kind for kind in TYPE_NAMES if scorer().family(kind) == family)
    gains = {}
    for key, watts in trial.power_w(analysis).items():
        named = scorer().family(analysis.roster.appliances[key].type) == family
        gains[key, named] = (1 - 2 * named) * (2 * _true_share(trial, watts, true_w) - 1) * (watts @ seconds)
    key, named = max(gains, key=gains.__getitem__)
    return Correction(number, "set_type", key, type=UNKNOWN if named else kind) if gains[key, named] > 0 else None


def corrections(trials: list[Trial]) -> None:
    rows = []
    for trial in trials:
        recording = trial.record()
        analysis = trial.analyse(recording)
        made = (_one_correction(trial, analysis, family, i + 1) for i, family in enumerate(trial.scored_families()))
        typed = [s for s in trial.scores(analysis.series()) if s.protocol == "named" or scorer().family(s.appliance)]
        after = trial.scores(trial.analyse(recording, *filter(None, made), before=analysis).series())
        rows.append([*means(typed), *means(after)[2:]])
    print("| | matched, typed appliances | named | named after one correction each |")
    _row("mean", np.mean(rows, axis=0))


def _added(trial: Trial, seed: int) -> tuple[Workshop, Meter]:
    t_s = trial.home.t - trial.home.t[0] // DAY_S * DAY_S
    low_voltage = recognition.voltage_hint(trial.settings.timezone) > 0
    return Workshop(np.random.default_rng(seed), t_s[-1] / DAY_S, low_voltage), Meter(t_s)


def slow_loads(trials: list[Trial]) -> None:
    for kind in ("ev_charger", "heat_pump"):
        errors = {}
        for seed, trial in enumerate(trial for trial in trials if kind not in trial.home.table):
            shop, meter = _added(trial, seed)
            watts = meter.read(KINDS[kind].make(shop))
            found_kwh = sum(
                one.kwh for one in trial.analyse(trial.record(watts)).summary().appliances if one.type == kind
            )
            errors[trial.name] = found_kwh / (watts @ trial.home.seconds / 3.6e6) - 1
        within = sum(abs(error) <= 0.15 for error in errors.values())
        print(
            f"Simulated {kind}: named and within 15 % in {within} of {len(errors)}:",
            *(f"{k} {e:+.0%}" for k, e in errors.items()),
        )


def solar(trials: list[Trial]) -> None:
    rows = []
    for seed, trial in enumerate(trials):
        recordings = trial.record(), trial.record(-solar_w(*_added(trial, seed), 4000))
        with patch("sys.stderr"):  # the scorer remarks that loads exceed a net meter
            rows.append([means(trial.scores(trial.analyse(recording).series())) for recording in recordings])
    _row("no solar", np.mean(rows, axis=0)[0])
    _row("4 kW of simulated solar, net meter only", np.mean(rows, axis=0)[1])


def first_days(trials: list[Trial]) -> None:
    for trial in (trial for trial in trials if trial.period_s <= 10):
        recording, first_ms = trial.record(), int(trial.t_ms[0])
        spans = (Span(first_ms, first_ms + hours * HOUR_MS) for hours in range(6, 97, 6))
        named = (
            span
            for span in spans
            if any(a.type == "fridge" for a in trial.analyse(recording.between(span)).model.appliances)
        )
        print(
            f"{trial.name}: fridge named after",
            next((f"{span.length_ms // HOUR_MS} h" for span in named), "more than 4 days"),
        )


def hourly(trials: list[Trial]) -> None:
    rows = []
    for trial in (trial for trial in trials if trial.home.meta["days"] <= _LONGEST_FED_DAYS):
        recording, model, stored = trial.record(), HomeModel(), {}
        fed, hours = trial.analyse(recording), np.unique(trial.t_ms // HOUR_MS)
        whole = means(trial.scores(fed.series()))
        for count, hour in enumerate(hours.tolist(), start=1):
            new, days = Span(hour * HOUR_MS, (hour + 1) * HOUR_MS), np.unique(hours[:count] // 24).tolist()
            for step in update(recording.between(Span(0, new.end_ms)).between, days, new, model, trial.settings):
                model = step.model
                for day in days:
                    if step.usage and step.usage.span.start_ms <= day * DAY_MS < step.usage.span.end_ms:
                        stored[day] = step.usage.between(Span(day * DAY_MS, (day + 1) * DAY_MS))
        with patch.multiple(fed, model=model, _usage=Usage.join([stored[day] for day in sorted(stored)])):
            del fed.roster
            rows.append([*whole[2:], *means(trial.scores(fed.series()))[2:]])
        _row(f"{trial.name}, named: whole file, hour by hour", rows[-1])
    _row("mean", np.mean(rows, axis=0))


PARTS: dict[str, Callable[[list[Trial]], None]] = {
    part.__name__: part for part in (homes, stages, names, corrections, slow_loads, solar, first_days, hourly)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--only", default="", metavar="REGEX", help="the homes to use")
    options = parser.parse_args()
    folders = [meta.parent for meta in sorted(HOMES.glob("*/meta.json")) if re.search(options.only, meta.parent.name)]
    if not folders:
        print("Skipped: there are no such homes in ../shared/homes.")
        return
    trials = [Trial(folder) for folder in folders]
    for name in options.parts or PARTS:
        print(f"\n## {name}")
        PARTS[name](trials)


if __name__ == "__main__":
    main()
