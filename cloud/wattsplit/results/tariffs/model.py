"""A supplier's terms. Prices are per kWh, in whole units of the currency, with taxes."""

import re
from dataclasses import dataclass, field
from datetime import date
from itertools import pairwise
from typing import Literal

import numpy as np

from wattsplit.core.arrays import Floats, Times
from wattsplit.core.errors import InputError

TariffKind = Literal["flat", "time_of_use", "tiered", "dynamic"]
Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MAX_PRICE = 1e6  # room for the smallest currencies
MAX_PARTS = 48
MINUTES_A_DAY = 24 * 60


@dataclass(frozen=True)
class Band:
    """Hours with a price of their own. One that ends at or before its start runs past midnight, into the next day."""

    start: str  # local time, such as "23:30"
    end: str
    price: float
    weekdays: tuple[Weekday, ...] = WEEKDAYS  # the days on which it starts

    def minutes_of_week(self) -> Times:
        start, end = _minute_of_day(self.start), _minute_of_day(self.end)
        minutes = start + np.arange((end - start) % MINUTES_A_DAY or MINUTES_A_DAY)
        days = np.unique(np.array([WEEKDAYS.index(day) for day in self.weekdays], np.int64))
        return (days[:, None] * MINUTES_A_DAY + minutes).ravel() % (7 * MINUTES_A_DAY)


@dataclass(frozen=True)
class Tier:
    """The price of what is bought beyond `above_kwh` in a calendar month or day."""

    above_kwh: float
    price: float


@dataclass(frozen=True)
class Tariff:
    """The terms from local midnight on `valid_from` until the next tariff.

    `price` holds where nothing else does: outside the bands, in the first tier, and where a dynamic price is missing.
    """

    valid_from: date
    currency: str
    price: float
    kind: TariffKind = "flat"
    bands: tuple[Band, ...] = ()
    tiers: tuple[Tier, ...] = ()
    tier_period: Literal["month", "day"] = "month"
    standing_charge_per_day: float = 0.0
    export_price: float = 0.0
    net_metering: bool = False  # export earns what import costs at that time

    def check(self) -> None:
        if not re.fullmatch("[A-Z]{3}", self.currency):
            raise InputError(f"the currency {self.currency!r} is not a three-letter code, such as EUR")
        if not 1970 <= self.valid_from.year < 2200:
            raise InputError("a tariff must start between 1970 and 2199")
        if len(self.bands) > MAX_PARTS or len(self.tiers) > MAX_PARTS:
            raise InputError(f"a tariff has at most {MAX_PARTS} bands or tiers")
        parts: list[Band | Tier] = [*self.bands, *self.tiers]
        check_prices(np.array([self.price, self.standing_charge_per_day, self.export_price, *(p.price for p in parts)]))
        if bool(self.bands) != (self.kind == "time_of_use"):
            raise InputError("a time-of-use tariff needs at least one band of hours, and no other kind has any")
        if bool(self.tiers) != (self.kind == "tiered"):
            raise InputError("a tiered tariff needs at least one tier, and no other kind has any")
        if not all(low < high < 1e9 for low, high in pairwise([0, *(tier.above_kwh for tier in self.tiers)])):
            raise InputError("each tier must start above 0 kWh, and above the tier before it")
        taken = np.zeros(7 * MINUTES_A_DAY, np.bool_)
        for band in self.bands:
            minutes = band.minutes_of_week()
            if not len(minutes):
                raise InputError(f"the band from {band.start} to {band.end} needs at least one weekday")
            if taken[minutes].any():
                raise InputError(f"the band from {band.start} to {band.end} overlaps another")
            taken[minutes] = True


@dataclass(frozen=True)
class Prices:
    """Dynamic prices, one for each quarter of an hour that has one, in time order."""

    t_ms: Times = field(default_factory=lambda: np.empty(0, np.int64))
    price: Floats = field(default_factory=lambda: np.empty(0))

    def at(self, quarter_ms: Times, missing: float | Floats) -> Floats:
        where = np.searchsorted(self.t_ms, quarter_ms)
        return np.where(np.append(self.t_ms, -1)[where] == quarter_ms, np.append(self.price, 0.0)[where], missing)


def check_prices(prices: Floats) -> None:
    if not (np.abs(prices) <= MAX_PRICE).all():
        raise InputError(f"a price must be a number between {-MAX_PRICE:,.0f} and {MAX_PRICE:,.0f}")


def _minute_of_day(text: str) -> int:
    if not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00", text):
        raise InputError(f"{text!r} is not a time of day, such as 23:30")
    hours, minutes = text.split(":")
    return (int(hours) * 60 + int(minutes)) % MINUTES_A_DAY
