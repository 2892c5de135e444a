"""The few things about a home's use that are worth acting on. See docs/findings.md."""

from collections.abc import Callable, Iterable

from wattsplit.results.findings.faults import silent_meter, stopped_fridges
from wattsplit.results.findings.finding import Finding
from wattsplit.results.findings.habits import left_on
from wattsplit.results.findings.recent import Recent
from wattsplit.results.findings.shifting import cheaper_hours
from wattsplit.results.findings.trends import always_on, longer_fridges
from wattsplit.results.history import History
from wattsplit.results.tariffs import Tariffs

__all__ = ["Finding", "find", "find_urgent"]

MAX_FINDINGS = 6

Rule = Callable[[Recent], Iterable[Finding]]
_FAULTS: tuple[Rule, ...] = (silent_meter, stopped_fridges, left_on)


def find(history: History, tariffs: Tariffs | None, now_ms: int) -> list[Finding]:
    """Urgent findings first, then the costliest. The work does not grow with the length of the history."""
    findings = _apply((*_FAULTS, always_on, longer_fridges, cheaper_hours), history, tariffs, now_ms)
    findings.sort(key=lambda one: (not one.urgent, -(one.yearly_cost or one.yearly_kwh or 0.0)))
    return findings[:MAX_FINDINGS]


def find_urgent(history: History, now_ms: int) -> list[Finding]:
    return [finding for finding in _apply(_FAULTS, history, None, now_ms) if finding.urgent]


def _apply(rules: Iterable[Rule], history: History, tariffs: Tariffs | None, now_ms: int) -> list[Finding]:
    if history.extent is None:
        return []
    recent = Recent(history, min(history.extent.end_ms, now_ms), now_ms, tariffs or Tariffs())
    return [finding for rule in rules for finding in rule(recent)]
