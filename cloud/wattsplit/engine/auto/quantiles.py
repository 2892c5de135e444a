"""Quantiles of a few weighted values."""

import numpy as np

from wattsplit.core.arrays import Floats

_QUANTILES = np.array([0.15, 0.5, 0.85])
LOW, MEDIAN, HIGH = range(3)


def weighted_quantiles(values: Floats, weights: Floats) -> Floats:
    """A low one, the median and a high one. numpy's own costs ten times as much on arrays this small."""
    order = np.argsort(values)
    totals = np.cumsum(weights[order])
    return values[order[np.searchsorted(totals, _QUANTILES * totals[-1])]] if len(values) else np.zeros(len(_QUANTILES))
