"""What the appliances of one simulated home share: its region, its weather and its people's days."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from wattsplit.core.arrays import Flags, Floats

MINUTE_S = 60
HOUR_S = 3600
DAY_S = 86_400

Region: TypeAlias = Literal["north_america", "britain", "northern_europe", "warm_230v"]
REGIONS: tuple[Region, ...] = ("north_america", "britain", "northern_europe", "warm_230v")
_SHARES_OF_230V = (0.45, 0.27, 0.28)
_SHARE_IN_COOLING_SEASON = dict(zip(REGIONS, (0.65, 0.3, 0.3, 0.55), strict=True))
_WEATHER_CHANGES_EVERY_S = 2 * DAY_S
_WARMEST_AT_S = 16 * HOUR_S


@dataclass(frozen=True)
class Circumstances:
    region: Region
    size: float  # 1 for a family house, 0.35 for a small flat, 3 for a large and busy home
    cooling_season: bool
    daily_swing_c: float
    weather_c: Floats  # departures from the season's mean, two days apart
    lateness_h: Floats  # for each day and hour of habit, how much later things happen. It makes uses coincide
    away: Flags  # for each day
    laundry_s: Floats  # when each load of washing starts

    @classmethod
    def draw(cls, rng: np.random.Generator, days: float, low_voltage: bool) -> "Circumstances":
        region = REGIONS[0] if low_voltage else REGIONS[1 + rng.choice(3, p=_SHARES_OF_230V)]
        size = float(np.exp(rng.uniform(np.log(0.35), np.log(3)) + 0.15 * low_voltage))
        cooling_season, swing_c = bool(rng.random() < _SHARE_IN_COOLING_SEASON[region]), rng.uniform(2, 8)
        owl_h, loads_per_day = rng.normal(1.0 if region == "warm_230v" else 0.2, 0.9), rng.uniform(0.15, 0.8)
        count = int(days) + 1
        away = np.zeros(count, np.bool_)
        if count > 6 and rng.random() < 0.25:
            away[rng.integers(count) :][: rng.integers(1, count // 3)] = True
        # Washing comes in sessions of one to four loads.
        sessions = max(rng.poisson(loads_per_day * size**0.5 * days / 1.5), 1)
        starts_s = rng.choice(np.flatnonzero(~away[: int(np.ceil(days))]), sessions) * DAY_S
        starts_s = starts_s + rng.normal(13 + owl_h, 4.5, sessions) % 24 * HOUR_S
        laundry_s = np.sort(np.repeat(starts_s, np.minimum(rng.geometric(0.65, sessions), 4)))
        weather_c = rng.normal(0, rng.uniform(1.5, 4.5), count // 2 + 2)
        return cls(
            region, size, cooling_season, swing_c, weather_c, rng.normal(owl_h, 0.8, (count, 24)), away, laundry_s
        )

    def warmth_c(self, t_s: Floats) -> Floats:
        """How much warmer it is outdoors than the season's mean."""
        weather_c = np.interp(t_s, _WEATHER_CHANGES_EVERY_S * np.arange(len(self.weather_c)), self.weather_c)
        return weather_c + self.daily_swing_c * np.cos(2 * np.pi * (t_s - _WARMEST_AT_S) / DAY_S)
