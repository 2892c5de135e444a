"""Sound meters in homes of many kinds, which the judge of readings must leave alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate

import numpy as np
from scipy.signal import lfilter

from wattsplit.core.arrays import Floats, Times
from wattsplit.core.readings import Readings
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS
from wattsplit.engine.judge import kinds
from wattsplit.simulate.car import ev_charger
from wattsplit.simulate.climate import inverter_heat_pump, storage_heaters
from wattsplit.simulate.home import workshops
from wattsplit.simulate.hot_water import switched_water_heater, water_heater
from wattsplit.simulate.meter import Meter as SimulatedMeter
from wattsplit.simulate.meter import solar_w
from wattsplit.simulate.parts import Uses, Workshop
from wattsplit.simulate.sundry import pool_pump
from wattsplit_shared.channel import BATTERY, GRID, SOLAR, WHOLE, Channel


@dataclass(frozen=True)
class Meter:
    """What a meter gave, and what a sound one would have given."""

    t_ms: Times
    period_ms: int
    true_w: Floats
    given_w: Floats
    kind: str = ""  # of the fault that is to be found
    means: bool = False
    phases_w: list[Floats] = field(default_factory=list)
    supplies_w: dict[str, Floats] = field(default_factory=dict)  # by role

    @classmethod
    def sound(cls, t_ms: Times, period_ms: int, watts: Floats) -> "Meter":
        return cls(t_ms, period_ms, watts.astype(np.float64), watts.astype(np.float64))

    def readings(self) -> list[Readings]:
        series = [(GRID, phase, watts) for phase, watts in enumerate([self.given_w, *self.phases_w])]
        series += [(role, WHOLE, watts) for role, watts in self.supplies_w.items()]
        return [
            Readings(Channel(role, phase, period_ms=self.period_ms, means=self.means), self.t_ms, watts)
            for role, phase, watts in series
        ]

    def stretch(self, rng: np.random.Generator, shortest_ms: float, longest_ms: float) -> slice:
        """Some rows in the middle of the readings."""
        rows = int(rng.uniform(shortest_ms, longest_ms) / self.period_ms)
        first = int(rng.integers(len(self.t_ms) // 8, len(self.t_ms) * 7 // 8 - rows))
        return slice(first, first + rows)


Change = Callable[[Meter, np.random.Generator], Meter]


def sunshine_w(t_ms: Times, rng: np.random.Generator) -> Floats:
    """Panels of 2 to 8 kW at any longitude, with days of 9 to 16 hours, under clouds."""
    from_noon_ms = (t_ms + rng.integers(DAY_MS)) % DAY_MS - DAY_MS / 2
    height = np.cos(np.pi * np.clip(from_noon_ms / (rng.uniform(9, 16) * HOUR_MS), -0.5, 0.5))

    def wander(every_ms: int) -> Floats:
        return rng.standard_normal(10_000)[t_ms // every_ms % 10_000] * (1 - t_ms % every_ms / every_ms)

    clouds = wander(7 * MINUTE_MS) + 1.5 * wander(DAY_MS // 2)
    return (rng.uniform(2000, 8000) * height**1.3 * (0.2 + 0.8 / (1 + np.exp(3 * clouds)))).round()


def with_solar(meter: Meter, rng: np.random.Generator) -> Meter:
    return Meter.sound(meter.t_ms, meter.period_ms, meter.true_w - sunshine_w(meter.t_ms, rng))


def with_measured_solar(meter: Meter, rng: np.random.Generator) -> Meter:
    sunny = with_solar(meter, rng)
    return replace(sunny, supplies_w={SOLAR: meter.true_w - sunny.true_w})


def with_a_measured_battery(meter: Meter, rng: np.random.Generator, set_point_w: float = 0.0) -> Meter:
    """Solar, and a battery of 3 kW and 5 to 15 kWh that holds the grid at the set point."""
    sunny = with_measured_solar(meter, rng)
    wanted_w, capacity_j = sunny.true_w - set_point_w, rng.uniform(5, 15) * 3.6e6
    seconds, stored_j, given_w = meter.period_ms / 1000, capacity_j / 2, []
    for watts in wanted_w.clip(-3000, 3000).tolist():
        left_j = min(max(stored_j - watts * seconds, 0.0), capacity_j)
        given_w.append((stored_j - left_j) / seconds)
        stored_j = left_j
    grid_w = wanted_w - given_w + set_point_w + rng.normal(0, 5, len(wanted_w))
    supplies_w = sunny.supplies_w | {BATTERY: np.array(given_w)}
    return replace(Meter.sound(meter.t_ms, meter.period_ms, grid_w.round()), supplies_w=supplies_w)


def with_a_measured_battery_beside_hidden_solar(meter: Meter, rng: np.random.Generator) -> Meter:
    home = with_a_measured_battery(meter, rng)
    return replace(home, supplies_w={BATTERY: home.supplies_w[BATTERY]})


def with_supplies_that_do_not_add_up(meter: Meter, rng: np.random.Generator) -> Meter:
    """The solar is read late, and up to 30 % too low. For some hours, it is not read at all."""
    home = with_a_measured_battery(meter, rng)
    late_rows = int(rng.uniform(0, 2 * MINUTE_MS) / meter.period_ms)
    solar_w = np.roll(home.supplies_w[SOLAR], late_rows) * rng.uniform(0.7, 1)
    solar_w[meter.stretch(rng, 0, 30 * HOUR_MS)] = 0
    return replace(home, supplies_w=home.supplies_w | {SOLAR: solar_w.round()})


def with_battery(meter: Meter, rng: np.random.Generator, set_point_w: float = 0.0) -> Meter:
    return replace(with_a_measured_battery(meter, rng, set_point_w), supplies_w={})


def untouched(meter: Meter, rng: np.random.Generator) -> Meter:
    return meter


def with_battery_that_exports_a_little(meter: Meter, rng: np.random.Generator) -> Meter:
    return with_battery(meter, rng, set_point_w=-50)


def with_a_slow_battery(meter: Meter, rng: np.random.Generator) -> Meter:
    """It charges for four hours a night, and then follows the load late: so each switch-off exports for a moment."""
    late_w = np.roll(meter.true_w, max(int(rng.uniform(5_000, 40_000) / meter.period_ms), 1)).clip(max=3000)
    hour = (meter.t_ms + rng.integers(DAY_MS)) % DAY_MS / HOUR_MS
    supplied_w = np.select([hour < 4, hour < rng.uniform(12, 24)], [-2500, late_w])
    return Meter.sound(meter.t_ms, meter.period_ms, (meter.true_w - supplied_w + rng.normal(0, 5, len(hour))).round())


def with_solar_and_a_late_battery(meter: Meter, rng: np.random.Generator) -> Meter:
    """It follows the loads and the clouds up to 30 s late, or one reading late."""
    home = with_a_measured_battery(meter, rng, rng.choice([0, 0, -50, 30]))
    battery_w = home.supplies_w[BATTERY]
    late_w = np.roll(battery_w, max(int(rng.uniform(0, 30_000) / meter.period_ms), 1))
    return Meter.sound(meter.t_ms, meter.period_ms, (home.true_w + battery_w - late_w).round())


def with_a_hunting_battery(meter: Meter, rng: np.random.Generator) -> Meter:
    """Beside solar. It closes in on each change within some seconds, and strays from its set point by 5 to 40 W."""
    home = with_a_measured_battery(meter, rng, rng.choice([0, 0, -20, -50, 30]))
    wanted_w, settling_ms = home.supplies_w[BATTERY], rng.uniform(1000, 10_000)
    since_change_ms = rng.uniform(0, meter.period_ms, len(wanted_w))
    missed_w = np.exp(-since_change_ms / settling_ms) * (wanted_w - np.roll(wanted_w, 1))
    missed_w += (np.abs(wanted_w) > 1) * rng.normal(0, rng.uniform(5, 40), len(wanted_w))
    return Meter.sound(meter.t_ms, meter.period_ms, (home.true_w + missed_w).round())


def with_a_hunting_battery_in_coarse_rows(meter: Meter, rng: np.random.Generator) -> Meter:
    return in_coarse_rows(with_a_hunting_battery(meter, rng), int(rng.choice([5, 15, 30, 60])) * MINUTE_MS)


def with_a_hunting_battery_at_a_slow_pace(meter: Meter, rng: np.random.Generator) -> Meter:
    return with_a_hunting_battery(at_a_slow_pace(meter, rng), rng)


def with_a_hunting_battery_on_one_phase(meter: Meter, rng: np.random.Generator) -> Meter:
    """Each phase carries half of the home's loads of another time."""
    phases_w = [(np.roll(meter.true_w, rng.integers(len(meter.t_ms))) / 2).round() for _ in range(3)]
    total = with_a_hunting_battery(Meter.sound(meter.t_ms, meter.period_ms, np.sum(phases_w, axis=0)), rng)
    return replace(total, phases_w=[total.true_w - phases_w[1] - phases_w[2], *phases_w[1:]])


