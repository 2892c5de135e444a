"""The grid's phases, and how its total depends on them."""

import numpy as np

from wattsplit.core.arrays import Floats, Times
from wattsplit.core.recording import Recording, Track
from wattsplit.engine.judge.minutes import Minutes
from wattsplit_shared.channel import GRID, MAX_PHASE, Channel
from wattsplit_shared.tables import MINUTES

PHASE_LABELS = tuple(Channel(GRID, phase).label for phase in range(1, MAX_PHASE + 1))
_ROUNDING_W, _TIMING_SHARE = 10, 0.05


def total_is_their_sum(recording: Recording) -> bool:
    """Some meters measure the total apart. Then it does not share a phase's fault."""
    phases = [recording.tracks[label] for label in PHASE_LABELS if label in recording.tracks]
    if GRID not in recording.tracks or not phases:
        return False
    total = Minutes(recording.tracks[GRID][MINUTES])
    phases_w = np.array([means_w(track, total.t_ms) for track in phases])
    allowed_w = _ROUNDING_W + _TIMING_SHARE * np.abs(phases_w).sum(axis=0)
    agrees = np.abs(phases_w.sum(axis=0) - total.mean_w) <= allowed_w
    return bool(2 * np.count_nonzero(agrees) > np.count_nonzero(phases_w.any(axis=0)))


def means_w(track: Track, minute_ms: Times) -> Floats:
    """The track's mean in each of these minutes, or 0 W where it has none."""
    minutes = Minutes(track[MINUTES])
    rows = np.searchsorted(minutes.t_ms, minute_ms)
    return np.where(np.append(minutes.t_ms, -1)[rows] == minute_ms, np.append(minutes.mean_w, 0.0)[rows], 0.0)
