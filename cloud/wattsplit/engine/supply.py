"""Solar panels and batteries that no channel measures, noticed from the grid's own trace."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_opening, median_filter

from wattsplit.core.arrays import Floats, Times
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS
from wattsplit.engine.judge.battery import set_point_w
from wattsplit.engine.judge.hold import HELD_WITHIN_W, Hold
from wattsplit.engine.judge.lag import find_lag
from wattsplit.engine.judge.minutes import Minutes
from wattsplit.engine.judge.sun import EXPORT_W, export_follows_the_sun
from wattsplit.engine.mains import Mains
from wattsplit.engine.model import Supply
from wattsplit_shared.channel import BATTERY

_DAY_S = DAY_MS / 1000
_DAYLIGHT_HALF_MS = 8 * HOUR_MS
_LASTING_MINUTES = 21
_LEAST_EMPTY_MINUTES, _LEAST_CHARGING_W = 240, 1000
_MIN_SHARE_AT_ZERO = 0.15
_OVERSHOOT_W = 3  # beyond an idle meter's noise
_MIN_SHARE_OVERSHOOTING = 0.15  # of the minutes at zero
_LONGEST_PERIOD_TO_SEE_A_BATTERY_MS = HOUR_MS
_BASE_LOAD_PERCENTILE = 50  # of the minutes with import: what the sun covers before any is exported
_SUNNIEST_HOURS_A_DAY = 8  # at peak power: a clear summer day's yield


def assess_supply(mains: Mains, before: Supply) -> Supply:
    """It takes firm evidence, because behind hidden solar the total may exceed the import."""
    minute_ms = mains.minutes["t_ms"]
    if not len(minute_ms):
        return before
    mean_w = mains.consumption.joules(minute_ms, minute_ms + MINUTE_MS) * 1000 / mains.minutes["covered_ms"]
    mean_w -= set_point_w(mean_w, mains.period_ms)
    has_late_battery = not mains.steps_of(BATTERY) and find_lag(Minutes(mains.minutes)) is not None
    has_jolts = has_late_battery or (mean_w.min() < -EXPORT_W and Hold.at(0.0, mean_w).is_often)
    lasting_w = median_filter(mean_w, _LASTING_MINUTES) if has_jolts else mean_w  # a jolt into export is no sunshine
    # Panels stay on the roof through a dark month. But export that has since been judged a fault is no evidence.
    is_seen_again = minute_ms[0] <= before.solar_seen_ms <= minute_ms[-1]
    is_forgotten = is_seen_again or not before.solar_seen_ms or len(mains.recording.tracks) > 1 + len(mains.phases)
    supply = Supply() if is_forgotten else before
    if export_follows_the_sun(minute_ms, lasting_w, mains.period_ms):
        supply = _hidden_solar(minute_ms, lasting_w)
    return replace(supply, hidden_battery=has_late_battery or _hides_a_battery(mains, mean_w, supply))


def _hidden_solar(minute_ms: Times, mean_w: Floats) -> Supply:
    surplus_w = np.where(mean_w < -EXPORT_W, -mean_w, 0.0)
    angle = np.angle(surplus_w @ np.exp(2j * np.pi * (minute_ms % DAY_MS) / DAY_MS))
    base_w = np.percentile(mean_w[mean_w > 0], _BASE_LOAD_PERCENTILE) if (mean_w > 0).any() else 0.0
    return Supply(
        solar_noon_s=round(float(angle / (2 * np.pi) % 1 * _DAY_S)),
        solar_peak_w=round(float(surplus_w.max() + base_w)),
        solar_seen_ms=int(minute_ms[surplus_w.argmax()]),
    )


def _hides_a_battery(mains: Mains, mean_w: Floats, supply: Supply) -> bool:
    at_zero = np.abs(mean_w) < HELD_WITHIN_W
    if mains.steps_of(BATTERY) or mains.period_ms > _LONGEST_PERIOD_TO_SEE_A_BATTERY_MS or at_zero.all():
        return False
    # An idle device and a coarse counter also sit at zero, but never dip below it as a battery that overshoots does.
    # Beside solar panels, a plain 0 W will do, as long as the meter has finer steps to show.
    is_fine = np.count_nonzero((mean_w != 0) & (np.abs(mean_w) < 5 * HELD_WITHIN_W)) > 0
    dip_w = 0 if supply.solar_noon_s is not None and is_fine else -_OVERSHOOT_W
    dips = mains.minutes["min_dw"][at_zero] <= 10 * dip_w
    return bool(at_zero.mean() > _MIN_SHARE_AT_ZERO and dips.mean() > _MIN_SHARE_OVERSHOOTING)


def hidden_supply_j(wanted_j: Floats, mains: Mains, supply: Supply) -> Floats:
    """For each minute, as much of the wanted energy as unmeasured generation can have supplied.

    A battery generates nothing: what it gives was counted as import, unless it came from the sun.
    """
    if supply.solar_noon_s is None or mains.period_ms > HOUR_MS:
        return np.zeros_like(wanted_j)
    peak_w, minutes = np.inf if supply.solar_peak_w is None else supply.solar_peak_w, mains.minutes
    if not supply.hidden_battery:
        wanted_j = np.minimum(wanted_j, peak_w * minutes["covered_ms"] / 1000)
    _, day_of = np.unique(minutes["t_ms"] // DAY_MS, return_inverse=True)
    unsold_j = np.maximum(peak_w * _SUNNIEST_HOURS_A_DAY * 3600 - np.bincount(day_of, minutes["export_j"]), 0.0)
    return wanted_j * np.minimum(unsold_j / np.maximum(np.bincount(day_of, wanted_j), 1e-9), 1.0)[day_of]


def in_daylight(t_ms: Times, supply: Supply) -> NDArray[np.bool_]:
    """Whether hidden solar may be generating at each time."""
    if supply.solar_noon_s is None:
        return np.zeros(len(t_ms), np.bool_)
    return np.abs((t_ms - supply.solar_noon_s * 1000 + DAY_MS / 2) % DAY_MS - DAY_MS / 2) < _DAYLIGHT_HALF_MS


def is_obscured(minute_ms: Times, mains: Mains, supply: Supply) -> NDArray[np.bool_]:
    """For each of the mains' minutes, whether the home may have used more than was measured."""
    obscured = in_daylight(minute_ms, supply)
    if supply.hidden_battery:
        obscured |= mains.minutes["min_dw"] < 10 * HELD_WITHIN_W
    return obscured


def while_the_battery_is_empty(imports: NDArray[np.bool_], level_w: Floats) -> NDArray[np.bool_]:
    """Of the minutes with import. The others show only what a large load needs beyond the battery, or its charging."""
    return np.asarray(binary_opening(imports, np.ones(_LEAST_EMPTY_MINUTES)) & (level_w < _LEAST_CHARGING_W))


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
            "A battery seems to hold the grid at zero. What ran on the battery cannot be known, and always-on "
            "counts only on days when it is empty for hours. Add it as a battery channel to see everything."
        )
    return notes
