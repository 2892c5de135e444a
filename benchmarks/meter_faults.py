"""Faults of real meters, put into sound readings. The benchmark `readings` and the tests share them."""

from dataclasses import replace

import numpy as np

from benchmarks import sound_meters as sound
from benchmarks.sound_meters import Change, Meter
from wattsplit.core.arrays import Floats
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS
from wattsplit.engine.judge import kinds
from wattsplit.simulate.home import simulate_home
from wattsplit_shared.channel import BATTERY, SOLAR
from wattsplit_shared.tables import MAX_POWER_W


def _turned(meter: Meter, rows: slice) -> Meter:
    given_w = meter.given_w.copy()
    given_w[rows] *= -1
    return replace(meter, given_w=given_w, kind=kinds.REVERSED)


def reversed_clamp(meter: Meter, rng: np.random.Generator) -> Meter:
    return _turned(meter, slice(None))


def reversed_part_way(meter: Meter, rng: np.random.Generator) -> Meter:
    row = meter.stretch(rng, 0, 0).start
    return _turned(meter, slice(row, None) if rng.random() < 0.5 else slice(row))


def reversed_for_hours(meter: Meter, rng: np.random.Generator) -> Meter:
    return _turned(meter, meter.stretch(rng, HOUR_MS, 18 * HOUR_MS))


def reversed_beside_solar(meter: Meter, rng: np.random.Generator) -> Meter:
    return reversed_clamp(sound.with_solar(meter, rng), rng)


def _on_one_phase(meter: Meter, rng: np.random.Generator, change: Change) -> Meter:
    """Each phase carries the home's loads of another time."""
    phases_w = [np.roll(meter.true_w, rng.integers(len(meter.t_ms))) for _ in range(3)]
    true_w, phase = np.sum(phases_w, axis=0), rng.integers(3)
    faulty = change(replace(meter, given_w=phases_w[phase]), rng)
    phases_w[phase] = faulty.given_w
    return replace(faulty, true_w=true_w, given_w=np.sum(phases_w, axis=0), phases_w=phases_w)


def reversed_phase(meter: Meter, rng: np.random.Generator) -> Meter:
    return _on_one_phase(meter, rng, reversed_clamp)


def reversed_phase_in_the_total(meter: Meter, rng: np.random.Generator) -> Meter:
    """The meter sends only the sum of its phases."""
    return replace(reversed_phase(meter, rng), phases_w=[], kind=kinds.MIXED_SIGNS)


def reversed_phase_with_few_loads(meter: Meter, rng: np.random.Generator) -> Meter:
    """In the total alone. A simulated home takes the meter's place, since its loads are shared among phases."""
    days, period_s = len(meter.t_ms) * meter.period_ms / DAY_MS, meter.period_ms / 1000
    home = simulate_home(int(rng.integers(1000)), days, period_s, phases=3)
    given_w = home.mains_w - 2 * home.phases_w[rng.integers(3)]
    return Meter(home.t_ms, home.period_ms, home.mains_w, given_w, kinds.MIXED_SIGNS)


def small_spikes(meter: Meter, rng: np.random.Generator) -> Meter:
    """Single readings of 22 to 29 kW, or of the largest number of tenths of a watt that 18 bits hold."""
    given_w, rows = meter.given_w.copy(), rng.integers(len(meter.t_ms), size=rng.integers(1, 8))
    sizes_w = rng.uniform(22_000, 29_000, len(rows)) if rng.random() < 0.5 else 26_214.3
    given_w[rows] = rng.choice([-1, 1, 1]) * sizes_w
    return replace(meter, given_w=given_w, kind=kinds.LONE_SPIKES)


def spikes(meter: Meter, rng: np.random.Generator) -> Meter:
    given_w = meter.given_w.copy()
    for row in rng.integers(len(given_w), size=5):
        given_w[row : row + rng.integers(1, 3)] = rng.choice([40_000, 70_000, -120_000, 912_345, 6e6])
    return replace(meter, given_w=given_w, kind=kinds.SPIKES)


def frozen(meter: Meter, rng: np.random.Generator) -> Meter:
    given_w, rows = meter.given_w.copy(), meter.stretch(rng, 2 * HOUR_MS, 30 * HOUR_MS)
    given_w[rows] = given_w[rows.start]
    return replace(meter, given_w=given_w, kind=kinds.FROZEN)