def with_a_battery_that_sells(meter: Meter, rng: np.random.Generator) -> Meter:
    """It takes all that the panels give and holds the grid at zero, but runs flat out for some hours a day."""
    is_selling = (meter.t_ms + rng.integers(DAY_MS)) % DAY_MS < rng.uniform(2, 5) * HOUR_MS
    limit_w = rng.choice([3000, 5000])
    grid_w = meter.true_w - np.where(is_selling, limit_w, meter.true_w.clip(max=limit_w))
    return Meter.sound(meter.t_ms, meter.period_ms, (grid_w + rng.normal(0, 5, len(grid_w))).round())


def with_export_shown_as_zero(meter: Meter, rng: np.random.Generator) -> Meter:
    return Meter.sound(meter.t_ms, meter.period_ms, with_solar(meter, rng).true_w.clip(min=0))


def with_solar_under_fast_clouds(meter: Meter, rng: np.random.Generator) -> Meter:
    """The simulator's sun, which may come and go between two readings."""
    seconds = (meter.t_ms - meter.t_ms[0]) / 1000 + rng.uniform(0, DAY_MS / 1000)
    shop = next(workshops(int(rng.integers(1000)), seconds[-1] * 1000 / DAY_MS + 1, mains_v=230))
    sun_w = solar_w(shop, SimulatedMeter(seconds, 1), rng.uniform(700, 9000))
    return Meter.sound(meter.t_ms, meter.period_ms, (meter.true_w - sun_w).round())


