"""From the deltas that agents send to the runs of two-state devices."""

import numpy as np
from numpy.typing import NDArray

from wattsplit.core.arrays import Floats, Times
from wattsplit.core.recording import Rows
from wattsplit.engine.mains import Mains
from wattsplit.engine.usage import PIECE, make_rows
from wattsplit_shared.channel import SUBMETER, WHOLE
from wattsplit_shared.transitions import MIN_SPACING_MS, THRESHOLD_DW

_SWITCH_PERIODS = 2.5  # how long a meter may take to show one switch
_LONGEST_SWITCH_MS = 90_000
_LEAST_AFTER_SPIKE = 0.1  # the share of a starting spike that stays
_LEAST_ROOM = 0.7  # the share of a run's power that the mains must hold throughout


def switches(mains: Mains, table: int) -> tuple[Times, Floats]:
    """The times and signed sizes of the events in what is left to disaggregate.

    A meter often shows one switch as two changes in a row, or as a spike and its decay. Such deltas are added up.
    """
    totals = [track for track in mains.recording.tracks.values() if track.channel.phase == WHOLE]
    signs = [-1 if track.channel.role == SUBMETER else 1 for track in totals]
    t_ms = np.concatenate([track[table]["t_ms"] for track in totals])
    delta_dw = np.concatenate([sign * track[table]["delta_dw"] for sign, track in zip(signs, totals, strict=True)])
    order, period_ms = np.argsort(t_ms, kind="stable"), max(mains.period_ms, MIN_SPACING_MS)
    t_ms, delta_dw = t_ms[order], delta_dw[order]
    if len(totals) > 1:  # what several meters saw of one switch
        t_ms, delta_dw = _added(t_ms, delta_dw, np.diff(t_ms) < period_ms)
    soon_ms = min(_SWITCH_PERIODS * period_ms, _LONGEST_SWITCH_MS)
    t_ms, delta_dw = _added(t_ms, delta_dw, (np.diff(t_ms) < soon_ms) & (delta_dw[:-1] * delta_dw[1:] > 0))
    stays_up = delta_dw[:-1] + delta_dw[1:] >= np.maximum(THRESHOLD_DW, _LEAST_AFTER_SPIKE * delta_dw[:-1])
    t_ms, delta_dw = _added(t_ms, delta_dw, (np.diff(t_ms) < soon_ms) & (delta_dw[1:] < 0) & stays_up)
    return t_ms, delta_dw / 10


def _added(t_ms: Times, delta_dw: Times, joins_next: NDArray[np.bool_]) -> tuple[Times, Times]:
    firsts = np.flatnonzero(np.append(True, ~joins_next)[: len(t_ms)])
    sums_dw = np.add.reduceat(delta_dw, firsts)
    kept = np.abs(sums_dw) >= THRESHOLD_DW
    return t_ms[firsts][kept], sums_dw[kept]


def two_state_runs(mains: Mains, t_ms: Times, delta_w: Floats, claims: list[list[int]], longest_ms: int) -> Rows:
    """A rise switches a device on, and a fall switches it off. Of two rises in a row, the later one counts.

    `claims` has, for each event, the ids of the devices whose ranges hold it, nearest centre first. A rise goes to
    the first, and a fall to the first that is on.
    """
    times, rises = t_ms.tolist(), (delta_w > 0).tolist()
    on_since: dict[int, int] = {}
    found = []
    for event, ids in enumerate(claims):
        for key in ids:
            if rises[event]:
                on_since[key] = event
                break
            if key in on_since and times[event] - times[on := on_since.pop(key)] <= longest_ms:
                found.append((key, on, event))
                break
    keys, ons, offs = np.array(found, np.int64).reshape(-1, 3).T
    runs = make_rows(PIECE, keys, t_ms[ons], t_ms[offs], (delta_w[ons] - delta_w[offs]) / 2)
    return runs[_fit_under_mains(runs, mains)]


def _fit_under_mains(runs: Rows, mains: Mains) -> NDArray[np.bool_]:
    """Where the mains fell too low for a run, its true switch-off was missed, and its end is another's."""
    power = mains.unmetered
    firsts = np.searchsorted(power.t_ms, runs["start_ms"] + _SWITCH_PERIODS * mains.period_ms)
    ends = np.searchsorted(power.t_ms, runs["end_ms"])
    lowest_w = np.fmin.reduceat(np.append(power.watts, np.nan), np.column_stack([firsts, ends]).ravel())[::2]
    exported_w = np.fmin(power.at(runs["start_ms"] - 1), 0.0)
    return (firsts >= ends) | ~(lowest_w - exported_w < _LEAST_ROOM * runs["watts"])