def _rescaled(meter: Meter, rng: np.random.Generator, factor: float, kind: str) -> Meter:
    """From some time on, until some time, or for a while."""
    given_w, rows = meter.given_w.copy(), meter.stretch(rng, 20 * HOUR_MS, 30 * HOUR_MS)
    given_w[(slice(rows.start, None), slice(rows.stop), rows)[rng.integers(3)]] *= factor
    return replace(meter, given_w=given_w.clip(max=MAX_POWER_W), kind=kind)


def kilowatts_as_watts(meter: Meter, rng: np.random.Generator) -> Meter:
    return _rescaled(meter, rng, 0.001, kinds.TOO_SMALL)


def kilowatts_in_a_large_home(meter: Meter, rng: np.random.Generator) -> Meter:
    return kilowatts_as_watts(Meter.sound(meter.t_ms, meter.period_ms, meter.true_w + rng.uniform(1000, 2000)), rng)


def watts_as_kilowatts(meter: Meter, rng: np.random.Generator) -> Meter:
    return _rescaled(meter, rng, 1000, kinds.TOO_LARGE)


def phase_in_kilowatts(meter: Meter, rng: np.random.Generator) -> Meter:
    return _on_one_phase(meter, rng, kilowatts_as_watts)


def _supply_in_kilowatts(meter: Meter, rng: np.random.Generator, role: str) -> Meter:
    faulty = kilowatts_as_watts(replace(meter, given_w=meter.supplies_w[role]), rng)
    return replace(meter, supplies_w=meter.supplies_w | {role: faulty.given_w}, kind=faulty.kind)


def solar_in_kilowatts(meter: Meter, rng: np.random.Generator) -> Meter:
    return _supply_in_kilowatts(sound.with_measured_solar(meter, rng), rng, SOLAR)


def small_solar_in_kilowatts(meter: Meter, rng: np.random.Generator) -> Meter:
    """The home draws so much that it never exports."""
    sunny = sound.with_measured_solar(meter, rng)
    grid_w = sunny.true_w + sunny.supplies_w[SOLAR].max()
    return _supply_in_kilowatts(replace(sunny, true_w=grid_w, given_w=grid_w), rng, SOLAR)


def battery_in_kilowatts(meter: Meter, rng: np.random.Generator) -> Meter:
    return _supply_in_kilowatts(sound.with_a_measured_battery(meter, rng), rng, BATTERY)


def frozen_from_the_start(meter: Meter, rng: np.random.Generator) -> Meter:
    given_w = meter.given_w.copy()
    given_w[: int(len(given_w) * rng.uniform(0.5, 0.8))] = given_w[0]
    return replace(meter, given_w=given_w, kind=kinds.FROZEN)


def false_zeros(meter: Meter, rng: np.random.Generator) -> Meter:
    dropped = rng.random(len(meter.t_ms)) < rng.uniform(0.002, 0.04)
    return replace(meter, given_w=np.where(dropped, 0.0, meter.given_w), kind=kinds.FALSE_ZEROS)


def _dropped(meter: Meter, rows: slice) -> Meter:
    given_w = meter.given_w.copy()
    given_w[rows] = 0
    return replace(meter, given_w=given_w, kind=kinds.DROPOUT)


def dropout(meter: Meter, rng: np.random.Generator) -> Meter:
    return _dropped(meter, meter.stretch(rng, 10 * MINUTE_MS, 8 * HOUR_MS))


def long_dropout(meter: Meter, rng: np.random.Generator) -> Meter:
    return _dropped(meter, meter.stretch(rng, 20 * HOUR_MS, 50 * HOUR_MS))


def minus_ones(meter: Meter, rng: np.random.Generator) -> Meter:
    """A logger writes -1 for each reading that failed."""
    given_w = np.where(rng.random(len(meter.t_ms)) < rng.uniform(0.002, 0.04), -1.0, meter.given_w)
    return replace(meter, given_w=given_w, kind=kinds.FALSE_ZEROS)


def open_clamp(meter: Meter, rng: np.random.Generator) -> Meter:
    """It comes off its cable for the last part of the readings, and shows only its noise."""
    given_w, first = meter.given_w.copy(), int(len(meter.t_ms) * rng.uniform(0.5, 0.85))
    given_w[first:] = rng.normal(0, 0.6, len(given_w) - first).round(1)
    return replace(meter, given_w=given_w, kind=kinds.DROPOUT)