def with_balcony_panels(meter: Meter, rng: np.random.Generator) -> Meter:
    """Their inverter is at its limit of 800 W for hours."""
    return Meter.sound(meter.t_ms, meter.period_ms, meter.true_w - (sunshine_w(meter.t_ms, rng) / 2).clip(max=800))


def with_solar_under_a_clear_sky(meter: Meter, rng: np.random.Generator) -> Meter:
    height = np.cos(2 * np.pi * (meter.t_ms / DAY_MS + rng.random())).clip(min=0)
    return Meter.sound(meter.t_ms, meter.period_ms, (meter.true_w - rng.uniform(600, 8000) * height**1.3).round())


def with_an_export_limiter(meter: Meter, rng: np.random.Generator) -> Meter:
    """The inverter is throttled so that a little is always imported."""
    least_w = rng.choice([10, 30, 60]) + rng.normal(0, 3, len(meter.t_ms)).round()
    return Meter.sound(meter.t_ms, meter.period_ms, np.maximum(with_solar(meter, rng).true_w, least_w.clip(min=1)))


def with_a_diverter(meter: Meter, rng: np.random.Generator) -> Meter:
    """It sends up to 3 kW of the surplus to a water heater, whose thermostat cuts out now and then."""
    grid_w = with_solar(meter, rng).true_w
    is_heating = meter.t_ms // MINUTE_MS % 47 < 35
    diverted_w = is_heating * np.clip(rng.choice([0, 50]) - grid_w, 0, 3000)
    return Meter.sound(meter.t_ms, meter.period_ms, (grid_w + diverted_w + rng.normal(0, 5, len(grid_w))).round())


