"""A home whose appliances are given and not found, so that tests of what follows do not depend on the engine."""

import numpy as np

from wattsplit.core.kinds import TYPE_NAMES
from wattsplit.core.readings import Readings
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS
from wattsplit.engine.accounting import account
from wattsplit.engine.mains import Mains
from wattsplit.engine.model import Appliance, HomeModel, State, Supply
from wattsplit.engine.settings import Settings
from wattsplit.engine.usage import PIECE, RUN, make_rows, power_of
from wattsplit.extraction import extract
from wattsplit.results.analysis import Analysis
from wattsplit_shared.channel import GRID, SOLAR, Channel

START_MS = 1_767_571_200_000  # Monday 5 January 2026
IDS = {kind: i for i, kind in enumerate(TYPE_NAMES, start=1)}


def at(day, hour=0):
    return START_MS + round(day * DAY_MS + hour * HOUR_MS)


def burst(kind, start_ms, minutes, watts):
    return [(IDS[kind], start_ms, start_ms + round(minutes * MINUTE_MS), watts)]


def daily(kind, days, hour, minutes, watts):
    return [piece for day in days for piece in burst(kind, at(day, hour), minutes, watts)]


def fridge(from_day, until_day, minutes=15):
    return [
        piece for t_ms in range(at(from_day), at(until_day), HOUR_MS) for piece in burst("fridge", t_ms, minutes, 90)
    ]


class KnownHome(Analysis):
    """`found` bursts are in the mains and in the results, and `missed` ones only in the mains."""

    def __init__(self, days, found, missed=(), *, base_w=lambda t_ms: 100, gap=(0, 0), solar_w=None, **settings):
        t_ms = np.arange(START_MS, at(days), MINUTE_MS)
        t_ms = t_ms[(t_ms < gap[0]) | (t_ms >= gap[1])]
        watts = power_of(np.array([*found, *missed], PIECE)).at(t_ms, 0.0) + base_w(t_ms)
        series = [Readings(Channel(GRID, period_ms=MINUTE_MS), t_ms, watts - (solar_w(t_ms) if solar_w else 0))]
        if solar_w:
            series.append(Readings(Channel(SOLAR, period_ms=MINUTE_MS), t_ms, solar_w(t_ms)))
        self._recording = extract(series)
        self.extent, self.settings = self._recording.extent(), Settings(**settings)
        pieces = np.array(list(found), PIECE)
        runs = make_rows(RUN, *(pieces[name] for name in PIECE.names))
        self._usage = account(Mains(self._recording), runs, pieces, Supply(), self.extent)
        appliances = []
        for kind, key in IDS.items():
            if len(own := pieces[pieces["appliance_id"] == key]):
                duration_s = float(np.median(own["end_ms"] - own["start_ms"])) / 1000
                state = State(float(np.median(own["watts"])), duration_s, len(own) / days)
                appliances.append(Appliance(key, TYPE_NAMES[kind], kind, 0.9, states=(state,)))
        self.model = HomeModel("auto", tuple(appliances))
