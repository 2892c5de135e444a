"""On a fast, noisy meter nearly every reading passes for a transition. This leaves those that are one."""

import numpy as np

from wattsplit.core.recording import Track
from wattsplit.engine.steps import typical_period_ms
from wattsplit_shared.tables import MINUTES, SAMPLES
from wattsplit_shared.transitions import THRESHOLD_DW

_SLOWEST_PERIOD_MS = 5000
_NOISY_SHARE = 0.25  # of the readings, kept by the extractor
_SIDE = 3  # readings averaged on each side of a change
# White noise moves the difference of those means by 0.86 of its median change, and hardly ever by four times that.
_MEDIAN_CHANGES = 3.4
_HIGHEST_THRESHOLD_DW = 600


def without_noise(track: Track) -> Track:
    samples = track[SAMPLES]
    noisy = len(samples) > max(_NOISY_SHARE * track[MINUTES]["readings"].sum(), 1000)
    if not noisy or typical_period_ms(track) > _SLOWEST_PERIOD_MS:
        return track
    power_dw = samples["power_dw"].astype(np.float32)
    noise_dw = np.median(np.abs(np.diff(power_dw)))
    threshold_dw = np.clip(_MEDIAN_CHANGES * noise_dw, THRESHOLD_DW, _HIGHEST_THRESHOLD_DW)
    step_dw = np.convolve(power_dw, np.repeat(np.array([1, -1], np.float32), _SIDE) / _SIDE, mode="same")
    kept = np.convolve(np.abs(step_dw) >= threshold_dw, np.ones(2 * _SIDE + 1, np.bool_), mode="same")
    rows = samples[kept]
    rows["starts"] |= ~np.append(False, kept[:-1])[kept]
    return Track(track.channel, {**track.tables, SAMPLES: rows})