def with_a_generator(meter: Meter, rng: np.random.Generator, sizes_w: Sequence[int] = (750, 1000, 3000, 5000)) -> Meter:
    """A boiler that also makes electricity, or a battery that sells: it starts sharply, for half an hour or more."""
    is_on = rng.random(10_000)[meter.t_ms // (30 * MINUTE_MS) % 10_000] < rng.uniform(0.05, 0.7)
    watts = meter.true_w - is_on * rng.choice(sizes_w)
    return replace(Meter.sound(meter.t_ms, meter.period_ms, watts), kind=kinds.UNEXPLAINED_EXPORT)


def with_a_wind_turbine(meter: Meter, rng: np.random.Generator) -> Meter:
    """Of 1 to 6 kW. Its power follows the cube of the wind's speed, from 3 to 11 m/s."""

    def wander(over_ms: int) -> Floats:
        kept = np.exp(-meter.period_ms / over_ms)
        return np.asarray(lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.standard_normal(len(meter.t_ms))))

    speed_m_per_s = (5 + 2.5 * wander(11 * HOUR_MS)) * (1 + rng.uniform(0.08, 0.2) * wander(MINUTE_MS))
    watts = meter.true_w - rng.uniform(1000, 6000) * np.clip((speed_m_per_s**3 - 3**3) / (11**3 - 3**3), 0, 1)
    return replace(Meter.sound(meter.t_ms, meter.period_ms, watts.round()), kind=kinds.UNEXPLAINED_EXPORT)


def with_air_conditioning(meter: Meter, rng: np.random.Generator) -> Meter:
    """An inverter unit that follows the heat of the day, runs on through the night, and stops in some cool hours."""
    heat = np.cos(2 * np.pi * (meter.t_ms / DAY_MS + rng.random())) + 0.3 * np.cos(meter.t_ms / DAY_MS + rng.random())
    cooling_w = rng.uniform(500, 1500) * np.maximum(heat + 0.9, 0)
    return Meter.sound(meter.t_ms, meter.period_ms, (meter.true_w + cooling_w).round())


def _simulated_w(meter: Meter, rng: np.random.Generator, appliance: Callable[[Workshop], Uses]) -> Floats:
    seconds = (meter.t_ms - meter.t_ms[0]) / 1000
    shop = next(workshops(int(rng.integers(1000)), seconds[-1] * 1000 / DAY_MS + 1, mains_v=230))
    return SimulatedMeter(seconds, 1).read(appliance(shop))


def with_a_hunting_inverter(meter: Meter, rng: np.random.Generator) -> Meter:
    """The simulator's inverter heat pump, whose speed glides up and down as the sun does under clouds."""
    watts = meter.true_w + _simulated_w(meter, rng, inverter_heat_pump)
    return Meter.sound(meter.t_ms, meter.period_ms, watts.round())


def with_a_long_charge(meter: Meter, rng: np.random.Generator) -> Meter:
    watts = meter.true_w.copy()
    watts[meter.stretch(rng, 6 * HOUR_MS, 14 * HOUR_MS)] += rng.choice([2300, 7400, 22_000])
    return Meter.sound(meter.t_ms, meter.period_ms, watts)


def with_an_idle_spell(meter: Meter, rng: np.random.Generator) -> Meter:
    watts = meter.true_w.copy()
    watts[meter.stretch(rng, 12 * HOUR_MS, 36 * HOUR_MS)] = rng.choice([3, 12])
    return Meter.sound(meter.t_ms, meter.period_ms, watts)


