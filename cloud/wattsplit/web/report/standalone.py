"""The whole report as one HTML file, which needs no server and no network."""

import base64
import zlib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from wattsplit.core.errors import InputError
from wattsplit.core.span import DAY_MS, Span
from wattsplit.results.findings import find
from wattsplit.results.history import History
from wattsplit.results.tariffs import Tariffs
from wattsplit.results.views.habits import habits
from wattsplit.results.views.overview import make_overview
from wattsplit.results.views.periods import choose_period
from wattsplit.results.views.power import power_series
from wattsplit.results.views.runs import describe_runs
from wattsplit.web.report.rendering import STATIC, home_context, render

_RUNS_LISTED = 5
# The timeline's levels, as (length, points): all of the history, and its last days more and more finely.
_LEVELS = ((None, 12_000), (14 * DAY_MS, 20_160), (DAY_MS, 8_640))
_TIMELINE_BYTES = 130_000
_SCRIPTS = ("vendor/uPlot.iife.min.js", "charts.js", "timeline.js")


def write_report(
    history: History, path: Path | str, *, title: str, understood: Sequence[str] = (), tariffs: Tariffs | None = None
) -> None:
    """`understood` says how the log was read. Without tariffs the report has energy and no money."""
    if history.extent is None:
        raise InputError("there are no readings to report on")
    extent, tariffs = history.extent, tariffs or Tariffs()
    context = home_context(history, tariffs)
    overview = make_overview(history, tariffs, choose_period(context["clock"], extent, "all"), extent.end_ms)
    runs = history.runs(extent)[::-1]
    page = render(
        "standalone.html",
        **context,
        served=False,
        editable=False,
        title=title,
        understood=understood,
        overview=overview,
        findings=find(history, tariffs, extent.end_ms),
        all_habits=habits(history, overview.ledger, list(history.roster.appliances)),
        all_runs={
            key: describe_runs(history, tariffs, runs[runs["appliance_id"] == key][:_RUNS_LISTED])
            for key in history.roster.appliances
        },
        view=Span(extent.end_ms - DAY_MS, extent.end_ms).within(extent),
        levels=_packed_levels(history, extent),
        style=(STATIC / "report.css").read_text(encoding="utf-8"),
        scripts=[(STATIC / name).read_text(encoding="utf-8") for name in _SCRIPTS],
    )
    Path(path).write_text(page, encoding="utf-8")


def _packed_levels(history: History, extent: Span) -> str:
    """Power series as deflated JSON in base 64. Those of a very busy home are made coarser until they fit."""
    coarser = 1
    while True:
        wanted = {Span(extent.end_ms - (ms or extent.length_ms), extent.end_ms).within(extent): n for ms, n in _LEVELS}
        levels = [power_series(history, span, points // coarser) for span, points in wanted.items()]
        packed = zlib.compress(msgspec.json.encode(levels))
        if len(packed) <= _TIMELINE_BYTES:
            return base64.b64encode(packed).decode()
        coarser *= 2
