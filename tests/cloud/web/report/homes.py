"""A small home for the tests of pages and routes."""

from functools import cache

import polars as pl

from wattsplit.simulate import simulate_home

START_MS = 1_774_569_600_000  # Friday 27 March 2026; London's clocks go forward on the 29th
TARIFF = {"valid_from": "2020-01-01", "currency": "GBP", "price": 0.25}
AWKWARD_NAMES = ["<script>alert(1)</script>", "=1+1", "a/#", "\"'><img src=x onerror=alert(1)>"]


@cache
def simulated():
    return simulate_home(1, days=4, period_s=10, start_ms=START_MS, types=("fridge", "kettle", "dishwasher"))


def log_csv(time_format="%Y-%m-%dT%H:%M:%SZ", rows=None):
    times = pl.Series(simulated().t_ms).cast(pl.Datetime("ms")).dt.strftime(time_format)
    return pl.DataFrame({"timestamp": times, "power": simulated().mains_w.round(1)})[:rows].write_csv().encode()