def with_no_base_load(meter: Meter, rng: np.random.Generator) -> Meter:
    """A circuit or a test bench with a few appliances, which reads a true 0 W when they are all off."""
    switches = rng.random((rng.integers(2, 7), len(meter.t_ms))) < meter.period_ms / (rng.uniform(4, 40) * MINUTE_MS)
    watts = rng.integers(40, 2500, len(switches)) @ (switches.cumsum(axis=1) % 2)
    return Meter.sound(meter.t_ms, meter.period_ms, watts)


def with_an_idle_phase_and_inverter(meter: Meter, rng: np.random.Generator) -> Meter:
    """Their clamps show a watt or two of standby and noise. The phase is in use for an hour."""
    idle_w, standby_w = np.abs(rng.normal(rng.uniform(0, 2, (2, 1)), 0.5, (2, len(meter.t_ms)))).round(1)
    idle_w[meter.stretch(rng, HOUR_MS, HOUR_MS)] += 2000
    total = Meter.sound(meter.t_ms, meter.period_ms, meter.true_w + idle_w)
    return replace(total, phases_w=[meter.true_w, idle_w], supplies_w={SOLAR: standby_w})


def with_solar_and_an_idle_spell(meter: Meter, rng: np.random.Generator) -> Meter:
    watts = with_solar(with_an_idle_spell(meter, rng), rng).true_w
    return Meter.sound(meter.t_ms, meter.period_ms, watts + rng.normal(0, 0.5, len(watts)).round(1))


def in_steps_of_ten_watts(meter: Meter, rng: np.random.Generator) -> Meter:
    return Meter.sound(meter.t_ms, meter.period_ms, meter.true_w.round(-1))


def with_no_noise(meter: Meter, rng: np.random.Generator) -> Meter:
    """The meter repeats its reading until the power has changed by some tens of watts."""
    least_w = rng.choice([10, 25, 50])

    def shown_w(held_w: float, watts: float) -> float:
        return watts if abs(watts - held_w) >= least_w else held_w

    return Meter.sound(meter.t_ms, meter.period_ms, np.fromiter(accumulate(meter.true_w.tolist(), shown_w), float))


def with_snow_on_the_panels(meter: Meter, rng: np.random.Generator) -> Meter:
    """They give a few watts, which look like kilowatts."""
    solar_w = (sunshine_w(meter.t_ms, rng) / rng.uniform(400, 2000)).round(1)
    return replace(Meter.sound(meter.t_ms, meter.period_ms, meter.true_w - solar_w), supplies_w={SOLAR: solar_w})


