"""A home whose appliances are given and not found, so that tests of what follows do not depend on the engine."""

from dataclasses import replace

import numpy as np

from wattsplit.core.kinds import TYPE_NAMES, UNKNOWN
from wattsplit.core.readings import Readings
from wattsplit.core.recording import Recording
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS, QUARTER_MS, Span
from wattsplit.engine.accounting import account
from wattsplit.engine.mains import Mains
from wattsplit.engine.model import Appliance, HomeModel, State, Supply
from wattsplit.engine.settings import Settings
from wattsplit.engine.usage import PIECE, QUARTER, RUN, Energy, Usage, make_rows, power_of
from wattsplit.extraction import extract
from wattsplit.results.analysis import Analysis
from wattsplit_shared.channel import GRID, SOLAR, Channel

START_MS = 1_767_571_200_000  # Monday 5 January 2026
IDS = {kind: i for i, kind in enumerate([*TYPE_NAMES, UNKNOWN], start=1)}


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


def _appliance(kind, **more):
    return Appliance(IDS[kind], TYPE_NAMES.get(kind, "Unknown load"), kind, 0.9 * (kind != UNKNOWN), **more)


class KnownHome(Analysis):
    """`found` bursts are in the mains and the results, `missed` ones only in the mains, `imagined` only in the runs."""

    _left_out = ()

    def __init__(
        self, days, found, missed=(), *, imagined=(), base_w=lambda t_ms: 100, gap=(0, 0), solar_w=None, **settings
    ):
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
        extra = np.array(list(imagined), PIECE)
        extra_runs = make_rows(RUN, *(extra[name] for name in PIECE.names))
        self._usage = replace(self._usage, runs=np.append(self._usage.runs, extra_runs))
        appliances = []
        for kind, key in IDS.items():
            if len(own := pieces[pieces["appliance_id"] == key]):
                duration_s = float(np.median(own["end_ms"] - own["start_ms"])) / 1000
                state = State(float(np.median(own["watts"])), duration_s, len(own) / days)
                appliances.append(_appliance(kind, states=(state,)))
        self.model = HomeModel("auto", tuple(appliances))


class EstimatedHome(Analysis):
    """Energy without runs, as from half-hourly readings. Each use is a function from the day and the hour to watts."""

    _left_out = ()

    def __init__(self, days, *, always_on=lambda day, hour: 100, other=None, export=lambda day, hour: 0, **uses):
        t_ms = np.arange(START_MS, at(days), QUARTER_MS)
        day, hour = (t_ms - START_MS) // DAY_MS, t_ms % DAY_MS / HOUR_MS
        noise_w = np.random.default_rng(0).uniform(100, 300, day[-1] + 1)[day]
        kinds = sorted(uses, key=IDS.get)
        base_kwh, other_kwh, *appliance_kwh = (
            np.broadcast_to(use(day, hour), day.shape) / 4000
            for use in (always_on, other or (lambda day, hour: noise_w), *map(uses.get, kinds))
        )
        total_kwh = base_kwh + other_kwh + sum(appliance_kwh)
        quarters = make_rows(QUARTER, t_ms, 900, total_kwh, total_kwh, export(day, hour) / 4000, 0, base_kwh)
        ids = np.array([IDS[kind] for kind in kinds], np.int64)
        energy = Energy(quarters, ids, np.reshape(appliance_kwh, (len(ids), len(t_ms))).T)
        self.extent, self.settings, self._recording = Span(START_MS, at(days)), Settings(), Recording({})
        self._usage = Usage(self.extent, np.empty(0, RUN), np.empty(0, PIECE), energy)
        self.model = HomeModel("auto", tuple(map(_appliance, kinds)))
