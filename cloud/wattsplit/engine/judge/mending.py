"""A recording as the verdict has it. The recording that is passed in stays as it is."""

from collections.abc import Iterable, Sequence

import numpy as np

from wattsplit.core.arrays import Times
from wattsplit.core.recording import Recording, Track
from wattsplit.core.span import MINUTE_MS
from wattsplit.engine.judge import glitches, kinds
from wattsplit.engine.judge.counter_steps import smoothed
from wattsplit.engine.judge.editing import left_out, power_of_track, replaced, shifted, turned_round
from wattsplit.engine.judge.minutes import inside, minute_of
from wattsplit.engine.judge.phases import PHASE_LABELS, total_is_their_sum
from wattsplit.engine.model import Fault
from wattsplit.engine.steps import Steps, all_times
from wattsplit_shared.channel import GRID
from wattsplit_shared.tables import MINUTES, SAMPLES

LEFT_OUT = (kinds.TURNING, kinds.UNSIGNED_SOLAR, kinds.FROZEN)


def mended(recording: Recording, faults: Sequence[Fault]) -> Recording:
    extent = recording.extent() if faults else None
    faults = [one for one in faults if extent and one.start_ms < extent.end_ms and one.end_ms > extent.start_ms]
    if not faults:
        return recording
    tracks = dict(recording.tracks)
    own = {label: [fault for fault in faults if fault.channel == label] for label in tracks}
    faulty_phases = [label for label in PHASE_LABELS if own.get(label)]
    follows_phases = faulty_phases and total_is_their_sum(recording)
    for label in faulty_phases:
        tracks[label] = _repaired(tracks[label], own[label])
        if follows_phases:
            tracks[GRID] = shifted(tracks[GRID], _difference(tracks[label], recording.tracks[label]))
            own[GRID] += [fault for fault in own[label] if fault.kind in LEFT_OUT]
    for label in tracks:
        if own[label]:
            repaired = tracks[label] if label in faulty_phases else _repaired(tracks[label], own[label])
            tracks[label] = _without_unknowns(repaired, own[label])
    return Recording({label: track for label, track in tracks.items() if len(track[MINUTES])})


def _repaired(track: Track, faults: list[Fault]) -> Track:
    """Sizes are in the sign in which they were sent, so the sign is turned last."""
    if found := _of(faults, kinds.CAUGHT_UP):
        track = replaced(track, _sizes(found))
    if found := _of(faults, kinds.STALLS):
        track = _without_brief(track, glitches.stalls(track[SAMPLES]), found)
    if found := _of(faults, kinds.SPIKES):
        limit_w = np.nan_to_num(_sizes(found).at(track[SAMPLES]["t_ms"]), nan=np.inf)
        track = _without_brief(track, glitches.spikes(track[SAMPLES], limit_w), found)
    if found := _of(faults, kinds.FALSE_ZEROS):
        track = _without_brief(track, glitches.zeros(track[SAMPLES]), found)
    found = _of(faults, kinds.COUNTER_STEPS)
    for step_wh in {fault.size for fault in found}:
        power = power_of_track(track)
        stepping = inside(power.t_ms, *_bounds_ms(fault for fault in found if fault.size == step_wh))
        smooth = smoothed(Steps(power.t_ms, np.where(stepping, power.watts, np.nan)), step_wh)
        track = shifted(track, Steps(power.t_ms, smooth.watts - power.watts), power)
    if found := _of(faults, kinds.REVERSED):
        track = turned_round(track, *_bounds_ms(found))
    return track


def _without_brief(track: Track, candidates: glitches.Glitches, faults: list[Fault]) -> Track:
    chosen = candidates[candidates.are_brief & inside(candidates.start_ms, *_bounds_ms(faults))]
    return replaced(track, chosen.as_steps()) if len(chosen) else track


def _without_unknowns(track: Track, faults: list[Fault]) -> Track:
    """Also without the minutes of spikes that could not be replaced: those that last, or that border on a gap."""
    minutes = track[MINUTES]
    limit_dw = 10 * _sizes(_of(faults, kinds.SPIKES)).at(minutes["t_ms"])
    unknown = np.maximum(minutes["max_dw"], -minutes["min_dw"]) > limit_dw
    unknown |= inside(minutes["t_ms"], *_bounds_ms(_of(faults, *LEFT_OUT)))
    unknown_ms = minute_of(minutes["t_ms"][unknown])
    return left_out(track, unknown_ms, unknown_ms + MINUTE_MS) if len(unknown_ms) else track


def _difference(track: Track, other: Track) -> Steps:
    power, other_power = power_of_track(track), power_of_track(other)
    t_ms = all_times([power.t_ms, other_power.t_ms])
    return Steps(t_ms, (power.at(t_ms) - other_power.at(t_ms)).round(1))


def _of(faults: list[Fault], *wanted: str) -> list[Fault]:
    return [fault for fault in faults if fault.kind in wanted]


def _bounds_ms(faults: Iterable[Fault]) -> tuple[Times, Times]:
    start_ms, end_ms = np.array([(fault.start_ms, fault.end_ms) for fault in faults], np.int64).reshape(-1, 2).T
    return start_ms, end_ms


def _sizes(faults: list[Fault]) -> Steps:
    """Each fault's size while it lasts, and NaN between them. They are in time order."""
    sizes = np.array([(fault.size, np.nan) for fault in faults]).ravel()
    return Steps(np.column_stack(_bounds_ms(faults)).ravel(), sizes)
