"""How a meter sees what is drawn second by second."""

from dataclasses import dataclass

import numpy as np

from wattsplit.simulate.parts import DAY_S, HOUR_S, Profile, Uses, Workshop


@dataclass(frozen=True)
class Meter:
    t_s: np.ndarray  # when it reads, in seconds after the first local midnight
    mean_over_s: int = 1  # 1 gives spot readings

    def read(self, uses: Uses) -> Profile:
        watts = np.zeros(len(self.t_s))
        for start_s, profile in uses:
            first, last = np.searchsorted(self.t_s, [int(start_s) - self.mean_over_s + 1, int(start_s) + len(profile)])
            into_s = self.t_s[first:last].astype(np.int64) - int(start_s)
            joules = np.concatenate([[0.0], np.cumsum(np.maximum(profile, 0))])
            drawn_j = joules.take(into_s + self.mean_over_s, mode="clip") - joules.take(into_s, mode="clip")
            watts[first:last] += drawn_j / self.mean_over_s
        return watts

    def wander(self, shop: Workshop, every_s: float) -> Profile:
        """Smooth noise of unit size, at the times of the readings."""
        knots = shop.rng.standard_normal(int(self.t_s[-1] / every_s) + 2)
        return np.interp(self.t_s / every_s, np.arange(len(knots)), knots)


def solar_w(shop: Workshop, meter: Meter, peak_w: float) -> Profile:
    """Twelve hours of sun a day, under clouds that pass in seconds to minutes."""
    height = np.maximum(np.cos(2 * np.pi * (meter.t_s - 12.5 * HOUR_S) / DAY_S), 0)
    cloud = meter.wander(shop, 420) + 0.5 * meter.wander(shop, 70) + meter.wander(shop, DAY_S / 2)
    return 0.9 * peak_w * height**1.2 * (0.25 + 0.75 / (1 + np.exp(np.clip(5 * cloud, -30, 30))))
