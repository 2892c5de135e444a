"""Simulated homes and their analyses, for the engine's tests."""

import numpy as np

from wattsplit.core.readings import Readings
from wattsplit.engine.settings import Settings
from wattsplit.extraction import extract
from wattsplit.results.analysis import Analysis
from wattsplit_shared.channel import Channel

FAMILY = ("fridge", "kettle", "microwave", "dishwasher", "washing_machine", "light", "light", "screen")
START_MS = 1_767_571_200_000


def analyse(series, *corrections, timezone="Europe/London", model=None):
    return Analysis(extract(series, deltas=False), Settings(timezone=timezone, corrections=corrections), model=model)


def grid(watts, period_s=5, **channel):
    t_ms = START_MS + np.arange(len(watts), dtype=np.int64) * period_s * 1000
    return Readings(Channel(period_ms=period_s * 1000, **channel), t_ms, np.asarray(watts, float))


def true_kwh(home, name):
    return home.truth[name].sum() * home.period_ms / 3.6e9


def of_type(analysis, kind):
    return [one for one in analysis.summary().appliances if one.type == kind]


def accuracy(analysis, home, kind):
    """1 - sum|found - true| / (2 sum true), for everything of one type."""
    power = analysis.appliance_power(analysis.extent)
    found = sum(power[one.id].at(home.t_ms, 0.0) for one in of_type(analysis, kind) if one.id in power)
    true = sum(watts for name, watts in home.truth.items() if name.startswith(kind))
    return 1 - np.abs(found - true).sum() / (2 * true.sum())
