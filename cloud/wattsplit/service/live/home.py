"""One household's live state, and what each piece of news makes it tell Home Assistant. No I/O."""

from dataclasses import dataclass

from msgspec import Struct, field

from wattsplit.core.span import MINUTE_MS, SECOND_MS, Span
from wattsplit.results.findings.finding import Finding
from wattsplit.results.history import History
from wattsplit.service.live.catalogue import Catalogue, make_catalogue
from wattsplit.service.live.counters import ALWAYS_ON_COUNTER, Counters, hear
from wattsplit.service.live.home_assistant import Site
from wattsplit.service.live.messages import Health, Live, Outgoing, Relayed, watch
from wattsplit.service.live.now import Now, describe
from wattsplit.service.live.settling import Settled, settle
from wattsplit.service.live.tracker import STALE_MS, Tracker

_LONGEST_DELAY_MS = 5 * MINUTE_MS  # beyond it a message is a replay, or has waited in a broker's queue
_RELAY_EVERY_MS = 30 * SECOND_MS  # when nothing switches
_RELAY_LOST_MS = 16 * MINUTE_MS  # three health reports
_SUBSCRIBING_S = 3
_MAX_COUNTERS = 1000


class Present(Struct):
    """What changes with every message."""

    tracker: Tracker = field(default_factory=Tracker)
    heard: list[Span] = []
    relay_id: str = ""  # the agent that reaches Home Assistant
    relay_seen_ms: int = 0
    relayed_ms: int = 0


@dataclass
class Home:
    household_id: str
    present: Present
    catalogue: Catalogue
    ledger: Counters

    def now(self, now_ms: int) -> Now:
        return describe(self.present.tracker, self.catalogue, now_ms)

    def is_live(self, now_ms: int) -> bool:
        return self.present.tracker.t_ms > now_ms - STALE_MS

    def take_live(self, message: Live, now_ms: int) -> list[Outgoing]:
        if abs(now_ms - message.t_ms) > _LONGEST_DELAY_MS:
            return []
        present = self.present
        loads_before = len(present.tracker.loads)
        present.tracker.take(self.catalogue.mending.applied_to(message), self.catalogue)
        if self.is_live(now_ms):
            present.heard = hear(present.heard, present.tracker.t_ms)
        switched = message.steps or len(present.tracker.loads) != loads_before
        if not present.relay_id or not (switched or now_ms - present.relayed_ms >= _RELAY_EVERY_MS):
            return []
        present.relayed_ms = now_ms
        return self._relay(self._site.state(self.now(now_ms)))

    def take_health(self, agent_id: str, health: Health, now_ms: int) -> list[Outgoing]:
        present = self.present
        if not (health.online and health.home_assistant):
            if agent_id == present.relay_id:
                # A last will can overtake the next connection's greeting, so it only lets another agent take over.
                present.relay_id, present.relay_seen_ms = "" if health.online else agent_id, 0
            return []
        takes_over = health.resend or now_ms - present.relay_seen_ms > _RELAY_LOST_MS
        if not takes_over and agent_id != present.relay_id:
            return []
        present.relay_id, present.relay_seen_ms = agent_id, now_ms
        published_wh = self._site.published_wh(health.counters or {}) if len(self.ledger.wh) < _MAX_COUNTERS else {}
        restored = self.ledger.catch_up(published_wh)
        if not (takes_over or restored):
            return []
        # Every appliance that ever had a counter, in case a removal was missed.
        return self._announce({ALWAYS_ON_COUNTER, *self.catalogue.appliances, *self.ledger.wh}, now_ms)

    def take_analysis(self, history: History, now_ms: int, longest_pause_ms: int) -> list[Outgoing]:
        former, self.catalogue = self.catalogue, make_catalogue(history)
        before, after = former.appliances, self.catalogue.appliances
        if former.mending.reversed_labels != self.catalogue.mending.reversed_labels:
            self.present.tracker = Tracker()  # its levels and loads are from readings with the other sign
        if self.is_live(now_ms):
            settle(self.present.tracker, Settled.of(history), self.catalogue)
        self.ledger.count(history, self.present.heard, now_ms, longest_pause_ms)
        renamed = {key for key in before.keys() & after.keys() if before[key].name != after[key].name}
        return self._announce(renamed | (before.keys() ^ after.keys()), now_ms)

    def alert(self, findings: list[Finding]) -> list[Outgoing]:
        return self._relay([self._site.alert(finding) for finding in findings])

    def _announce(self, keys: set[int], now_ms: int) -> list[Outgoing]:
        """These devices, then every counter, then the state."""
        site = self._site
        wh = {key: self.ledger.wh.get(key, 0) for key in (ALWAYS_ON_COUNTER, *self.catalogue.appliances)}
        outgoing = self._relay([*site.discovery(self.catalogue, keys), *site.energy(wh), *site.state(self.now(now_ms))])
        if not (keys and outgoing):
            return outgoing
        # A new entity subscribes too late for this state, so ask for readings that bring another in a few seconds.
        self.present.relayed_ms = now_ms - _RELAY_EVERY_MS + _SUBSCRIBING_S * SECOND_MS
        return [*outgoing, watch(site.agent_id)]

    def _relay(self, messages: list[Relayed]) -> list[Outgoing]:
        return self._site.relay(messages) if self.present.relay_id else []

    @property
    def _site(self) -> Site:
        return Site(self.household_id, self.present.relay_id)
