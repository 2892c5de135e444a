"""A home's results, whether they sit in memory or in the database. Summaries, the API and reports read only this."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from wattsplit.engine.mains import Mains
from wattsplit.engine.model import HomeModel
from wattsplit.engine.roster import Roster, make_roster
from wattsplit.engine.settings import Settings
from wattsplit.engine.steps import Steps
from wattsplit.engine.usage import Energy, power_of
from wattsplit.recording import Recording, Rows
from wattsplit.span import HOUR_MS, QUARTER_MS, Span


class History(ABC):
    """Subclasses give results as they were stored. The public methods apply merges and dismissals to them."""

    model: HomeModel
    settings: Settings
    extent: Span | None  # from the first minute with data to the end of the last
    pending: bool = False  # whether data or corrections await analysis

    @abstractmethod
    def recording(self, span: Span) -> Recording: ...

    @abstractmethod
    def stored_energy(self, span: Span) -> Energy:
        """At least the quarters that touch the span."""

    @abstractmethod
    def stored_runs(self, span: Span) -> Rows:
        """The runs that start in the span, in time order."""

    @abstractmethod
    def stored_pieces(self, span: Span) -> Rows:
        """The pieces, cut at the span's ends."""

    @cached_property
    def roster(self) -> Roster:
        return make_roster(self.model, self.settings.corrections)

    def energy(self, span: Span) -> Energy:
        span = _with_whole_end_quarters(span, self.extent)
        return self.stored_energy(span).between(span).relabelled(self.roster.shown_as)

    def runs(self, span: Span) -> Rows:
        return self._relabelled(self.stored_runs(span))

    def appliance_power(self, span: Span) -> dict[int, Steps]:
        """Each appliance that was on in the span. It draws 0 W before its first step."""
        pieces = self._relabelled(self.stored_pieces(span))
        ids = pieces["appliance_id"]
        return {int(key): power_of(pieces[ids == key]) for key in np.unique(ids)}

    def mains_power(self, span: Span) -> Steps:
        """Consumption, from a little before the span to a little after it."""
        return Mains(self.recording(span.widened(HOUR_MS).rounded_out(HOUR_MS))).consumption

    def _relabelled(self, rows: Rows) -> Rows:
        ids, where = np.unique(rows["appliance_id"], return_inverse=True)
        rows = rows.copy()
        rows["appliance_id"] = np.array([self.roster.shown_as(int(key)) or 0 for key in ids], np.int64)[where]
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
