"""A recording as the verdict has it. The recording that is passed in stays as it is."""

from collections.abc import Iterable, Sequence

import numpy as np

from wattsplit.core.arrays import Times
from wattsplit.core.recording import Recording, Track
from wattsplit.core.span import MINUTE_MS
from wattsplit.engine.judge import glitches, kinds
from wattsplit.engine.judge.counter_steps import smoothed
from wattsplit.engine.judge.editing import left_out, power_of_track, replaced, shifted, turned_round
from wattsplit.engine.judge.error_codes import holds_code
from wattsplit.engine.judge.minutes import inside, minute_of
from wattsplit.engine.judge.phases import PHASE_LABELS, total_is_their_sum
from wattsplit.engine.model import Fault
from wattsplit.engine.steps import Steps, all_times
from wattsplit_shared.channel import BATTERY, GRID, SOLAR
from wattsplit_shared.tables import MINUTES, SAMPLES

LEFT_OUT = (kinds.TURNING, kinds.MIXED_SIGNS, kinds.UNSIGNED_SOLAR, *kinds.STUCK, *kinds.WRONG_UNIT)


def mended(recording: Recording, faults: Sequence[Fault]) -> Recording:
    extent = recording.extent() if faults else None
    faults = [one for one in faults if extent and one.start_ms < extent.end_ms and one.end_ms > extent.start_ms]
    if not faults:
        return recording
    tracks = dict(recording.tracks)
    own = {label: [fault for fault in faults if fault.channel == label] for label in tracks}
    faulty_phases = [label for label in PHASE_LABELS if own.get(label)]
    follows_phases = faulty_phases and total_is_their_sum(recording)
    lost_ms = [np.empty(0, np.int64)]  # the minutes in which a part of the home's use is unknown
    for label in faulty_phases:
        tracks[label] = _repaired(tracks[label], own[label])
        if follows_phases:
            tracks[GRID] = shifted(tracks[GRID], _difference(tracks[label], recording.tracks[label]))
            lost_ms.append(_unknown_minutes_ms(tracks[label], own[label]))
    for label, track in tracks.items():
        if track.channel.role in (SOLAR, BATTERY):  # one that is frozen or gives codes is asleep, and counts as 0 W
            lost_ms.append(_unknown_minutes_ms(track, _of(own[label], kinds.TURNING, *kinds.WRONG_UNIT)))
        if own[label]:
            repaired = tracks[label] if label in faulty_phases else _repaired(tracks[label], own[label])
            tracks[label] = _without_minutes(repaired, _unknown_minutes_ms(repaired, own[label]))
    if GRID in tracks:
        tracks[GRID] = _without_minutes(tracks[GRID], np.concatenate(lost_ms))
    return Recording({label: track for label, track in tracks.items() if len(track[MINUTES])})


def _repaired(track: Track, faults: list[Fault]) -> Track:
    """Sizes are in the sign in which they were sent, so the sign is turned last."""
    for code, found in _by_size(_of(faults, kinds.ERROR_CODE)).items():
        track = _without_brief(track, glitches.codes(track[SAMPLES], code), found)
    if found := _of(faults, kinds.CAUGHT_UP):
        track = replaced(track, _sizes(found))
    if found := _of(faults, kinds.STALLS):
        track = _without_brief(track, glitches.stalls(track[SAMPLES]), found)
    if found := _of(faults, kinds.SPIKES):
        limit_w = np.nan_to_num(_sizes(found).at(track[SAMPLES]["t_ms"]), nan=np.inf)
        track = _without_brief(track, glitches.spikes(track[SAMPLES], limit_w), found)
    for leap_w, found in _by_size(_of(faults, kinds.LONE_SPIKES)).items():
        track = _without_brief(track, glitches.lone_spikes(track[SAMPLES], leap_w), found)
    if found := _of(faults, kinds.FALSE_ZEROS):
        track = _without_brief(track, glitches.zeros(track[SAMPLES]), found)
    for sign, found in _by_size(_of(faults, kinds.FLIPS)).items():
        track = _without_brief(track, glitches.with_sign(track[SAMPLES], sign), found)
    for step_wh, found in _by_size(_of(faults, kinds.COUNTER_STEPS)).items():
        power = power_of_track(track)
        stepping = inside(power.t_ms, *_bounds_ms(found))
        smooth = smoothed(Steps(power.t_ms, np.where(stepping, power.watts, np.nan)), step_wh)
        track = shifted(track, Steps(power.t_ms, smooth.watts - power.watts), power)
    if found := _of(faults, kinds.REVERSED):
        track = turned_round(track, *_bounds_ms(found))
    return track


def _without_brief(track: Track, candidates: glitches.Glitches, faults: list[Fault]) -> Track:
    chosen = candidates[candidates.are_brief & inside(candidates.start_ms, *_bounds_ms(faults))]
    return replaced(track, chosen.as_steps()) if len(chosen) else track


def _unknown_minutes_ms(track: Track, faults: list[Fault]) -> Times:
    """Also those of spikes and codes that could not be replaced, because they last or border on a gap."""
    minutes = track[MINUTES]
    limit_dw = 10 * _sizes(_of(faults, kinds.SPIKES)).at(minutes["t_ms"])
    unknown = np.maximum(minutes["max_dw"], -minutes["min_dw"]) > limit_dw
    unknown |= inside(minutes["t_ms"], *_bounds_ms(_of(faults, *LEFT_OUT)))
    for code, found in _by_size(_of(faults, kinds.ERROR_CODE)).items():
        is_coded = holds_code(minutes, code) | holds_code(minutes, -code)  # the sign may have been turned
        unknown |= is_coded & inside(minutes["t_ms"], *_bounds_ms(found))
    return minute_of(minutes["t_ms"][unknown])


def _without_minutes(track: Track, minute_ms: Times) -> Track:
    return left_out(track, minute_ms, minute_ms + MINUTE_MS) if len(minute_ms) else track


def _difference(track: Track, other: Track) -> Steps:
    power, other_power = power_of_track(track), power_of_track(other)
    t_ms = all_times([power.t_ms, other_power.t_ms])
    return Steps(t_ms, (power.at(t_ms) - other_power.at(t_ms)).round(1))


def _of(faults: list[Fault], *wanted: str) -> list[Fault]:
    return [fault for fault in faults if fault.kind in wanted]


def _by_size(faults: list[Fault]) -> dict[float, list[Fault]]:
    return {size: [one for one in faults if one.size == size] for size in sorted({one.size for one in faults})}


def _bounds_ms(faults: Iterable[Fault]) -> tuple[Times, Times]:
    start_ms, end_ms = np.array([(fault.start_ms, fault.end_ms) for fault in faults], np.int64).reshape(-1, 2).T
    return start_ms, end_ms


def _sizes(faults: list[Fault]) -> Steps:
    """Each fault's size while it lasts, and NaN between them. They are in time order."""
    sizes = np.array([(fault.size, np.nan) for fault in faults]).ravel()
    return Steps(np.column_stack(_bounds_ms(faults)).ravel(), sizes)
