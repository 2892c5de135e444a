"""Solar panels and batteries that no channel measures, noticed from the grid's own trace."""

import numpy as np
from numpy.typing import NDArray

from wattsplit.core.arrays import Times
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS
from wattsplit.engine.mains import Mains
from wattsplit.engine.model import Supply
from wattsplit_shared.channel import BATTERY

_DAY_S = DAY_MS / 1000
_DAYLIGHT_HALF_MS = 8 * HOUR_MS
_EXPORT_W = 30
_MIN_EXPORT_MINUTES = 5
_HELD_AT_ZERO_W = 20
_MIN_SHARE_AT_ZERO = 0.15


def assess_supply(mains: Mains, before: Supply) -> Supply:
    minute_ms = mains.minutes["t_ms"]
    mean_w = mains.consumption.joules(minute_ms, minute_ms + MINUTE_MS) * 1000 / mains.minutes["covered_ms"]
    surplus_w = np.where(mean_w < -_EXPORT_W, -mean_w, 0.0)
    # Panels stay on the roof through a dark month, in which nothing is exported.
    noon_s = None if len(mains.recording.tracks) > 1 + len(mains.phases) else before.solar_noon_s
    if np.count_nonzero(surplus_w) >= _MIN_EXPORT_MINUTES:
        angle = np.angle(surplus_w @ np.exp(2j * np.pi * (minute_ms % DAY_MS) / DAY_MS))
        noon_s = round(float(angle / (2 * np.pi) % 1 * _DAY_S))
    at_zero = np.abs(mean_w) < _HELD_AT_ZERO_W
    # An empty flat also sits near zero, but never dips below it as a battery that overshoots does.
    regulated = (mains.minutes["min_dw"][at_zero] <= 0).sum() > _MIN_SHARE_AT_ZERO * len(minute_ms)
    return Supply(noon_s, bool(regulated and not at_zero.all() and not mains.steps_of(BATTERY)))


def in_daylight(t_ms: Times, supply: Supply) -> NDArray[np.bool_]:
    """Whether hidden solar may be generating at each time."""
    if supply.solar_noon_s is None:
        return np.zeros(len(t_ms), np.bool_)
    return np.abs((t_ms - supply.solar_noon_s * 1000 + DAY_MS / 2) % DAY_MS - DAY_MS / 2) < _DAYLIGHT_HALF_MS


def is_obscured(minute_ms: Times, mains: Mains, supply: Supply) -> NDArray[np.bool_]:
    """For each of the mains' minutes, whether the home may have used more than was measured."""
    obscured = in_daylight(minute_ms, supply)
    if supply.hidden_battery:
        obscured |= mains.minutes["min_dw"] < 10 * _HELD_AT_ZERO_W
    return obscured


def supply_notes(supply: Supply) -> list[str]:
    notes = []
    if supply.solar_noon_s is not None:
        notes.append(
            "The meter shows export, but generation is not measured. Daytime consumption and the base load under it "
            "cannot be known: the total is a lower bound, and always-on is taken from the nights. "
            "Add the inverter as a solar channel to see everything."
        )
    if supply.hidden_battery:
        notes.append(
            "A battery seems to hold the grid at zero. What ran on the battery cannot be known. "
            "Add it as a battery channel to see everything."
        )
    return notes
