"""A home's energy day by day, and hour by hour of the day."""

from dataclasses import dataclass

import numpy as np

from wattsplit.core.arrays import Flags, Floats, Times
from wattsplit.core.clock import Clock
from wattsplit.core.span import DAY_MS, HOUR_MS, Span
from wattsplit.engine.model import Appliance
from wattsplit.engine.usage import JOULES_PER_KWH, Energy

KWH_A_DAY_PER_W = DAY_MS / 1000 / JOULES_PER_KWH
_LEAST_COVERED = 0.5  # a day with less data says little of the whole day
_MOSTLY, _MOST_HOURS = 0.55, 8  # a use has hours of its own if this share of it falls within so many
_NIGHT_HOURS, _LEAST_NIGHT_SHARE = slice(0, 6), 0.15


@dataclass(frozen=True)
class Days:
    """The local days that have enough data. Each day's energy is scaled up to the whole day."""

    start_ms: Times
    covered: Floats  # the share of each day that has data
    total_kwh: Floats
    always_on_kwh: Floats
    other_kwh: Floats
    export_kwh: Floats
    appliance_kwh: dict[int, Floats]

    @classmethod
    def of(cls, energy: Energy, clock: Clock) -> "Days":
        quarters = energy.quarters
        if not len(quarters):
            return cls(np.empty(0, np.int64), np.empty(0), np.empty(0), np.empty(0), np.empty(0), np.empty(0), {})
        wall_ms = clock.wall_ms(quarters["t_ms"])
        firsts = np.flatnonzero(np.diff(wall_ms // DAY_MS, prepend=-1))
        covered = np.add.reduceat(quarters["covered_s"], firsts) * 1000 / DAY_MS
        enough = covered >= _LEAST_COVERED

        def daily(kwh: Floats) -> Floats:
            return np.add.reduceat(kwh, firsts)[enough].T / covered[enough]

        return cls(
            (quarters["t_ms"] - wall_ms % DAY_MS)[firsts][enough],
            covered[enough],
            daily(quarters["total_kwh"]),
            daily(quarters["always_on_kwh"]),
            daily(energy.other_kwh),
            daily(quarters["export_kwh"]),
            dict(zip(energy.appliance_ids.tolist(), daily(energy.appliance_kwh), strict=True)),
        )

    def within(self, span: Span) -> Flags:
        """The days whose middle lies in the span."""
        noon_ms = self.start_ms + DAY_MS // 2
        return (noon_ms >= span.start_ms) & (noon_ms < span.end_ms)

    def kwh_of(self, *appliances: Appliance) -> Floats:
        no_kwh = np.zeros(len(self.start_ms))
        return sum((self.appliance_kwh.get(one.id, no_kwh) for one in appliances), no_kwh)


def kwh_of(energy: Energy, *appliances: Appliance) -> Floats:
    """By quarter of an hour."""
    return energy.appliance_kwh[:, np.isin(energy.appliance_ids, [one.id for one in appliances])].sum(axis=1)


def by_hour(energy: Energy, kwh: Floats, clock: Clock) -> Floats:
    """The mean kWh in each local hour of the day, from a figure for each quarter of an hour."""
    hour = clock.wall_ms(energy.quarters["t_ms"]) // HOUR_MS % 24
    hours_covered = np.bincount(hour, energy.quarters["covered_s"], 24) / 3600
    return np.divide(np.bincount(hour, kwh, 24), hours_covered, out=np.zeros(24), where=hours_covered > 0)


def usual_hours(hourly_kwh: Floats) -> str:
    """When the energy is used, in words that can end a sentence."""
    shares = hourly_kwh.clip(0.0) / max(hourly_kwh.clip(0.0).sum(), 1e-9)
    until = np.append(0.0, np.tile(shares, 2).cumsum())
    for hours in range(1, _MOST_HOURS + 1):
        within = until[hours : hours + 24] - until[:24]
        if within.max() >= _MOSTLY:
            return f"mostly between {within.argmax():02}:00 and {(within.argmax() + hours) % 24:02}:00"
    return "day and night" if shares[_NIGHT_HOURS].sum() >= _LEAST_NIGHT_SHARE else "throughout the day"


def standard_error(before: Floats, after: Floats) -> float:
    """Of the difference between the two means, if days were independent."""
    return float(np.sqrt(before.var(ddof=1) / len(before) + after.var(ddof=1) / len(after)))
