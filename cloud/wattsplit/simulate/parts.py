"""What simulated appliances are made of: habits, thermostats, motors. A profile is watts, second by second."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from wattsplit.simulate.circumstances import DAY_S, HOUR_S, Circumstances

Profile: TypeAlias = NDArray[np.float64]
Use: TypeAlias = tuple[float, Profile]  # seconds after the first local midnight, and what is drawn from then on
Uses: TypeAlias = Iterator[Use]

# Habits: (hour, spread in hours) of each peak.
MEALS = ((7.7, 1.0), (12.7, 1.2), (18.5, 1.3))
DINNER = ((18.0, 1.1), (18.0, 1.1), (12.5, 1.2))
DAYTIME = ((9.5, 2.0), (14.0, 2.5), (19.0, 2.0))
EVENING = ((19.5, 2.0), (21.0, 1.5), (7.0, 1.0))
MORNING = ((7.3, 0.9), (7.3, 0.9), (20.5, 1.5))
_SHARE_AT_ODD_HOURS = 0.08
_MOST_STRETCH = 1.25  # as a factor, or a wide range would stretch to what no socket can supply
_SETTLED_AFTER = 7  # time constants


@dataclass(frozen=True)
class Workshop:
    """Draws one home's appliances and their use."""

    rng: np.random.Generator
    days: float
    home: Circumstances
    stretch: float = 0.0  # how far past each end of its range a value may lie, as a share of the range

    @property
    def low_voltage(self) -> bool:
        """A 120 V country, where a socket gives 1.8 kW at most."""
        return self.home.region == "north_america"

    def between(self, low: float, high: float) -> float:
        """Log-uniform, as ratings and durations are."""
        beyond = min((high / low) ** self.stretch, _MOST_STRETCH)
        return float(low / beyond * (high / low * beyond**2) ** self.rng.random())

    def rating_w(self, at_230v: tuple[float, float], at_120v: tuple[float, float]) -> float:
        return self.between(*(at_120v if self.low_voltage else at_230v))

    def around(self, typical: float, spread: float) -> float:
        return float(typical * np.exp(spread * self.rng.standard_normal()))

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def count(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def times_s(self, per_day: float, habit: Sequence[tuple[float, float]]) -> NDArray[np.float64]:
        """Times at the household's habitual hours, in order, on days when someone is at home."""
        count = max(self.rng.poisson(per_day * self.days), 1)
        hours, spreads = np.array(habit)[self.rng.integers(len(habit), size=count)].T
        days = self.rng.choice(np.flatnonzero(~self.home.away[: int(np.ceil(self.days))]), count)
        hours = self.rng.normal(hours + self.home.lateness_h[days, hours.astype(int) % 24], 0.6 * spreads)
        hours = np.where(self.rng.random(count) < _SHARE_AT_ODD_HOURS, self.rng.uniform(5, 26, count), hours)
        return np.sort(days * DAY_S + hours % 24 * HOUR_S)

    def uses(self, per_day: float, habit: Sequence[tuple[float, float]], make: Callable[[], Profile]) -> Uses:
        return self.in_turn(self.times_s(per_day, habit), make)

    def in_turn(self, wanted_s: Iterable[float], make: Callable[[], Profile]) -> Uses:
        """A use at each time. One that would overlap the last waits for it."""
        free_s = 0.0
        for at_s in wanted_s:
            start_s, profile = max(at_s, free_s), make()
            free_s = start_s + len(profile) + self.between(20, 1200)
            yield start_s, profile

    def daily(self, hour: float, make: Callable[[], Profile]) -> Uses:
        """On a timer."""
        return ((day * DAY_S + hour * HOUR_S, make()) for day in range(-1, int(self.days) + 1))

    def cycles(self, make: Callable[[float], tuple[Profile, float]]) -> Uses:
        """Day and night. `make` gives the profile that starts at a time, and the rest after it in seconds."""
        at_s = -self.between(60, 3000)
        while at_s < self.days * DAY_S:
            profile, rest_s = make(at_s)
            yield at_s, profile
            at_s += len(profile) + rest_s

    def thermostat(self, watts: float, first_s: float, on_s: float, off_s: float, total_s: float) -> Profile:
        """An element that heats up, then holds a temperature."""
        cycles = int(np.ceil(max(total_s - first_s, 0) / max(on_s + off_s, 2)))
        lengths_s = np.tile([off_s, on_s], cycles) * np.exp(self.between(0.03, 0.3) * self.rng.normal(size=2 * cycles))
        lengths_s = np.maximum(np.append(first_s, lengths_s), 1).astype(np.int64)
        return np.repeat(np.resize([float(watts), 0.0], len(lengths_s)), lengths_s)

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
        profile = flat(watts, max(seconds, 2))
        if excess:
            settling = profile[: int(_SETTLED_AFTER * settle_s)]
            settling *= 1 + excess * np.exp(np.arange(len(settling)) / -settle_s)
        profile[0] *= 1 + (inrush - 1) * self.rng.random()
        return profile


def flat(watts: float, seconds: float) -> Profile:
    return np.full(max(int(seconds), 1), float(watts))


def overlay(base: Profile, extra: Profile, at_s: float = 0) -> Profile:
    """The sum of two profiles, the second of which starts later."""
    start = int(at_s)
    total = np.zeros(max(start + len(extra), len(base)))
    total[: len(base)] = base
    total[start : start + len(extra)] += extra
    return total
