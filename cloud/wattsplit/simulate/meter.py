"""How a meter sees what is drawn second by second."""

from dataclasses import dataclass

import numba
import numpy as np

from wattsplit.simulate.circumstances import DAY_S, HOUR_S
from wattsplit.simulate.parts import Profile, Uses, Workshop


@dataclass(frozen=True)
class Meter:
    t_s: np.ndarray  # when it reads, in seconds after the first local midnight
    mean_over_s: int = 1  # 1 gives spot readings

    def read(self, uses: Uses) -> Profile:
        watts = np.zeros(len(self.t_s))
        for start_s, profile in uses:
            _add_readings(watts, self.t_s, self.mean_over_s, int(start_s), profile)
        return watts

    def wander(self, shop: Workshop, every_s: float) -> Profile:
        """Smooth noise of unit size, at the times of the readings."""
        knots = shop.rng.standard_normal(int(self.t_s[-1] / every_s) + 2)
        return np.interp(self.t_s / every_s, np.arange(len(knots)), knots)


@numba.njit(cache=True)
def _add_readings(watts: Profile, t_s: np.ndarray, mean_over_s: int, start_s: int, profile: Profile) -> None:
    for reading in range(np.searchsorted(t_s, start_s - mean_over_s + 1), np.searchsorted(t_s, start_s + len(profile))):
        into_s, joules = int(t_s[reading]) - start_s, 0.0
        for second in range(max(into_s, 0), min(into_s + mean_over_s, len(profile))):
            joules += max(profile[second], 0.0)
        watts[reading] += joules / mean_over_s


def solar_w(shop: Workshop, meter: Meter, peak_w: float) -> Profile:
    """Twelve hours of sun a day, under clouds that pass in seconds to minutes."""
    height = np.maximum(np.cos(2 * np.pi * (meter.t_s - 12.5 * HOUR_S) / DAY_S), 0)
    cloud = meter.wander(shop, 420) + 0.5 * meter.wander(shop, 70) + meter.wander(shop, DAY_S / 2)
    return 0.9 * peak_w * height**1.2 * (0.25 + 0.75 / (1 + np.exp(np.clip(5 * cloud, -30, 30))))


def as_a_real_meter_reads(shop: Workshop, watts: Profile, period_s: float) -> Profile:
    """With some of the flaws of real meters: noise, coarse steps, and readings that come late."""
    watts = watts * (1 + shop.between(0.001, 0.014) * shop.rng.standard_normal(len(watts)))
    if shop.chance(0.15):
        step_w = shop.between(4, 25)
        watts = np.rint(watts / step_w) * step_w
    if period_s < 12 and shop.chance(0.25):  # it is read more often than it updates
        fresh = shop.rng.random(len(watts)) > shop.between(0.05, 0.4)
        watts = watts[np.maximum.accumulate(np.arange(len(watts)) * fresh)]
    return watts
