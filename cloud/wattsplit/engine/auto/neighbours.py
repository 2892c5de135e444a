"""Bursts of like size that are near each other in time."""

import numba
import numpy as np

from wattsplit.core.arrays import Floats, Indices

_LIKE_SIZE = 0.11  # in the logarithm of watts
_MOST_NEIGHBOURS = 200  # looked at on each side
_LONG_BURST_S = 4 * 3600  # a burst that started longer ago than this, and the widest bin, is not looked for


@numba.njit(cache=True, nogil=True)
def like_neighbours(
    start_s: Floats, end_s: Floats, size: Floats, values: Floats, bins_s: Floats
) -> tuple[Floats, Indices]:
    """For each burst: `values` summed over like-sized bursts in bins of time, and the two nearest on each side."""
    sums = np.zeros((len(size), 2 * len(bins_s), values.shape[1]))
    nearest = np.full((len(size), 4), -1)
    for burst in range(len(size)):
        for side in range(2):
            found = 0
            for step in range(1, min(len(size) - burst if side else burst + 1, _MOST_NEIGHBOURS)):
                other = burst + step if side else burst - step
                weight = 1 - ((size[other] - size[burst]) / _LIKE_SIZE) ** 2
                if abs(start_s[other] - start_s[burst]) > bins_s[-1] + _LONG_BURST_S:
                    break
                gap_s = max(start_s[other] - end_s[burst], start_s[burst] - end_s[other])
                if weight <= 0 or gap_s >= bins_s[-1]:
                    continue
                if found < 2 and weight > 0.5:
                    nearest[burst, 2 * side + found] = other
                    found += 1
                place = 0
                while gap_s >= bins_s[place]:
                    place += 1
                for column in range(values.shape[1]):
                    sums[burst, side * len(bins_s) + place, column] += weight * values[other, column]
    return sums, nearest
