"""A reversed clamp together with a second fault, or in an unusual home. Each can hide the other."""

from dataclasses import replace

import numpy as np

from benchmarks import meter_faults as faults
from benchmarks import sound_meters as sound
from benchmarks.sound_meters import Change, Meter
from wattsplit.engine.judge import kinds

_OF_THE_LOGGER = (faults.error_codes, faults.minus_ones)  # what it writes keeps its sign, whichever way the clamp faces


def reversed_and(change: Change) -> Change:
    def both(meter: Meter, rng: np.random.Generator) -> Meter:
        if change in _OF_THE_LOGGER:
            return replace(change(faults.reversed_clamp(meter, rng), rng), kind=kinds.REVERSED)
        return faults.reversed_clamp(change(meter, rng), rng)

    both.__name__ = f"reversed_and_{change.__name__}"
    return both


SECOND_FAULTS = [
    reversed_and(change)
    for change in (
        faults.spikes,
        faults.small_spikes,
        faults.frozen,
        faults.false_zeros,
        faults.minus_ones,
        faults.flipped_signs,
        faults.dropout,
        faults.long_dropout,
        faults.open_clamp,
        faults.error_codes,
        faults.counter_steps,
        faults.stalled_counter,
        faults.kilowatts_as_watts,
        faults.watts_as_kilowatts,
        faults.solar_in_kilowatts,
        faults.battery_in_kilowatts,
        faults.reversed_battery,
    )
]
UNUSUAL_HOMES = [
    reversed_and(change)
    for change in (
        sound.with_an_idle_spell,
        sound.with_export_shown_as_zero,
        sound.with_an_export_limiter,
        sound.with_an_instant_water_heater,
        sound.with_a_measured_battery,
        sound.with_a_slow_battery,
        sound.with_solar_and_a_late_battery,
        sound.with_a_hunting_battery,
        sound.with_battery_that_exports_a_little,
        sound.with_a_battery_in_coarse_rows,
    )
]
