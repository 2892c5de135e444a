"""The little that live state needs to know of a home's analysis."""

from msgspec import Struct, field

from wattsplit.core.span import DAY_MS, QUARTER_MS, Span
from wattsplit.engine.model import Supply
from wattsplit.results.history import History
from wattsplit.service.live.mending import Mending


class Entry(Struct, array_like=True):
    name: str
    type: str
    states: list[tuple[float, float, float]]  # watts, duration in seconds, runs a day


class Catalogue(Struct):
    appliances: dict[int, Entry] = {}
    submeter_ids: dict[str, int] = {}  # by channel label
    always_on_w: float = 0.0
    supply: Supply = Supply()
    mending: Mending = field(default_factory=Mending)


def make_catalogue(history: History) -> Catalogue:
    roster = history.roster
    appliances = {
        key: Entry(one.name, one.type, [(state.watts, state.duration_s, state.runs_per_day) for state in one.states])
        for key, one in roster.appliances.items()
    }
    submeter_ids = {label: roster.shown_as(key) or 0 for label, key in history.model.submeter_ids.items()}
    always_on_w, mean_w = _latest_levels_w(history)
    return Catalogue(appliances, submeter_ids, always_on_w, history.model.supply, Mending.of(history, mean_w))


def _latest_levels_w(history: History) -> tuple[float, float]:
    """Always-on, and all consumption."""
    if history.extent is None:
        return 0.0, 0.0
    latest = Span(history.extent.end_ms - DAY_MS // 4, history.extent.end_ms)
    quarters = history.energy(latest.rounded_out(QUARTER_MS)).quarters
    watts_per_kwh = 3.6e6 / max(quarters["covered_s"].sum(), 1.0)
    return float(quarters["always_on_kwh"].sum() * watts_per_kwh), float(quarters["total_kwh"].sum() * watts_per_kwh)
