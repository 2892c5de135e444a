"""Energy that makes no clean bursts: a washer's drum, an inverter's ramps, a hob's pulses in a minute's mean.

The sequence network says what each type draws in each minute. Where that is more than the type's bursts hold, a
perceptron decides how much of the unexplained power to add.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from wattsplit.core.arrays import Floats
from wattsplit.engine.auto.bursts import Bursts
from wattsplit.engine.auto.classes import SPURIOUS_CLASS, TYPES
from wattsplit.engine.auto.detection import NO_CHAIN, Detection
from wattsplit.engine.auto.network import Features, Matrix, Networks, sigmoid, squash
from wattsplit.engine.auto.trace import window_means

_NOTICEABLE_W = 12.0
_LEAST_RUNNING = 0.35  # the probability that a type is running, below which it gets nothing
_HOPELESS_NOISE_W = 400.0  # where no smaller change stands out, the remainder is the meter's own noise
_LEAST_SHARE = 0.12
_STEADY_TYPES = ("fridge", "heat_pump", "water_heater", "space_heater", "ev_charger")
_STEADY_MINUTES = 7  # their power is its median over so many
_LIKELY_EPISODE = 0.75  # the mean probability of running, in an unbroken stretch of their remainder
_AROUND_S = np.array([-3600, -600, 660, 3660])


@dataclass(frozen=True)
class Portion:
    """A type's part of the remainder."""

    watts: Floats  # at every point of the trace
    minute_w: Floats
    joules: float
    sureness: float  # that the type is running, where it has a part


class Remainder:
    """What the mains holds above its floor once the bursts are taken off, and which types may have a claim on it."""

    def __init__(self, detection: Detection) -> None:
        trace, bursts, classes = detection.trace, detection.bursts, detection.classes
        self._detection = detection
        self.watts: Floats = np.maximum(trace.above_floor_w - bursts[classes != SPURIOUS_CLASS].power_w(trace), 0)
        self.minute_w: Floats = trace.by_minute(self.watts)
        self.in_bursts_w = np.array(
            [minute_power_w(bursts[classes == own], trace.minute_count) for own in range(len(TYPES))]
        )
        self._expected_w = detection.minute_shares.T[: len(TYPES)] * trace.minute_level_w
        claims = (self._expected_w - self.in_bursts_w > _NOTICEABLE_W) & (detection.minute_running.T > _LEAST_RUNNING)
        claims[TYPES.index("fridge")] &= (detection.chains == NO_CHAIN).all()  # a chain has every cycle already
        claims &= trace.least_change_w < _HOPELESS_NOISE_W
        self.types, self.minutes = np.nonzero(claims & (self.minute_w > _NOTICEABLE_W))

    def features(self) -> Features:
        """A row for each claim of a type on a minute."""
        detection, trace, claim = self._detection, self._detection.trace, (self.types, self.minutes)
        expected_w, in_bursts_w, left_w = self._expected_w[claim], self.in_bursts_w[claim], self.minute_w[self.minutes]
        running = detection.minute_running.T
        sureness = (running * self._expected_w).sum(axis=1) / (self._expected_w.sum(axis=1) + 1)
        habits_w = np.column_stack([self._expected_w.sum(axis=1), self.in_bursts_w.sum(axis=1)]) / (
            1440 * trace.days + 1
        )
        bounds_s = 60.0 * self.minutes[:, None] + _AROUND_S
        around_w = [window_means(watts, bounds_s[self.types == own]) for own, watts in enumerate(self.in_bursts_w)]
        return Features.of(
            len(self.minutes),
            type=self.types[:, None] == np.arange(len(TYPES)),
            running=running[claim],
            doubt=np.log(1.002 - running[claim]),
            share=detection.minute_shares.T[claim],
            powers=squash(np.transpose([expected_w, in_bursts_w, left_w, expected_w - in_bursts_w]), 100),
            missing=np.minimum((expected_w - in_bursts_w) / left_w, 2),
            bursts_around=squash(np.concatenate(around_w), 50),
            usual_sureness=sureness[self.types],
            usual_powers=squash(habits_w, 5)[self.types],
            period=np.log(trace.period_s),
        )


def share_out(detection: Detection, networks: Networks) -> dict[str, Portion]:
    trace, remainder, portions = detection.trace, Remainder(detection), {}
    claimed = sigmoid(networks["remainder"].logits(remainder.features())[:, 0])
    claimed *= claimed >= _LEAST_SHARE
    claimed /= np.maximum(np.bincount(remainder.minutes, claimed, trace.minute_count), 1)[remainder.minutes]
    for own in np.unique(remainder.types[claimed > 0]):
        its, kind = remainder.types == own, TYPES[own]
        share = np.bincount(remainder.minutes[its], claimed[its], trace.minute_count).astype(np.float64)
        if kind in _STEADY_TYPES:
            share = _steadied(share, remainder.minute_w, remainder.in_bursts_w[own], detection.minute_running[:, own])
        watts = share[trace.minute] * remainder.watts
        minute_w = share * remainder.minute_w
        sureness = float(detection.minute_running[:, own] @ minute_w / (minute_w.sum() + 1))
        portions[kind] = Portion(watts, minute_w, float(watts @ trace.seconds), sureness)
    return portions


def _steadied(share: Floats, left_w: Floats, in_bursts_w: Floats, running: Matrix) -> Floats:
    """The share without the blips and dips that other loads leave in it, in episodes that are likely as a whole."""
    steady_w = median_filter(in_bursts_w + share * left_w, _STEADY_MINUTES, mode="constant")
    is_near_a_share = maximum_filter1d(share, _STEADY_MINUTES) > 0
    added_w = np.clip(steady_w - in_bursts_w, 0, left_w) * is_near_a_share
    episode = np.cumsum(np.diff(added_w > _NOTICEABLE_W, prepend=False))
    is_likely = np.bincount(episode, running * added_w) > _LIKELY_EPISODE * np.bincount(episode, added_w)
    return added_w * is_likely[episode] / np.maximum(left_w, 1)


def minute_power_w(bursts: Bursts, minute_count: int) -> Floats:
    """The mean power in each minute of rectangles as long as the bursts."""
    change_w = np.zeros(minute_count + 2)
    for at_s, watts in ((bursts.start_s, bursts.watts), (bursts.start_s + bursts.duration_s, -bursts.watts)):
        minute, into = np.minimum(at_s // 60, minute_count).astype(np.int64), at_s % 60 / 60
        np.add.at(change_w, np.append(minute, minute + 1), np.append(watts * (1 - into), watts * into))
    return np.cumsum(change_w)[:minute_count]
