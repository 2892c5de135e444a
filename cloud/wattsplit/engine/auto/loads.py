"""Each appliance's power and runs."""

from collections.abc import Iterable

import numpy as np

from wattsplit.core.arrays import Floats, Indices
from wattsplit.core.recording import Rows
from wattsplit.engine.auto.detection import Detection
from wattsplit.engine.auto.quantiles import HIGH, weighted_quantiles
from wattsplit.engine.auto.remainder import Portion
from wattsplit.engine.auto.trace import Trace
from wattsplit.engine.usage import PIECE, RUN, make_rows

# The longest pause inside one run.
_PAUSE_S = {
    "fridge": 0,
    "kettle": 30,
    "microwave": 120,
    "toaster": 120,
    "dishwasher": 3600,
    "washing_machine": 900,
    "tumble_dryer": 900,
    "oven": 1200,
    "water_heater": 120,
    "heat_pump": 180,
    "space_heater": 1500,
    "ev_charger": 900,
}
# These cannot draw their rating twice at once: beside it, only the watts of a motor.
_ONE_ELEMENT = {
    "kettle": 0,
    "microwave": 0,
    "dishwasher": 150,
    "washing_machine": 300,
    "tumble_dryer": 400,
    "water_heater": 0,
}
_ABOVE_RATING, _LEAST_BURSTS_FOR_A_RATING = 1.1, 3
_USUAL_PAUSE_S = 180
_LEAST_RUN_J = {"dishwasher": 400_000, "washing_machine": 150_000, "tumble_dryer": 400_000, "ev_charger": 1_500_000}
_LEVELS_PER_E = 25  # power is kept to about 4 %, with its energy exact
_FINEST_FROM_W = 50  # and to about 2 W below this
_ABOVE_MAIN_SHARE = 0.4


class Renderer:
    """It keeps what it has drawn, because a load is drawn to describe it and then again to store it."""

    def __init__(self, detection: Detection, portions: dict[str, Portion]) -> None:
        self._detection, self._portions = detection, portions
        self._drawn: dict[tuple[str, bytes, frozenset[str]], tuple[Rows, Rows]] = {}

    def load(self, kind: str, members: Indices, portions: Iterable[str], key: int = 0) -> tuple[Rows, Rows]:
        """The runs and pieces of these bursts and these types' parts of the remainder, under the id `key`."""
        trace, own = self._detection.trace, frozenset(portions).intersection(self._portions)
        if (what := (kind, members.tobytes(), own)) not in self._drawn:
            bursts = self._detection.bursts[members]
            watts = bursts.power_w(trace)
            for name in sorted(own):
                watts += self._portions[name].watts
            in_bursts = bursts.joules.sum() > sum(self._portions[name].joules for name in own)
            if kind in _ONE_ELEMENT and in_bursts and len(bursts) >= _LEAST_BURSTS_FOR_A_RATING:
                rating_w = weighted_quantiles(np.maximum(bursts.rise_w, bursts.fall_w), bursts.joules)[HIGH]
                watts = np.minimum(watts, _ABOVE_RATING * rating_w + _ONE_ELEMENT[kind])
            self._drawn[what] = _load(kind, watts, trace)
        runs, pieces = (rows.copy() for rows in self._drawn[what])
        runs["appliance_id"] = pieces["appliance_id"] = key
        return runs, pieces


def _load(kind: str, watts: Floats, trace: Trace) -> tuple[Rows, Rows]:
    on = np.flatnonzero((watts > 1) & ~trace.gap)
    if not len(on):
        return np.empty(0, RUN), np.empty(0, PIECE)
    level = np.floor(_LEVELS_PER_E * np.log(watts[on] + _FINEST_FROM_W))
    firsts = np.flatnonzero((np.diff(level, prepend=0) != 0) | (np.diff(on, prepend=-2) > 1))
    mean_w = np.add.reduceat(watts[on] * trace.seconds[on], firsts) / np.add.reduceat(trace.seconds[on], firsts)
    pieces = make_rows(PIECE, 0, trace.t_ms[on[firsts]], trace.t_ms[np.maximum.reduceat(on, firsts) + 1], mean_w)

    pause_ms = pieces["start_ms"] - np.append(-(1 << 60), pieces["end_ms"][:-1])
    starts = pause_ms > 1000 * _PAUSE_S.get(kind, _USUAL_PAUSE_S)
    firsts, run_of = np.flatnonzero(starts), np.cumsum(starts) - 1
    joules = pieces["watts"] * (pieces["end_ms"] - pieces["start_ms"]) / 1000
    run_j = np.add.reduceat(joules, firsts)
    runs = make_rows(RUN, 0, pieces["start_ms"][firsts], np.maximum.reduceat(pieces["end_ms"], firsts))
    runs["watts"] = _main_watts(pieces["watts"], joules, run_of, run_j)
    whole = run_j >= _LEAST_RUN_J.get(kind, 0)
    return runs[whole], pieces[whole[run_of]]


def unclaimed_loads(detection: Detection, members: Indices) -> tuple[Rows, Rows]:
    """Bursts of no listed appliance, each under a negative id of its own, for corrections to claim."""
    points, t_ms = detection.bursts.shape_points[members], detection.trace.t_ms
    columns = (-1 - np.arange(len(members)), t_ms[points[:, 0]], t_ms[points[:, -1] + 1])
    return make_rows(RUN, *columns, detection.bursts.watts[members]), make_rows(
        PIECE, *columns, detection.bursts.joules[members] * 1000 / (columns[2] - columns[1])
    )


def _main_watts(watts: Floats, joules: Floats, run_of: Indices, run_j: Floats) -> Floats:
    """For each run, the power at or below which it draws three fifths of its energy."""
    order = np.lexsort((watts, run_of))
    return watts[order][
        np.minimum(
            np.searchsorted(np.cumsum(joules[order]), np.cumsum(run_j) - _ABOVE_MAIN_SHARE * run_j), len(order) - 1
        )
    ]