def flipped_signs(meter: Meter, rng: np.random.Generator) -> Meter:
    is_flipped = rng.random(len(meter.t_ms)) < rng.uniform(0.004, 0.03)
    return replace(meter, given_w=np.where(is_flipped, -meter.given_w, meter.given_w), kind=kinds.FLIPS)


def error_codes(meter: Meter, rng: np.random.Generator) -> Meter:
    """Single readings, and one stretch."""
    given_w, code = meter.given_w.copy(), rng.choice([-9999, 32_767])
    given_w[rng.integers(len(given_w), size=20)] = code
    given_w[meter.stretch(rng, 10 * MINUTE_MS, 8 * HOUR_MS)] = code
    return replace(meter, given_w=given_w, kind=kinds.ERROR_CODE)


def counter_steps(meter: Meter, rng: np.random.Generator) -> Meter:
    step_j = 3600 * (1 if meter.period_ms <= 30_000 else 10)
    counter_j = np.cumsum(meter.true_w * meter.period_ms / 1000) // step_j * step_j
    given_w = np.diff(counter_j, prepend=0) * 1000 / meter.period_ms
    return replace(meter, given_w=given_w, means=True, kind=kinds.COUNTER_STEPS)


def stalled_counter(meter: Meter, rng: np.random.Generator) -> Meter:
    given_w, rows = meter.given_w.copy(), meter.stretch(rng, 10 * MINUTE_MS, HOUR_MS)
    given_w[rows.stop] += given_w[rows].sum()
    given_w[rows] = 0
    return replace(meter, given_w=given_w, means=True, kind=kinds.CAUGHT_UP)


def unsigned_solar(meter: Meter, rng: np.random.Generator) -> Meter:
    return with_no_sign(sound.with_solar(meter, rng))


def with_no_sign(sunny: Meter) -> Meter:
    return replace(sunny, given_w=np.abs(sunny.true_w), kind=kinds.UNSIGNED_SOLAR)


def unsigned_solar_in_va(meter: Meter, rng: np.random.Generator) -> Meter:
    return on_a_clamp_of_va(meter, sound.with_solar(meter, rng).true_w, rng)


def on_a_clamp_of_va(meter: Meter, net_w: Floats, rng: np.random.Generator) -> Meter:
    """It has no voltage sensor. The home's reactive current keeps its reading well above zero."""
    motors_w = (meter.true_w - np.quantile(meter.true_w, 0.02)).clip(0, 300)
    given_va = np.hypot(net_w, rng.uniform(30, 200) + rng.uniform(0, 0.7) * motors_w).round()
    return replace(meter, true_w=np.copysign(given_va, net_w), given_w=given_va, kind=kinds.UNSIGNED_SOLAR)


def frozen_without_noise(meter: Meter, rng: np.random.Generator) -> Meter:
    quiet = sound.with_no_noise(meter, rng)
    given_w, rows = quiet.given_w.copy(), meter.stretch(rng, 2 * HOUR_MS, 6 * HOUR_MS)
    given_w[rows] = given_w[rows.start]
    return replace(quiet, given_w=given_w, kind=kinds.FROZEN)


def reversed_beside_solar_in_coarse_rows(meter: Meter, rng: np.random.Generator) -> Meter:
    return reversed_clamp(sound.with_solar_in_coarse_rows(meter, rng), rng)


def reversed_beside_solar_in_long_rows(meter: Meter, rng: np.random.Generator) -> Meter:
    return reversed_clamp(sound.with_solar_in_long_rows(meter, rng), rng)


def reversed_part_way_in_coarse_rows(meter: Meter, rng: np.random.Generator) -> Meter:
    return reversed_part_way(sound.in_coarse_rows(meter, int(rng.choice([15, 30, 60])) * MINUTE_MS), rng)


def reversed_part_way_beside_solar(meter: Meter, rng: np.random.Generator) -> Meter:
    return reversed_part_way(sound.with_solar(meter, rng), rng)


def reversed_under_a_clear_sky(meter: Meter, rng: np.random.Generator) -> Meter:
    return reversed_clamp(sound.with_solar_under_a_clear_sky(sound.with_a_hunting_inverter(meter, rng), rng), rng)


