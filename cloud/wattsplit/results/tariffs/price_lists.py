"""Dynamic prices as suppliers and exchanges list them: a start and a price for each 15, 30 or 60 minutes."""

import re
from typing import Literal

import numpy as np

from wattsplit.core.arrays import Floats, Times
from wattsplit.core.clock import KNOWN_TIME, Clock
from wattsplit.core.errors import InputError
from wattsplit.core.span import HOUR_MS, QUARTER_MS
from wattsplit.files import ReadOptions, parse_numbers, parse_times, read_table
from wattsplit.results.tariffs.model import Prices, check_prices

PriceUnit = Literal["per_kwh", "cents_per_kwh", "per_mwh"]
_DIVISORS: dict[PriceUnit, int] = {"per_kwh": 1, "cents_per_kwh": 100, "per_mwh": 1000}
_CENTS = re.compile(r"(?<![a-z])(p|c|ct|cts|cents?|pence|øre|öre|ore|snt|rp)(?![a-z])|¢")
_PRICE_NAME = re.compile(r"pri[cjsx]|prei|prez|cost|rate|tarif|value|[km]wh")
_TIME_NAME = re.compile(r"start|from|time|dat[eu]|hour|utc")


def make_prices(start_ms: Times, price: Floats, clock: Clock) -> Prices:
    """Each price lasts as long as its distance from the nearer of its neighbours, and an hour at most."""
    if not len(start_ms):
        raise InputError("there are no prices")
    check_prices(price)
    if start_ms.min() < KNOWN_TIME.start_ms or start_ms.max() >= KNOWN_TIME.end_ms:
        raise InputError("a price must start between 1970 and 2199")
    if (uneven := start_ms[start_ms % QUARTER_MS != 0]).size:
        raise InputError(f"a price must start on a quarter of an hour, and one starts at {clock.moment(uneven[0])}")
    t_ms, first, where = np.unique(start_ms, return_index=True, return_inverse=True)
    if (twice := start_ms[price != price[first][where]]).size:
        raise InputError(f"there are two different prices for {clock.moment(twice[0])}")
    gaps_ms = np.diff(t_ms, prepend=t_ms[0] - HOUR_MS, append=t_ms[-1] + HOUR_MS)
    quarters = np.minimum(np.minimum(gaps_ms[:-1], gaps_ms[1:]), HOUR_MS) // QUARTER_MS
    within = np.arange(quarters.sum()) - np.repeat(quarters.cumsum() - quarters, quarters)
    return Prices(np.repeat(t_ms, quarters) + within * QUARTER_MS, np.repeat(price[first], quarters))


def read_prices(content: bytes, clock: Clock, unit: PriceUnit | None = None, day_first: bool | None = None) -> Prices:
    """A table with a column of starts and one of prices. The price's heading may name cents or MWh."""
    table = read_table(content, "the price list")
    times = [name for name in table.columns if _TIME_NAME.search(name) and not _PRICE_NAME.search(name)]
    times = sorted(times, key=lambda name: not re.search("start|from", name)) or table.columns[:1]
    others = [name for name in table.columns if name not in times]
    named = [name for name in others if _PRICE_NAME.search(name)] or others
    if len(named) != 1:
        raise InputError(f"the price list needs a column of start times and one of prices, and has {table.columns}")
    table = table.drop_nulls(named)
    starts = table[times[0]]
    clock_times = [name for name in times[1:] if table[name].str.contains(r"^\d?\d:\d\d").all()]
    if clock_times and not starts.str.contains(":").any():
        starts = starts + " " + table[clock_times[0]]
    unit = unit or ("per_mwh" if "mwh" in named[0] else "cents_per_kwh" if _CENTS.search(named[0]) else "per_kwh")
    start_ms = parse_times(starts, ReadOptions(timezone=clock.timezone, day_first=day_first))
    price = parse_numbers(table[named[0]])
    if (unread := np.flatnonzero(~np.isfinite(price))).size:
        raise InputError(f"the price for {starts[int(unread[0])]} is {table[named[0]][int(unread[0])]!r}, not a number")
    return make_prices(start_ms, (price / _DIVISORS[unit]).round(9), clock)
