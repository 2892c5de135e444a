"""Energy that makes no clean bursts: a washer's drum, a dishwasher's pump, a heat pump's ramps, a charger's taper.

A network looks at the slow trace, minute by minute, and says what share of the unexplained power is each one's.
"""

from dataclasses import dataclass

import numpy as np

from wattsplit.core.arrays import Flags, Floats, Indices
from wattsplit.engine.auto.bursts import Bursts
from wattsplit.engine.auto.detection import Detection
from wattsplit.engine.auto.network import Matrix, Networks, feature_matrix, squash
from wattsplit.engine.auto.recognition import CLASSES, LARGE_W, SPURIOUS

_MOTOR_W = {"washing_machine": 600, "dishwasher": 250, "tumble_dryer": 600}
MOTOR_TYPES = tuple(_MOTOR_W)
SLOW_TYPES = ("heat_pump", "ev_charger")
REMAINDER_TYPES = (*MOTOR_TYPES, *SLOW_TYPES)
_NOTICEABLE_W = 20.0
_LEAST_SHARE = 0.35
_NEAR_MINUTES = np.array([-120, -60, -30, -12, -4, -1, 0, 1, 2, 5, 13, 31, 61, 121])
_FAR_MINUTES = np.array([-120, -60, -30, -12, -3, 0, 1, 4, 13, 45])


@dataclass(frozen=True)
class Portion:
    """A type's part of the remainder."""

    watts: Floats  # at every point of the trace
    joules: float
    sureness: float  # its mean share, where it has one


def share_out(detection: Detection, networks: Networks) -> dict[str, Portion]:
    trace, remainder, portions = detection.trace, Remainder(detection), {}
    shares = np.zeros((len(REMAINDER_TYPES), trace.minute_count))
    shares[:, remainder.noticeable] = networks["remainder"].probabilities(remainder.features()).T[:-1]
    for kind, share in zip(REMAINDER_TYPES, shares * (shares >= _LEAST_SHARE), strict=True):
        minute_w = share * remainder.minute_w
        if kind in MOTOR_TYPES:
            watts = np.minimum(np.minimum(minute_w, _MOTOR_W[kind])[trace.minute], remainder.watts)
        else:
            watts = share[trace.minute] * remainder.watts
        portions[kind] = Portion(watts, float(watts @ trace.seconds), float(share @ minute_w / (minute_w.sum() + 1)))
    return portions


class Remainder:
    """What the mains holds above its floor, once the trustworthy bursts are taken off."""

    def __init__(self, detection: Detection) -> None:
        trace, bursts, classes = detection.trace, detection.bursts, detection.classes
        self._trace, self._bursts, self._probabilities = trace, bursts, detection.probabilities
        self._background = trace.without(bursts[(bursts.watts > LARGE_W)].power_w(trace))
        taken_w = bursts[classes != CLASSES.index(SPURIOUS)].power_w(trace)
        self.watts: Floats = np.maximum(trace.watts - trace.floor_w - taken_w, 0) * ~trace.gap
        self.minute_w: Floats = trace.by_minute(self.watts)
        self.noticeable: Flags = self.minute_w > _NOTICEABLE_W

    def features(self) -> Matrix:
        """A row for each noticeable minute."""
        trace, bursts, minutes = self._trace, self._bursts, np.flatnonzero(self.noticeable)
        above_floor_w = trace.by_minute((trace.watts - trace.floor_w) * ~trace.gap)
        columns = [
            squash(_means_around(self.minute_w, minutes, _NEAR_MINUTES), 60),
            squash(_means_around(self._background.unrest_by_minute[1], minutes, _NEAR_MINUTES), 5),
            squash(_means_around(self._background.unrest_by_minute[0], minutes, _NEAR_MINUTES[2:-2:3]), 3),
            squash(_means_around(above_floor_w, minutes, _NEAR_MINUTES[1:-1:2]), 200),
            *(squash(lowest[minutes], 100) for series in (self.minute_w, above_floor_w) for lowest in _lowest(series)),
        ]
        habits = [np.percentile(self.minute_w, [50, 80, 95, 99]), np.percentile(above_floor_w, [30, 60, 90])]
        for kind in REMAINDER_TYPES:
            probability = self._probabilities[:, CLASSES.index(kind)].astype(np.float64)
            large_w = _by_minute(bursts, probability * bursts.watts * (bursts.watts > LARGE_W), trace.minute_count)
            columns.append(squash(_means_around(large_w, minutes, _FAR_MINUTES), 100))
            if kind in MOTOR_TYPES:
                small_w = _by_minute(bursts, probability * bursts.watts * (bursts.watts <= LARGE_W), trace.minute_count)
                columns.append(squash(_means_around(small_w, minutes, np.array([-30, -8, 0, 1, 9, 31])), 10))
            habits.append(np.atleast_1d(probability**2 @ bursts.joules) / 8640 / (trace.days + 0.5))
        habit = np.broadcast_to(squash(np.concatenate(habits), 100), (len(minutes), sum(map(len, habits))))
        daylight = trace.by_minute(trace.daylight.astype(np.float64))[minutes]
        return feature_matrix(len(minutes), *columns, habit, daylight, np.log(trace.period_s))


def _by_minute(bursts: Bursts, watts: Floats, minute_count: int) -> Floats:
    """The mean power in each minute of rectangles as long as the bursts."""
    change = np.zeros(minute_count + 2)
    for at_s, sign in ((bursts.start_s, 1), (np.maximum(bursts.end_s, bursts.start_s), -1)):
        minute, into = (at_s // 60).astype(np.int64), at_s % 60 / 60
        change += sign * np.bincount(
            np.append(minute, minute + 1), np.append(watts * (1 - into), watts * into), len(change)
        )
    return np.cumsum(change)[:minute_count]


def _means_around(series: Floats, minutes: Indices, offsets: Indices) -> Floats:
    reach = int(np.abs(offsets).max())
    total = np.cumsum(np.pad(series, (reach + 1, reach)))
    return (np.diff([total[minutes + reach + offset] for offset in offsets], axis=0) / np.diff(offsets)[:, None]).T


def _lowest(series: Floats) -> list[Floats]:
    """The least value in the last and in the next 4, 16 and 64 minutes: how much has lasted that long."""
    found = []
    for direction in (1, -1):
        lowest = series[::direction]
        for doubling in range(6):
            lowest = np.minimum(lowest, np.pad(lowest, (1 << doubling, 0), mode="edge")[: len(lowest)])
            found += [lowest[::direction]] if doubling % 2 else []
    return found
