"""Energy and cost, added up between given times."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from wattsplit.engine.steps import Floats, Times
from wattsplit.history import History
from wattsplit.span import QUARTER_MS, Span
from wattsplit.tariffs import Tariffs
from wattsplit.views.clock import Clock

ALWAYS_ON, OTHER = -1, -2  # the parts of consumption that are no appliance
_DIGITS = 6


@dataclass(frozen=True)
class Ledger:
    """Every array has a row for each interval between `edges_ms`. Money counts only the time that has a tariff."""

    edges_ms: Times
    parts: list[int]  # every appliance's id, then ALWAYS_ON and OTHER: the columns of `kwh` and `cost`
    kwh: Floats
    cost: Floats
    covered_s: Floats
    priced_s: Floats
    import_kwh: Floats
    export_kwh: Floats
    solar_kwh: Floats
    import_cost: Floats
    export_credit: Floats
    standing_charge: Floats


@dataclass(frozen=True)
class Amounts:
    """Appliances, always-on and other add up to the total."""

    total: float
    always_on: float
    other: float
    appliances: dict[int, float]


@dataclass(frozen=True)
class Bill:
    """What the supplier charges: imports, less exports, plus the standing charge."""

    total: float
    import_cost: float
    export_credit: float
    standing_charge: float


@dataclass(frozen=True)
class Interval:
    """Figures are null where there is no data, and money is null too where there is no tariff."""

    start: datetime
    end: datetime
    coverage: float
    tariff_coverage: float
    kwh: Amounts | None
    import_kwh: float | None
    export_kwh: float | None
    solar_kwh: float | None
    currency: str | None
    cost: Amounts | None
    bill: Bill | None


def make_ledger(history: History, tariffs: Tariffs, edges_ms: Times) -> Ledger:
    """The inner edges must fall on quarters of an hour."""
    energy = history.energy(Span(int(edges_ms[0]), int(edges_ms[-1])))
    quarters = energy.quarters
    rates = tariffs.rates(history, quarters)
    firsts = np.searchsorted(quarters["t_ms"], edges_ms // QUARTER_MS * QUARTER_MS)[:-1]
    filled = np.diff(firsts, append=len(quarters)) > 0

    def added(values: Floats) -> Floats:
        sums = np.zeros((len(firsts), *values.shape[1:]))
        sums[filled] = np.add.reduceat(values, firsts[filled])
        return sums

    parts = [*sorted(history.roster.appliances), ALWAYS_ON, OTHER]
    columns, rest_kwh = np.searchsorted(parts[:-2], energy.appliance_ids), (quarters["always_on_kwh"], energy.other_kwh)
    kwh, cost = np.zeros((2, len(firsts), len(parts)))
    kwh[:, columns], kwh[:, -2:] = added(energy.appliance_kwh), added(np.column_stack(rest_kwh))
    if tariffs:
        use_price = np.nan_to_num(rates.use_price)[:, None]
        cost[:, columns] = added(energy.appliance_kwh * use_price)
        cost[:, -2:] = added(np.column_stack(rest_kwh) * use_price)
    return Ledger(
        edges_ms,
        parts,
        kwh,
        cost,
        covered_s=added(quarters["covered_s"]),
        priced_s=added(quarters["covered_s"] * ~np.isnan(rates.use_price)),
        import_kwh=added(quarters["import_kwh"]),
        export_kwh=added(quarters["export_kwh"]),
        solar_kwh=added(quarters["solar_kwh"]),
        import_cost=added(quarters["import_kwh"] * np.nan_to_num(rates.import_price)),
        export_credit=added(quarters["export_kwh"] * np.nan_to_num(rates.export_price)),
        standing_charge=tariffs.standing_charges(edges_ms.clip(*(history.extent or Span(0, 0)))),
    )


def intervals(history: History, tariffs: Tariffs, edges_ms: Times) -> list[Interval]:
    if len(edges_ms) < 2:
        return []
    ledger, clock = make_ledger(history, tariffs, edges_ms), Clock(history.settings.timezone)

    def listed(*columns: Floats) -> list[list[float]]:
        return np.column_stack(columns).round(_DIGITS).tolist()

    def amounts(values: Floats) -> list[Amounts]:
        ids = ledger.parts[:-2]
        rows = listed(values, values.sum(axis=1))
        return [Amounts(row[-1], row[-3], row[-2], dict(zip(ids, row, strict=False))) for row in rows]

    moments = [clock.moment(t_ms) for t_ms in edges_ms.tolist()]
    shares = listed(
        *(np.minimum(seconds * 1000 / np.diff(edges_ms), 1) for seconds in (ledger.covered_s, ledger.priced_s))
    )
    kwh, cost = amounts(ledger.kwh), amounts(ledger.cost)
    flows = listed(ledger.import_kwh, ledger.export_kwh, ledger.solar_kwh)
    due = ledger.import_cost - ledger.export_credit + ledger.standing_charge
    bills = listed(due, ledger.import_cost, ledger.export_credit, ledger.standing_charge)
    return [
        Interval(
            start=moments[row],
            end=moments[row + 1],
            coverage=covered,
            tariff_coverage=priced,
            kwh=kwh[row] if covered else None,
            import_kwh=flows[row][0] if covered else None,
            export_kwh=flows[row][1] if covered else None,
            solar_kwh=flows[row][2] if covered else None,
            currency=tariffs.currency,
            cost=cost[row] if priced else None,
            bill=Bill(*bills[row]) if priced or bills[row][0] else None,
        )
        for row, (covered, priced) in enumerate(shares)
    ]
