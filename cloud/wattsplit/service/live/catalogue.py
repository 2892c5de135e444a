"""The little that live state needs to know of a home's analysis."""

from msgspec import Struct

from wattsplit.core.span import DAY_MS, QUARTER_MS, Span
from wattsplit.engine.model import Supply
from wattsplit.results.history import History


class Entry(Struct, array_like=True):
    name: str
    type: str
    states: list[tuple[float, float, float]]  # watts, duration in seconds, runs a day


class Catalogue(Struct):
    appliances: dict[int, Entry] = {}
    submeter_ids: dict[str, int] = {}  # by channel label
    always_on_w: float = 0.0
    supply: Supply = Supply()


def make_catalogue(history: History) -> Catalogue:
    roster = history.roster
    appliances = {
        key: Entry(one.name, one.type, [(state.watts, state.duration_s, state.runs_per_day) for state in one.states])
        for key, one in roster.appliances.items()
    }
    submeter_ids = {label: roster.shown_as(key) or 0 for label, key in history.model.submeter_ids.items()}
    return Catalogue(appliances, submeter_ids, _always_on_w(history), history.model.supply)


def _always_on_w(history: History) -> float:
    if history.extent is None:
        return 0.0
    latest = Span(history.extent.end_ms - DAY_MS // 4, history.extent.end_ms)
    quarters = history.energy(latest.rounded_out(QUARTER_MS)).quarters
    return float(quarters["always_on_kwh"].sum() * 3.6e6 / max(quarters["covered_s"].sum(), 1.0))
