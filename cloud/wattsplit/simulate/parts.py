"""What simulated appliances are made of: habits, thermostats, motors. A profile is watts, second by second."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Profile: TypeAlias = NDArray[np.float64]
Use: TypeAlias = tuple[float, Profile]  # seconds after the first local midnight, and what is drawn from then on
Uses: TypeAlias = Iterator[Use]

MINUTE_S = 60
HOUR_S = 3600
DAY_S = 86_400

# Habits: (hour, spread in hours) of each peak.
MEALS = ((7.7, 1.0), (12.7, 1.2), (18.5, 1.3))
DINNER = ((18.0, 1.1), (18.0, 1.1), (12.5, 1.2))
DAYTIME = ((9.5, 2.0), (14.0, 2.5), (19.0, 2.0))
EVENING = ((19.5, 2.0), (21.0, 1.5), (7.0, 1.0))
MORNING = ((7.3, 0.9), (7.3, 0.9), (20.5, 1.5))


@dataclass(frozen=True)
class Workshop:
    """Draws one home's appliances and their use."""

    rng: np.random.Generator
    days: float
    low_voltage: bool  # a 120 V country, where a socket gives 1.8 kW at most

    def between(self, low: float, high: float) -> float:
        """Log-uniform, as ratings and durations are."""
        return float(low * (high / low) ** self.rng.random())

    def around(self, typical: float, spread: float) -> float:
        return float(typical * np.exp(spread * self.rng.standard_normal()))

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def count(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def uses(self, per_day: float, habit: Sequence[tuple[float, float]], make: Callable[[], Profile]) -> Uses:
        """Uses at a household's habitual hours. One that would overlap the last waits for it."""
        count = max(self.rng.poisson(per_day * self.days), 1)
        hours, spreads = np.array(habit)[self.rng.integers(len(habit), size=count)].T
        days = self.rng.integers(np.ceil(self.days), size=count)
        free_s = 0.0
        for wanted_s in np.sort(days * DAY_S + self.rng.normal(hours, spreads) * HOUR_S):
            start_s, profile = max(wanted_s, free_s), make()
            free_s = start_s + len(profile) + self.between(20, 1200)
            yield start_s, profile

    def cycles(self, make: Callable[[float], tuple[Profile, float]]) -> Uses:
        """Day and night. `make` gives the profile that starts at a time, and the rest after it in seconds."""
        at_s = -self.between(60, 3000)
        while at_s < self.days * DAY_S:
            profile, rest_s = make(at_s)
            yield at_s, profile
            at_s += len(profile) + rest_s

    def thermostat(self, watts: float, first_s: float, on_s: float, off_s: float, total_s: float) -> Profile:
        """An element that heats up, then holds a temperature."""
        parts, elapsed_s = [flat(watts, first_s)], first_s
        while elapsed_s < total_s:
            parts += [flat(0, self.around(off_s, 0.15)), flat(watts, self.around(on_s, 0.18))]
            elapsed_s += len(parts[-1]) + len(parts[-2])
        return np.concatenate(parts)

    def interrupted(self, profile: Profile, times: int, pause_s: float) -> Profile:
        """With a few brief pauses, most of them early."""
        for at_s in len(profile) * self.rng.random(times) ** 2:
            profile[int(at_s) : int(at_s + self.around(pause_s, 0.3))] = 0
        return profile

    def wander(self, seconds: float, every_s: float) -> Profile:
        """Smooth noise of unit size."""
        t_s = np.arange(max(int(seconds), 1))
        knots = self.rng.standard_normal(int(len(t_s) / every_s) + 2)
        return np.interp(t_s / every_s, np.arange(len(knots)), knots)

    def jumps(self, seconds: float, every_s: float) -> Profile:
        """Noise of unit size that holds each value for a while."""
        count = max(int(seconds), 1)
        holds = self.rng.geometric(1 / max(every_s, 1), size=int(2 * count / every_s) + 8)
        return np.resize(np.repeat(self.rng.standard_normal(len(holds)), holds), count)

    def motor(self, watts: float, seconds: float, inrush: float, excess: float = 0.0, settle_s: float = 60) -> Profile:
        """`inrush` times the power in the first second, then an excess that dies away."""
        profile = watts * (1 + excess * np.exp(-np.arange(max(int(seconds), 2)) / settle_s))
        profile[0] *= 1 + (inrush - 1) * self.rng.random()
        return profile


def flat(watts: float, seconds: float) -> Profile:
    return np.full(max(int(seconds), 1), float(watts))


def overlay(base: Profile, extra: Profile, at_s: float = 0) -> Profile:
    """The sum of two profiles, the second of which starts later."""
    start = int(at_s)
    total = np.pad(base, (0, max(start + len(extra) - len(base), 0)))
    total[start : start + len(extra)] += extra
    return total
