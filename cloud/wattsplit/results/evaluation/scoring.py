"""A whole evaluation, and its forms for people and for scripts."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

import numpy as np

from wattsplit.core.errors import InputError
from wattsplit.engine.steps import Steps
from wattsplit.engine.usage import JOULES_PER_KWH
from wattsplit.results.evaluation.home import MeteredHome
from wattsplit.results.evaluation.labelling import add_up, label_by_name, label_from_submeters
from wattsplit.results.evaluation.metrics import EventCounts, Scores, Truth, percent_noisy

_LEAST_TOLERANCE_MS = 30_000
_LONGEST_TOLERANCE_S = 86_400
_HEADINGS = {
    "precision": "Precision",
    "recall": "Recall",
    "f_measure": "F",
    "acc": "Acc",
    "mae_w": "MAE W",
    "sae": "SAE",
    "sample_f1": "Sample F1",
}


@dataclass(frozen=True)
class ApplianceResult:
    truth: Truth
    loads: list[str]
    found: Steps
    scores: Scores
    nothing: Scores  # for reporting 0 W throughout
    percent_noisy: float  # with this appliance as the only known one


@dataclass(frozen=True)
class Evaluation:
    appliances: dict[str, ApplianceResult]
    by_name: bool
    unused: list[str]  # sub-meters that never switch, and so cannot be scored
    mains_kwh: float
    percent_noisy: float

    @property
    def all_events(self) -> EventCounts:
        return EventCounts(*map(sum, zip(*(result.scores.events for result in self.appliances.values()), strict=True)))

    def as_json(self) -> dict[str, Any]:
        rows: list[dict[str, Any]] = [
            {
                "name": name,
                "loads": result.loads,
                "on_w": result.truth.on_w,
                "true_kwh": result.truth.kwh,
                "percent_noisy": result.percent_noisy,
                **_flat(result.scores),
                "nothing": _flat(result.nothing),
            }
            for name, result in self.appliances.items()
        ]
        return {
            "labels": "names" if self.by_name else "submeters",
            "mains_kwh": self.mains_kwh,
            "percent_noisy": self.percent_noisy,
            "all_events_f_measure": self.all_events.f_measure,
            "mean": {key: fmean(row[key] for row in rows) for key in _HEADINGS},
            "mean_nothing": {key: fmean(row["nothing"][key] for row in rows) for key in _HEADINGS},
            "appliances": rows,
            "unused": self.unused,
        }

    def as_text(self) -> str:
        whole = self.as_json()
        lines = [["Appliance", *_HEADINGS.values(), "%-NM", "Events", "True kWh", "Found kWh"]]
        for row in whole["appliances"]:
            rest = f"{row['percent_noisy']:.0f}", str(row["true_events"]), f"{row['true_kwh']:.1f}", f"{row['kwh']:.1f}"
            lines.append([row["name"], *_cells(row, row["nothing"]), *rest])
        lines.append(["Mean", *_cells(whole["mean"], whole["mean_nothing"]), "", "", "", ""])
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = [
            "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip() for line in lines
        ]
        notes = [
            "In brackets: the score for reporting nothing, whose precision, recall, F and sample F1 are 0.",
            f"F over all events: {self.all_events.f_measure:.2f}. "
            f"%-NM with all these appliances known: {self.percent_noisy:.0f}.",
            "Loads count under their own names."
            if self.by_name
            else "Loads were labelled from these same sub-meters, so this measures separation and not naming.",
            *([f"Not scored, as they never switch: {', '.join(self.unused)}."] if self.unused else []),
        ]
        return "\n".join([*table, "", *notes])


def evaluate(
    home: MeteredHome,
    loads: Mapping[str, Steps],
    *,
    by_name: bool = False,
    on_w: Mapping[str, float] | None = None,
    tolerance_s: float | None = None,
) -> Evaluation:
    """Score the loads. `on_w` overrides the power above which an appliance is on."""
    thresholds_w = {name.casefold(): watts for name, watts in (on_w or {}).items()}
    if strangers := thresholds_w.keys() - {name.casefold() for name in home.submeters_w}:
        raise InputError(f"a threshold is given for {min(strangers)!r}, which is not among the sub-meters")
    if tolerance_s is None:
        tolerance_ms = max(2 * home.period_ms, _LEAST_TOLERANCE_MS)
    elif 0 < tolerance_s <= _LONGEST_TOLERANCE_S:
        tolerance_ms = round(1000 * tolerance_s)
    else:
        raise InputError(f"the tolerance must be a positive number of seconds, {_LONGEST_TOLERANCE_S:,} at most")
    nothing = add_up([])
    truths = {
        name: Truth(home.t_ms, home.seconds, watts, tolerance_ms, thresholds_w.get(name.casefold()))
        for name, watts in home.submeters_w.items()
    }
    truths = {name: truth for name, truth in truths.items() if truth.count_events(nothing).true}
    if not truths:
        raise InputError("no sub-meter ever switches on or off, so there is nothing to score against")
    labels = label_by_name(loads, home.submeters_w) if by_name else label_from_submeters(loads, truths)
    results = {}
    for name, truth in truths.items():
        found = add_up(loads[key] for key in labels[name])
        noisy = percent_noisy(home.mains_w, home.submeters_w[name], home.seconds)
        results[name] = ApplianceResult(truth, labels[name], found, truth.score(found), truth.score(nothing), noisy)
    known_w = sum((np.nan_to_num(home.submeters_w[name]) for name in truths), np.zeros(len(home.t_ms)))
    return Evaluation(
        results,
        by_name,
        [name for name in home.submeters_w if name not in truths],
        float(np.maximum(home.mains_w, 0.0) @ home.seconds) / JOULES_PER_KWH,
        percent_noisy(home.mains_w, known_w, home.seconds),
    )


def _flat(scores: Scores) -> dict[str, float]:
    events = scores.events
    return {
        **{key: value for key, value in asdict(scores).items() if key != "events"},
        "precision": events.precision,
        "recall": events.recall,
        "f_measure": events.f_measure,
        "hits": events.hits,
        "found_events": events.found,
        "true_events": events.true,
    }


def _cells(scores: Mapping[str, float], nothing: Mapping[str, float]) -> list[str]:
    digits = {key: 1 if key == "mae_w" else 2 for key in _HEADINGS}
    return [
        f"{scores[key]:.{digits[key]}f}" + (f" ({nothing[key]:.{digits[key]}f})" if nothing[key] else "")
        for key in _HEADINGS
    ]
