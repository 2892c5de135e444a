"""From a household's tariffs and its balance in each quarter of an hour to prices."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date

import numpy as np

from wattsplit.core.arrays import Floats, Times
from wattsplit.core.clock import Clock, first_day_of
from wattsplit.core.recording import Rows
from wattsplit.core.span import MINUTE_MS, QUARTER_MS, Span
from wattsplit.results.history import History
from wattsplit.results.tariffs.model import MINUTES_A_DAY, Prices, Tariff

_END_OF_TIME_MS = 1 << 60
_EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday


@dataclass(frozen=True)
class Rates:
    """Money per kWh for each quarter of an hour in `t_ms`. NaN where no tariff holds."""

    t_ms: Times
    import_price: Floats
    export_price: Floats
    use_price: Floats  # of a kWh used at home: the share that was bought at the import price, the rest at the export's


@dataclass(frozen=True)
class Tariffs:
    """All of a household's tariffs, oldest first and in one currency. It is false when there are none."""

    timezone: str = "UTC"
    tariffs: tuple[Tariff, ...] = ()
    prices: Prices = field(default_factory=Prices)

    @classmethod
    def flat(cls, price: float, currency: str, timezone: str = "UTC") -> "Tariffs":
        """One price for all time."""
        tariff = Tariff(date(1970, 1, 1), currency.upper(), price)
        tariff.check()
        return cls(timezone, (tariff,))

    def __bool__(self) -> bool:
        return bool(self.tariffs)

    @property
    def currency(self) -> str | None:
        return self.tariffs[-1].currency if self.tariffs else None

    def at(self, t_ms: int) -> Tariff | None:
        return next((tariff for tariff, span in self._spans() if span.start_ms <= t_ms < span.end_ms), None)

    def import_price(self, t_ms: Times) -> Floats:
        """The price in each time's quarter of an hour, NaN without a tariff. Tiers count as the first one."""
        quarter_ms = np.asarray(t_ms, np.int64) // QUARTER_MS * QUARTER_MS
        price = np.full(len(quarter_ms), np.nan)
        for tariff, span in self._spans():
            held = (quarter_ms >= span.start_ms) & (quarter_ms < span.end_ms)
            if tariff.kind == "dynamic":
                price[held] = self.prices.at(quarter_ms[held], tariff.price)
            elif tariff.kind == "time_of_use":
                price[held] = _banded_price(tariff, Clock(self.timezone).wall_ms(quarter_ms[held]))
            else:
                price[held] = tariff.price
        return price

    def rates(self, history: History, quarters: Rows) -> Rates:
        """The rates of these quarters, which are those of `history.energy(...)`."""
        t_ms = quarters["t_ms"]
        import_price, export_price = self.import_price(t_ms), np.full(len(t_ms), np.nan)
        for tariff, span in self._spans():
            held = slice(*np.searchsorted(t_ms, span))
            if tariff.kind == "tiered" and len(t_ms[held]):
                import_price[held] = _tiered_price(tariff, history, quarters[held], Clock(self.timezone))
            export_price[held] = import_price[held] if tariff.net_metering else tariff.export_price
        bought = np.divide(
            quarters["import_kwh"], quarters["total_kwh"], out=np.ones(len(t_ms)), where=quarters["total_kwh"] > 0
        ).clip(0.0, 1.0)
        return Rates(t_ms, import_price, export_price, bought * import_price + (1 - bought) * export_price)

    def standing_charges(self, edges_ms: Times) -> Floats:
        """What accrues between each time and the next. A local day costs the same whatever its length."""
        if len(edges_ms) < 2 or not any(tariff.standing_charge_per_day for tariff in self.tariffs):
            return np.zeros(max(len(edges_ms) - 1, 0))
        clock = Clock(self.timezone)
        midnights_ms = clock.edges(Span(int(edges_ms[0]), int(edges_ms[-1])).widened(200 * QUARTER_MS), "day")
        daily = np.zeros(len(midnights_ms) - 1)
        for tariff, span in self._spans():
            daily[midnights_ms[:-1] >= span.start_ms] = tariff.standing_charge_per_day
        return np.diff(np.interp(edges_ms, midnights_ms, np.append(0.0, daily.cumsum())))

    def _spans(self) -> Iterator[tuple[Tariff, Span]]:
        starts_ms = [*(Clock(self.timezone).to_ms(tariff.valid_from) for tariff in self.tariffs), _END_OF_TIME_MS]
        return zip(self.tariffs, map(Span, starts_ms, starts_ms[1:]), strict=True)


def _banded_price(tariff: Tariff, wall_ms: Times) -> Floats:
    """A band that starts within a quarter of an hour counts for its share of it."""
    by_minute = np.full(7 * MINUTES_A_DAY, float(tariff.price))
    for band in tariff.bands:
        by_minute[band.minutes_of_week()] = band.price
    by_quarter = by_minute.reshape(-1, QUARTER_MS // MINUTE_MS).mean(axis=1).round(9)
    return by_quarter[(wall_ms // QUARTER_MS + _EPOCH_WEEKDAY * len(by_quarter) // 7) % len(by_quarter)]


def _tiered_price(tariff: Tariff, history: History, asked: Rows, clock: Clock) -> Floats:
    """Each quarter pays the tier that the month's, or the day's, purchases have reached by then."""
    first_ms, last_ms = asked["t_ms"][[0, -1]].tolist()
    span = Span(clock.to_ms(first_day_of(clock.moment(first_ms).date(), tariff.tier_period)), last_ms + QUARTER_MS)
    quarters = np.concatenate([history.energy(Span(span.start_ms, first_ms + QUARTER_MS)).quarters, asked[1:]])
    kwh = quarters["import_kwh"] - quarters["export_kwh"] * tariff.net_metering
    before_kwh = kwh.cumsum() - kwh
    edges_ms = clock.edges(span, tariff.tier_period)
    period = np.searchsorted(edges_ms, quarters["t_ms"], side="right") - 1
    before_kwh -= before_kwh[np.searchsorted(period, period)]
    low_kwh, width_kwh = np.minimum(before_kwh, before_kwh + kwh), np.maximum(np.abs(kwh), 1e-9)
    price, below = np.full(len(kwh), float(tariff.price)), tariff.price
    for tier in tariff.tiers:
        price += (tier.price - below) * (1 - ((tier.above_kwh - low_kwh) / width_kwh).clip(0.0, 1.0))
        below = tier.price
    return price[-len(asked) :]
