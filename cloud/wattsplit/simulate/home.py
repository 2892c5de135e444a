"""A whole simulated home."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

from wattsplit.core.errors import InputError
from wattsplit.core.readings import Readings
from wattsplit.simulate.catalogue import MODELS, furnish
from wattsplit.simulate.circumstances import DAY_S, HOUR_S, Circumstances
from wattsplit.simulate.meter import Meter, solar_w
from wattsplit.simulate.parts import Profile, Workshop
from wattsplit_shared.channel import GRID, SOLAR, Channel

DEFAULT_START_MS = 1_767_571_200_000  # Monday 5 January 2026
_TURNING_W = 200  # a motor that draws this much is turning
_MOST_ON_A_PHASE_W = 10_000


@dataclass(frozen=True)
class SimulatedHome:
    t_ms: NDArray[np.int64]
    period_ms: int
    mains_w: Profile  # at the grid meter, so less any solar
    reactive_var: Profile
    truth: dict[str, Profile]  # by `<type>_<n>`
    phases_w: list[Profile]  # empty where there is only one
    solar_w: Profile | None

    def readings(self, *, reactive: bool = False, measure_solar: bool = True) -> list[Readings]:
        def channel(role: str, phase: int = 0) -> Channel:
            return Channel(role, phase, period_ms=self.period_ms)

        series = [Readings(channel(GRID), self.t_ms, self.mains_w, self.reactive_var if reactive else None)]
        series += [Readings(channel(GRID, i + 1), self.t_ms, watts) for i, watts in enumerate(self.phases_w)]
        if self.solar_w is not None and measure_solar:
            series.append(Readings(channel(SOLAR), self.t_ms, self.solar_w))
        return series


def workshops(seed: int, days: float, mains_v: int, stretch: float = 0) -> Iterator[Workshop]:
    """Each part of a home has its own generator, so that adding a load leaves the others as they were."""
    home = Circumstances.draw(np.random.default_rng(seed), days, low_voltage=mains_v < 180)
    return (Workshop(np.random.default_rng([seed, part, 1]), days, home, stretch) for part in count())


def simulate_home(
    seed: int,
    days: float = 14,
    period_s: float = 3,
    start_ms: int = DEFAULT_START_MS,
    types: Sequence[str] | None = None,
    mains_v: int = 230,
    solar_kw: float = 0,
    phases: int = 1,
    means: bool = False,
    stretch: float = 0,
) -> SimulatedHome:
    """A home whose clock is UTC. `types` lists kinds from the catalogue; by default the seed chooses them.

    With `means`, each reading is the mean of its period and not a spot reading. `stretch` widens every range of
    ratings and durations by that share of it at each end, which gives homes unlike any that the engine learned from.
    """
    if unknown := set(types or ()) - set(MODELS):
        raise InputError(f"the simulator has no {', '.join(sorted(unknown))}: it has {', '.join(MODELS)}")
    period_ms = round(period_s * 1000)
    t_ms = start_ms + period_ms * np.arange(round(days * DAY_S / period_s), dtype=np.int64)
    meter = Meter((t_ms - start_ms + start_ms % (DAY_S * 1000)) / 1000, max(round(period_s), 1) if means else 1)

    shops = workshops(seed, start_ms / 1000 % DAY_S / DAY_S + days, mains_v, stretch)
    shop, furnished = next(shops), furnish(next(shops))
    # Power follows the square of the voltage, which drifts by a percent or so.
    voltage_effect = 1 + shop.between(0.004, 0.02) * (meter.wander(shop, 3 * HOUR_S) + 0.4 * meter.wander(shop, 200))
    base_w = shop.between(35, 300) * shop.home.size**0.5 * (1 + 0.06 * meter.wander(shop, 2 * HOUR_S))
    base_w += shop.between(0.5, 5) * shop.rng.standard_normal(len(t_ms))
    phases_w = [base_w / phases for _ in range(phases)]
    reactive_var, truth, counts = base_w * shop.rng.uniform(-0.5, 0.4), {}, Counter[str]()
    for name, own in zip(furnished if types is None else types, shops, strict=False):
        kind = MODELS[name]
        watts = meter.read(kind.make(own))
        watts *= voltage_effect
        counts[kind.type] += 1
        truth[f"{kind.type}_{counts[kind.type]}"] = watts
        if kind.motor_w:
            reactive_var += np.minimum(watts, kind.motor_w) * own.between(0.15, 1.2)
        if kind.idle_var:
            reactive_var += np.minimum(watts / _TURNING_W, 1) ** 2 * own.around(kind.idle_var, 0.2)
        wired_to = range(phases) if phases > 1 and watts.max() > _MOST_ON_A_PHASE_W else [own.count(0, phases - 1)]
        for phase in wired_to:
            phases_w[phase] += watts if len(wired_to) == 1 else watts / phases
    sun_w = solar_w(shop, meter, solar_kw * 1000).round(1) if solar_kw else None
    phases_w = [(watts - (0 if sun_w is None else sun_w / phases)).round(1) for watts in phases_w]
    mains_w = np.sum(phases_w, axis=0).round(1)
    return SimulatedHome(t_ms, period_ms, mains_w, reactive_var.round(1), truth, phases_w if phases > 1 else [], sun_w)