def in_coarse_rows(meter: Meter, period_ms: int) -> Meter:
    """The means that a supplier or a portal gives."""
    rows, row_of, counts = np.unique(meter.t_ms // period_ms, return_inverse=True, return_counts=True)
    mean_w = (np.bincount(row_of, meter.true_w) / counts).round(1)
    return replace(Meter.sound(rows * period_ms, period_ms, mean_w), means=True)


def with_solar_in_coarse_rows(meter: Meter, rng: np.random.Generator) -> Meter:
    skies = (with_solar, with_solar_under_fast_clouds, with_balcony_panels, with_solar_under_a_clear_sky)
    sunny = skies[rng.integers(len(skies))](meter, rng)
    return in_coarse_rows(sunny, int(rng.choice([10, 15, 30, 30, 60, 60])) * MINUTE_MS)


def with_solar_in_long_rows(meter: Meter, rng: np.random.Generator) -> Meter:
    return in_coarse_rows(with_solar(meter, rng), int(rng.choice([2, 3, 4, 6])) * HOUR_MS)


def in_daily_rows(meter: Meter, rng: np.random.Generator) -> Meter:
    """Or in two or three rows a day, as from a meter with several rates."""
    return in_coarse_rows(meter, int(rng.choice([8, 12, 24, 24])) * HOUR_MS)


def with_solar_in_daily_rows(meter: Meter, rng: np.random.Generator) -> Meter:
    return in_daily_rows(with_solar(meter, rng), rng)


def with_a_battery_in_coarse_rows(meter: Meter, rng: np.random.Generator) -> Meter:
    return in_coarse_rows(with_battery(meter, rng, rng.choice([0, -50, 30])), int(rng.choice([15, 30, 60])) * MINUTE_MS)


def with_a_battery_and_a_car_in_coarse_rows(meter: Meter, rng: np.random.Generator) -> Meter:
    return in_coarse_rows(with_a_battery_and_a_car(meter, rng), int(rng.choice([15, 30, 60])) * MINUTE_MS)


def with_solar_that_hardly_exports(meter: Meter, rng: np.random.Generator) -> Meter:
    """For 0.5 to 8 % of the time."""
    sun_w = sunshine_w(meter.t_ms, rng)
    share = np.quantile(meter.true_w / np.maximum(sun_w, 1e-3), rng.uniform(0.005, 0.08))
    return Meter.sound(meter.t_ms, meter.period_ms, (meter.true_w - share * sun_w).round())


def with_solar_that_never_exports(meter: Meter, rng: np.random.Generator) -> Meter:
    """The panels cover most of a large base load at noon."""
    sun_w = sunshine_w(meter.t_ms, rng)
    base_w = rng.uniform(300, 1500)
    return Meter.sound(meter.t_ms, meter.period_ms, (meter.true_w + base_w * (1 - sun_w / sun_w.max())).round())


def with_solar_on_three_phases(meter: Meter, rng: np.random.Generator) -> Meter:
    """Each phase carries the home's loads of another time. The inverter feeds one phase, or all."""
    shares = np.eye(3)[rng.integers(3)] if rng.random() < 0.5 else np.full(3, 1 / 3)
    sun_w = sunshine_w(meter.t_ms, rng)
    phases_w = [np.roll(meter.true_w, rng.integers(len(sun_w))) - (share * sun_w).round() for share in shares]
    return replace(Meter.sound(meter.t_ms, meter.period_ms, np.sum(phases_w, axis=0)), phases_w=phases_w)


def with_a_phase_with_no_base_load(meter: Meter, rng: np.random.Generator) -> Meter:
    """That phase has the home's larger loads of another time, and nothing else."""
    loads_w = np.roll(meter.true_w, rng.integers(len(meter.t_ms))) - np.median(meter.true_w)
    loads_w = np.where(loads_w > rng.choice([50, 300, 1000]), loads_w, 0).round()
    return replace(Meter.sound(meter.t_ms, meter.period_ms, meter.true_w + loads_w), phases_w=[meter.true_w, loads_w])


def with_one_appliance_on_a_phase(meter: Meter, rng: np.random.Generator) -> Meter:
    """It is one of those that run for long."""
    appliances = (ev_charger, water_heater, switched_water_heater, storage_heaters, pool_pump)
    load_w = _simulated_w(meter, rng, appliances[rng.integers(len(appliances))]).round()
    return replace(Meter.sound(meter.t_ms, meter.period_ms, meter.true_w + load_w), phases_w=[meter.true_w, load_w])


def on_a_phase_of_its_own(meter: Meter, rng: np.random.Generator, *sources: Change) -> Meter:
    total = sources[rng.integers(len(sources))](meter, rng)
    return replace(total, phases_w=[meter.true_w, total.true_w - meter.true_w])


def with_solar_alone_on_a_phase(meter: Meter, rng: np.random.Generator) -> Meter:
    return on_a_phase_of_its_own(meter, rng, with_solar, with_balcony_panels, with_solar_under_fast_clouds)


def with_a_battery_alone_on_a_phase(meter: Meter, rng: np.random.Generator) -> Meter:
    return on_a_phase_of_its_own(meter, rng, with_battery, with_a_slow_battery)


def with_a_generator_alone_on_a_phase(meter: Meter, rng: np.random.Generator) -> Meter:
    return on_a_phase_of_its_own(meter, rng, partial(with_a_generator, sizes_w=(750, 1000)), with_a_wind_turbine)


def with_a_large_generator_alone_on_a_phase(meter: Meter, rng: np.random.Generator) -> Meter:
    """It is just like a car charger on a reversed clamp, which is taken to be the more common of the two."""
    return on_a_phase_of_its_own(meter, rng, partial(with_a_generator, sizes_w=(3000, 5000)))


def with_a_generator_in_coarse_rows(meter: Meter, rng: np.random.Generator) -> Meter:
    """Or a wind turbine, or a water wheel that never stops."""
    wheel_w = np.median(meter.true_w) + rng.uniform(50, 900)
    water_wheel = Meter.sound(meter.t_ms, meter.period_ms, meter.true_w - wheel_w)
    source = (with_a_generator(meter, rng), with_a_wind_turbine(meter, rng), water_wheel)[rng.integers(3)]
    return replace(in_coarse_rows(source, int(rng.choice([15, 30, 60])) * MINUTE_MS), kind=kinds.UNEXPLAINED_EXPORT)


def with_a_battery_and_export_shown_as_zero(meter: Meter, rng: np.random.Generator) -> Meter:
    return Meter.sound(meter.t_ms, meter.period_ms, with_battery(meter, rng).true_w.clip(min=0))


def with_a_battery_that_never_fills_or_empties(meter: Meter, rng: np.random.Generator) -> Meter:
    """The panels are throttled, and 50 W are exported day and night. It takes 1 to 5 s to follow a load."""
    missed_w = np.diff(meter.true_w, prepend=meter.true_w[0]) * min(rng.uniform(1000, 5000) / meter.period_ms, 1)
    watts = (missed_w + rng.normal(-50, 3, len(missed_w))).round()
    return replace(Meter.sound(meter.t_ms, meter.period_ms, watts), means=True)


def with_a_battery_and_a_car(meter: Meter, rng: np.random.Generator) -> Meter:
    """The car charges for some hours of each day, perhaps in the sun. Half of these homes may not export."""
    is_charging = (meter.t_ms + rng.integers(DAY_MS)) % DAY_MS < rng.uniform(1, 5) * HOUR_MS
    watts = meter.true_w + is_charging * rng.choice([3700, 7400, 11_000])
    grid_w = with_battery(Meter.sound(meter.t_ms, meter.period_ms, watts), rng).true_w
    return Meter.sound(meter.t_ms, meter.period_ms, grid_w.clip(min=rng.choice([-10, -np.inf])))


def with_a_battery_and_only_a_fridge(meter: Meter, rng: np.random.Generator) -> Meter:
    """Nobody is at home. It may as well be a reversed clamp, so the right answer is to tell it."""
    is_on = meter.t_ms % rng.uniform(0.7 * HOUR_MS, 2 * HOUR_MS) < 20 * MINUTE_MS
    fridge_w = np.where(is_on, rng.uniform(50, 120), 0.0)
    held = with_a_battery_that_never_fills_or_empties(Meter.sound(meter.t_ms, meter.period_ms, fridge_w), rng)
    return replace(held, kind=kinds.UNEXPLAINED_EXPORT)


def with_a_battery_that_follows_the_load(meter: Meter, rng: np.random.Generator) -> Meter:
    """It is measured. It charges for some hours a night, and then covers most of the load, up to its limit."""
    hour = (meter.t_ms + rng.integers(DAY_MS)) % DAY_MS / HOUR_MS
    covered_w = (meter.true_w - rng.choice([25, 50, 100])).clip(0, rng.choice([800, 2500]))
    battery_w = np.select([hour < 3, hour < rng.uniform(10, 24)], [-rng.uniform(800, 2500), covered_w]).round()
    grid_w = (meter.true_w - battery_w + rng.normal(0, 5, len(hour))).round()
    return replace(Meter.sound(meter.t_ms, meter.period_ms, grid_w), supplies_w={BATTERY: battery_w})


def with_an_idle_battery(meter: Meter, rng: np.random.Generator) -> Meter:
    """It is empty for the winter, and takes a few watts now and then to stay alive."""
    is_topping_up = rng.random(10_000)[meter.t_ms // (20 * MINUTE_MS) % 10_000] < rng.uniform(0.05, 0.5)
    battery_w = (rng.normal(0, rng.uniform(0, 1), len(meter.t_ms)) - is_topping_up * rng.uniform(0.5, 20)).round(1)
    return replace(Meter.sound(meter.t_ms, meter.period_ms, meter.true_w - battery_w), supplies_w={BATTERY: battery_w})


def shut_down_without_noise(meter: Meter, rng: np.random.Generator) -> Meter:
    """The household goes away, and switches off the fridge and some of the base load."""
    watts = meter.true_w.copy()
    watts[meter.stretch(rng, 8 * HOUR_MS, 48 * HOUR_MS)] = round(np.quantile(watts, 0.01) * rng.uniform(0.2, 1))
    return with_no_noise(Meter.sound(meter.t_ms, meter.period_ms, watts), rng)


def with_an_instant_water_heater(meter: Meter, rng: np.random.Generator) -> Meter:
    """Of 18 to 27 kW, read every 30 to 120 s. It serves the taps by day, and in half of the homes a shower too."""
    slow = at_a_slow_pace(meter, rng)
    watts, days = slow.true_w.copy(), np.arange(slow.t_ms[0] // DAY_MS, slow.t_ms[-1] // DAY_MS + 1)
    rating_w, morning_ms = rng.choice([18_000, 21_000, 24_000, 27_000]), rng.integers(DAY_MS)
    for uses_a_day, usual_ms in ((rng.integers(2, 20), 20_000), (rng.choice([0, 0, 1, 2]), 5 * MINUTE_MS)):
        for day in np.repeat(days, uses_a_day):
            start_ms = day * DAY_MS + morning_ms + rng.uniform(0, 17 * HOUR_MS)
            rows = slice(*np.searchsorted(slow.t_ms, [start_ms, start_ms + usual_ms * rng.lognormal(0, 0.6)]))
            watts[rows] = slow.true_w[rows] + round(rating_w * min(rng.uniform(0.5, 1.3), 1))
    return Meter.sound(slow.t_ms, slow.period_ms, watts)


def at_a_slow_pace(meter: Meter, rng: np.random.Generator) -> Meter:
    every = max(round(rng.choice([30_000, 60_000, 120_000]) / meter.period_ms), 1)
    return Meter.sound(meter.t_ms[::every], meter.period_ms * every, meter.true_w[::every])


SOUND: list[Change] = [
    untouched,
    with_solar,
    with_solar_under_fast_clouds,
    with_balcony_panels,
    with_export_shown_as_zero,
    with_battery,
    with_battery_that_exports_a_little,
    with_a_slow_battery,
    with_an_export_limiter,
    with_a_diverter,
    with_air_conditioning,
    with_a_hunting_inverter,
    with_a_long_charge,
    with_an_idle_spell,
    with_no_base_load,
    in_steps_of_ten_watts,
    with_measured_solar,
    with_a_measured_battery,
    with_an_idle_phase_and_inverter,
    with_no_noise,
    with_snow_on_the_panels,
    with_solar_under_a_clear_sky,
    with_solar_that_hardly_exports,
    with_solar_that_never_exports,
    with_solar_on_three_phases,
    with_solar_alone_on_a_phase,
    with_solar_in_coarse_rows,
    with_solar_in_long_rows,
    with_a_battery_in_coarse_rows,
    with_a_battery_alone_on_a_phase,
    with_a_battery_and_export_shown_as_zero,
    with_a_battery_that_follows_the_load,
    with_an_idle_battery,
    with_a_phase_with_no_base_load,
    with_one_appliance_on_a_phase,
    with_solar_and_a_late_battery,
    with_a_hunting_battery,
    with_a_hunting_battery_in_coarse_rows,
    with_a_hunting_battery_at_a_slow_pace,
    with_a_hunting_battery_on_one_phase,
    with_solar_and_an_idle_spell,
    with_a_battery_that_sells,
    with_a_measured_battery_beside_hidden_solar,
    with_supplies_that_do_not_add_up,
    in_daily_rows,
]