def reversed_beside_a_battery(meter: Meter, rng: np.random.Generator) -> Meter:
    return reversed_clamp(sound.with_battery(meter, rng), rng)


def reversed_in_long_rows(meter: Meter, rng: np.random.Generator) -> Meter:
    return reversed_clamp(sound.in_coarse_rows(meter, int(rng.choice([4, 6])) * HOUR_MS), rng)


def reversed_beside_solar_that_hardly_exports(meter: Meter, rng: np.random.Generator) -> Meter:
    return reversed_clamp(sound.with_solar_that_hardly_exports(meter, rng), rng)


def reversed_with_no_base_load(meter: Meter, rng: np.random.Generator) -> Meter:
    return reversed_clamp(sound.with_no_base_load(meter, rng), rng)


def _with_a_phase_turned(meter: Meter, place: int) -> Meter:
    phases_w = [-watts if number == place else watts for number, watts in enumerate(meter.phases_w)]
    return replace(meter, given_w=np.sum(phases_w, axis=0), phases_w=phases_w, kind=kinds.REVERSED)


def reversed_phase_that_shares_loads(meter: Meter, rng: np.random.Generator) -> Meter:
    """Each of two phases has the home's small loads of another time, and half of each large one, as in America."""
    small_w = meter.true_w.clip(max=rng.uniform(300, 1500))
    shared_w = (meter.true_w - small_w) / 2
    other_w = rng.uniform(0.5, 1.5) * np.roll(small_w, rng.integers(len(small_w)))
    phases_w = [(small_w + shared_w).round(), (other_w + shared_w).round()]
    both = replace(Meter.sound(meter.t_ms, meter.period_ms, np.sum(phases_w, axis=0)), phases_w=phases_w)
    return _with_a_phase_turned(both, 1)


def reversed_phase_with_no_base_load(meter: Meter, rng: np.random.Generator) -> Meter:
    return _with_a_phase_turned(sound.with_a_phase_with_no_base_load(meter, rng), 1)


def reversed_phase_with_one_appliance(meter: Meter, rng: np.random.Generator) -> Meter:
    return _with_a_phase_turned(sound.with_one_appliance_on_a_phase(meter, rng), 1)


def reversed_battery(meter: Meter, rng: np.random.Generator) -> Meter:
    """Its channel counts charging as positive: throughout, or until that is put right."""
    homes = (sound.with_a_measured_battery, sound.with_a_battery_that_follows_the_load)
    home = homes[rng.integers(len(homes))](meter, rng)
    change = reversed_clamp if rng.random() < 0.5 else reversed_part_way
    battery = change(replace(home, given_w=home.supplies_w[BATTERY]), rng)
    return replace(home, supplies_w=home.supplies_w | {BATTERY: battery.given_w}, kind=kinds.REVERSED)


def reversed_part_way_beside_a_measured_battery(meter: Meter, rng: np.random.Generator) -> Meter:
    return reversed_part_way(sound.with_a_measured_battery(meter, rng), rng)


def reversed_in_daily_rows(meter: Meter, rng: np.random.Generator) -> Meter:
    return reversed_clamp(sound.in_daily_rows(meter, rng), rng)


def reversed_phase_beside_solar(meter: Meter, rng: np.random.Generator) -> Meter:
    return _with_a_phase_turned(sound.with_solar_on_three_phases(meter, rng), int(rng.integers(3)))


def reversed_phase_in_the_total_beside_solar(meter: Meter, rng: np.random.Generator) -> Meter:
    return replace(reversed_phase_beside_solar(meter, rng), phases_w=[], kind=kinds.MIXED_SIGNS)


def reversed_in_an_empty_flat(meter: Meter, rng: np.random.Generator) -> Meter:
    """Only a router and some standby are on."""
    watts = rng.normal(rng.uniform(20, 120), rng.uniform(0.5, 3), len(meter.t_ms)).round()
    return reversed_clamp(Meter.sound(meter.t_ms, meter.period_ms, watts), rng)


def following_battery_in_kilowatts(meter: Meter, rng: np.random.Generator) -> Meter:
    return _supply_in_kilowatts(sound.with_a_battery_that_follows_the_load(meter, rng), rng, BATTERY)


