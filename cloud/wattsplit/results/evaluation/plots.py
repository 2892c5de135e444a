"""Pictures of an evaluation. They need the extra `plots`."""

from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import matplotlib
import numpy as np
from matplotlib.dates import AutoDateLocator, DateFormatter
from matplotlib.figure import Figure

from wattsplit.core.span import DAY_MS
from wattsplit.results.evaluation.scoring import Evaluation

# Without parse_math, a name stays text even with dollar signs in it.
PLAIN_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
_TRUE_COLOUR, _FOUND_COLOUR = "#a9b7c6", "#c2410c"
_WIDTH_IN = 11


def write_plots(evaluation: Evaluation, folder: Path, timezone: str) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / "power.png", folder / "energy.png"]
    with matplotlib.rc_context(PLAIN_STYLE):
        _power_figure(evaluation, ZoneInfo(timezone)).savefig(paths[0], dpi=110)
        _energy_figure(evaluation).savefig(paths[1], dpi=110)
    return paths


def _power_figure(evaluation: Evaluation, zone: ZoneInfo) -> Figure:
    """Each appliance in the 24 hours in which it truly used most, so that no day is picked by its score."""
    figure = Figure(figsize=(_WIDTH_IN, 0.6 + 1.8 * len(evaluation.appliances)), layout="constrained")
    panels = figure.subplots(len(evaluation.appliances), squeeze=False)[:, 0]
    for panel, (name, result) in zip(panels, evaluation.appliances.items(), strict=True):
        truth = result.truth
        day = (truth.t_ms - truth.t_ms[0]) // DAY_MS
        shown = day == np.bincount(day, truth.watts * truth.seconds).argmax()
        times = truth.t_ms[shown].astype("datetime64[ms]")
        panel.fill_between(times, truth.watts[shown], step="post", color=_TRUE_COLOUR, linewidth=0.6, label="true")
        found_w = result.found.at(truth.t_ms[shown], 0.0)
        panel.step(times, found_w, where="post", color=_FOUND_COLOUR, linewidth=0.9, label="found")
        panel.xaxis.set_major_locator(AutoDateLocator(tz=zone))
        panel.xaxis.set_major_formatter(DateFormatter("%H:%M", tz=zone))
        panel.margins(x=0)
        start, scores = datetime.fromtimestamp(truth.t_ms[shown][0] / 1000, zone), result.scores
        panel.set_title(f"{name}: F {scores.events.f_measure:.2f}, Acc {scores.acc:.2f}", loc="left")
        panel.set_title(f"from {start:%d %b %Y, %H:%M}", loc="right", fontsize="small")
        panel.set_ylabel("W")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False)
    figure.suptitle("Power on each appliance's busiest day (scores are for the whole file)", x=0.01, ha="left")
    return figure


def _energy_figure(evaluation: Evaluation) -> Figure:
    results, rows = evaluation.appliances.values(), np.arange(len(evaluation.appliances) + 1)
    figure = Figure(figsize=(_WIDTH_IN, 1.2 + 0.55 * len(rows)), layout="constrained")
    panel = figure.subplots()
    for label, colour, offset, kwh in (
        ("true", _TRUE_COLOUR, -0.2, [result.truth.kwh for result in results]),
        ("found", _FOUND_COLOUR, 0.2, [result.scores.kwh for result in results]),
    ):
        percent = 100 * np.array([*kwh, max(evaluation.mains_kwh - sum(kwh), 0.0)]) / max(evaluation.mains_kwh, 1e-9)
        panel.bar_label(panel.barh(rows + offset, percent, 0.4, color=colour, label=label), fmt="{:.1f} %", padding=3)
    panel.set_yticks(rows, [*evaluation.appliances, "everything else"])
    panel.invert_yaxis()
    panel.set_title(f"Shares of the {evaluation.mains_kwh:.1f} kWh in the mains", loc="left")
    panel.set_xlabel("%")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure
