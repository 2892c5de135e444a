"""A home's results, whether they sit in memory or in the database. Summaries, the API and reports read only this."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from wattsplit.core.readings import LeftOut
from wattsplit.core.recording import Recording, Rows
from wattsplit.core.span import HOUR_MS, QUARTER_MS, Span
from wattsplit.engine.judge import kinds
from wattsplit.engine.judge.mending import mended
from wattsplit.engine.judge.notes import fault_notes, left_out_notes
from wattsplit.engine.judge.phases import PHASE_LABELS
from wattsplit.engine.mains import Mains
from wattsplit.engine.model import HomeModel
from wattsplit.engine.roster import Roster, make_roster
from wattsplit.engine.settings import Settings
from wattsplit.engine.steps import Steps
from wattsplit.engine.usage import Energy, power_of
from wattsplit_shared.channel import GRID, SOLAR


class History(ABC):
    """Subclasses give results as they were stored. The public methods apply merges and dismissals to them."""

    model: HomeModel
    settings: Settings
    extent: Span | None  # from the first minute with data to the end of the last
    pending: bool = False  # whether data or corrections await analysis

    @abstractmethod
    def recording(self, span: Span) -> Recording:
        """As it was sent, with its faults."""

    @abstractmethod
    def stored_energy(self, span: Span) -> Energy:
        """At least the quarters that touch the span."""

    @abstractmethod
    def stored_runs(self, span: Span) -> Rows:
        """The runs that start in the span, in time order."""

    @abstractmethod
    def stored_pieces(self, span: Span) -> Rows:
        """The pieces, cut at the span's ends."""

    def left_out(self) -> Sequence[LeftOut]:
        """The rows that were not taken from the files that the readings came from."""
        return ()

    def switch_states(self, span: Span) -> Mapping[str, Steps]:
        """The on and off times of the devices in `settings.switched`, at least those in the span."""
        return {}

    @cached_property
    def roster(self) -> Roster:
        return make_roster(self.model, self.settings.corrections)

    def energy(self, span: Span) -> Energy:
        """Of a quarter that the span cuts, only what was used within the span."""
        span = _with_whole_end_quarters(span, self.extent)
        whole = span.rounded_out(QUARTER_MS) if span.length_ms else Span(0, 0)
        energy = self._shown_energy(whole)
        t_ms = energy.quarters["t_ms"]
        if len(cut_rows := np.flatnonzero((t_ms < span.start_ms) | (t_ms + QUARTER_MS > span.end_ms))):
            energy = Energy(energy.quarters.copy(), energy.appliance_ids, energy.appliance_kwh.copy())
        for row in cut_rows.tolist():
            self._cut_quarter(energy, row, span)
        return energy

    def runs(self, span: Span) -> Rows:
        return self._relabelled(self.stored_runs(span))

    def appliance_power(self, span: Span) -> dict[int, Steps]:
        """Each appliance that was on in the span. It draws 0 W before its first step."""
        pieces = self._relabelled(self.stored_pieces(span))
        ids = pieces["appliance_id"]
        return {int(key): power_of(pieces[ids == key]) for key in np.unique(ids)}

    def mains_power(self, span: Span) -> Steps:
        """Consumption, from a little before the span to a little after it."""
        return self.mains(span).consumption

    def notes(self, span: Span) -> tuple[str, ...]:
        """What was wrong with the readings in the span, and then what cannot be known of the home."""
        extent, zone = self.extent or Span(0, 0), self.settings.timezone
        return (
            *left_out_notes(self.left_out(), span, extent, zone),
            *fault_notes(self.model.verdict.faults, span.within(extent), zone),
            *self.model.notes,
        )

    def doubts_sign(self, span: Span | None = None) -> bool:
        """Whether the span, or any time, has a fault that trusting the grid's sign would overrule."""
        return any(
            fault.kind in kinds.OF_SIGN and fault.channel in (GRID, *PHASE_LABELS)
            for fault in self.model.verdict.faults
            if span is None or Span(fault.start_ms, fault.end_ms).within(span).length_ms
        )

    def mains(self, span: Span) -> Mains:
        """The mended recording, from a little before the span to a little after it."""
        return Mains(mended(self.recording(span.widened(HOUR_MS).rounded_out(HOUR_MS)), self.model.verdict.faults))

    def _shown_energy(self, span: Span) -> Energy:
        """Of a span of whole quarters."""
        return self.stored_energy(span).between(span).relabelled(self.roster.shown_ids)

    def _cut_quarter(self, energy: Energy, row: int, span: Span) -> None:
        """Scale each figure by how much of its own power fell within the span, so that adjacent spans add up."""
        figures, appliance_kwh = energy.quarters[row], energy.appliance_kwh[row]
        quarter = Span(int(figures["t_ms"]), int(figures["t_ms"]) + QUARTER_MS)
        inside, mains, powers = span.within(quarter), self.mains(quarter), self.appliance_power(quarter)

        def share(steps: Steps | None, otherwise: float, sign: int = 1) -> float:
            if steps is None:
                return otherwise
            positive = Steps(steps.t_ms, np.maximum(sign * steps.watts, 0.0))
            inside_j, quarter_j = positive.joules(*np.array([inside, quarter]).T)
            return inside_j / quarter_j if quarter_j > 0 else otherwise

        used, grid = mains.consumption, mains.steps_of(GRID).get(GRID)
        covered = share(Steps(used.t_ms, 1.0 * ~np.isnan(used.watts)), inside.length_ms / QUARTER_MS)
        figures["covered_s"] *= covered
        figures["total_kwh"] *= share(used, covered)
        figures["import_kwh"] *= share(grid, covered)
        figures["export_kwh"] *= share(grid, covered, sign=-1)
        figures["solar_kwh"] *= share(mains.steps_of(SOLAR).get(SOLAR), covered)
        appliance_kwh *= [share(powers.get(key), covered) for key in energy.appliance_ids.tolist()]
        appliance_kwh *= min(figures["total_kwh"] / max(appliance_kwh.sum(), 1e-12), 1.0)
        room_kwh = max(figures["total_kwh"] - appliance_kwh.sum(), 0.0)
        figures["always_on_kwh"] = min(figures["always_on_kwh"] * covered, room_kwh)

    def _relabelled(self, rows: Rows) -> Rows:
        rows = rows.copy()
        rows["appliance_id"] = self.roster.shown_ids(rows["appliance_id"])
        return rows[rows["appliance_id"] > 0]


def _with_whole_end_quarters(span: Span, extent: Span | None) -> Span:
    """A span that holds the first or last reading holds all the energy of that reading's quarter."""
    if extent is None or not span.within(extent).length_ms:
        return span
    whole = extent.rounded_out(QUARTER_MS)
    return Span(
        whole.start_ms if span.start_ms <= extent.start_ms else span.start_ms,
        whole.end_ms if span.end_ms >= extent.end_ms else span.end_ms,
    )