def dropout_where_export_shows_as_zero(meter: Meter, rng: np.random.Generator) -> Meter:
    return _dropped(sound.with_export_shown_as_zero(meter, rng), meter.stretch(rng, 12 * HOUR_MS, 60 * HOUR_MS))


def dropout_by_day_where_export_shows_as_zero(meter: Meter, rng: np.random.Generator) -> Meter:
    """Of 30 minutes to 6 hours. It begins while the sun shines and the home imports."""
    hiding = sound.with_export_shown_as_zero(meter, rng)
    length = int(rng.uniform(0.5, 6) * HOUR_MS / meter.period_ms)
    is_sunny = hiding.given_w < meter.true_w - 1
    first = rng.choice(np.flatnonzero(is_sunny[:-length] & is_sunny[length:] & (hiding.given_w[:-length] > 0)))
    return _dropped(hiding, slice(first, first + length))


def many_spikes_in_slow_readings(meter: Meter, rng: np.random.Generator) -> Meter:
    """4 to 60 single readings of 18 to 30 kW."""
    given_w = (slow := sound.at_a_slow_pace(meter, rng)).given_w.copy()
    rows = rng.integers(len(given_w), size=round(4 * 15 ** rng.random()))
    given_w[rows] = rng.uniform(18_000, 30_000, len(rows)).round()
    return replace(slow, given_w=given_w, kind=kinds.LONE_SPIKES)


def unsigned_solar_under_large_loads(meter: Meter, rng: np.random.Generator) -> Meter:
    """Heating or cooking of 1 to 3 kW runs for 3 to 6 hours at one time of each day."""
    is_on = (meter.t_ms + rng.integers(DAY_MS)) % DAY_MS < rng.uniform(3, 6) * HOUR_MS
    watts = meter.true_w + is_on * rng.integers(1000, 3000)
    return unsigned_solar(Meter.sound(meter.t_ms, meter.period_ms, watts), rng)


FAULTS: list[Change] = [
    reversed_clamp,
    reversed_part_way,
    reversed_for_hours,
    reversed_beside_solar,
    reversed_phase,
    reversed_phase_in_the_total,
    spikes,
    small_spikes,
    frozen,
    false_zeros,
    counter_steps,
    stalled_counter,
    unsigned_solar,
    dropout,
    error_codes,
    minus_ones,
    open_clamp,
    flipped_signs,
    kilowatts_as_watts,
    watts_as_kilowatts,
    frozen_from_the_start,
    phase_in_kilowatts,
    solar_in_kilowatts,
    battery_in_kilowatts,
    small_solar_in_kilowatts,
    unsigned_solar_in_va,
    frozen_without_noise,
    kilowatts_in_a_large_home,
    reversed_beside_solar_that_hardly_exports,
    reversed_with_no_base_load,
    reversed_phase_with_no_base_load,
    reversed_phase_beside_solar,
    reversed_phase_that_shares_loads,
    following_battery_in_kilowatts,
    unsigned_solar_under_large_loads,
    reversed_battery,
]
# These look like one another, or take several days to tell.
HARD: list[Change] = [
    reversed_under_a_clear_sky,
    reversed_beside_a_battery,
    dropout_where_export_shows_as_zero,
    reversed_phase_with_few_loads,
    reversed_phase_in_the_total_beside_solar,
    reversed_part_way_beside_solar,
    reversed_part_way_in_coarse_rows,
    reversed_beside_solar_in_coarse_rows,
    reversed_in_long_rows,
    reversed_beside_solar_in_long_rows,
    reversed_in_an_empty_flat,
    reversed_in_daily_rows,
    reversed_phase_with_one_appliance,
    reversed_part_way_beside_a_measured_battery,
    long_dropout,
    dropout_by_day_where_export_shows_as_zero,
    many_spikes_in_slow_readings,
    sound.with_a_generator,
    sound.with_a_wind_turbine,
    sound.with_a_generator_alone_on_a_phase,
    sound.with_a_large_generator_alone_on_a_phase,
    sound.with_a_generator_in_coarse_rows,
    sound.with_solar_in_daily_rows,
    sound.with_a_battery_and_a_car_in_coarse_rows,
    sound.with_a_battery_that_never_fills_or_empties,
    sound.with_a_battery_and_only_a_fridge,
    sound.with_a_battery_and_a_car,
    sound.with_an_instant_water_heater,
    sound.shut_down_without_noise,
]
