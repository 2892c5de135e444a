"""What the truth says about each candidate pair of a rise and a fall."""

import numpy as np

from training.examples import Examples
from training.known import KnownHome
from wattsplit.engine.auto.candidates import Candidates


def pair_examples(home: KnownHome, pairs: Candidates) -> Examples:
    """Near 1 where both edges are, in full and alone, one load going on and next going off."""
    rises, falls, truth_w = pairs.rises, pairs.falls, np.pad(home.truth_w, ((0, 0), (0, 1)), mode="edge")
    rose_w, fell_w = (
        truth_w[:, rises.after] - truth_w[:, rises.before],
        truth_w[:, falls.before] - truth_w[:, falls.after],
    )
    load, pair = np.minimum(rose_w, fell_w).argmax(axis=0), np.arange(len(rises.before))
    rose_w, fell_w = np.maximum(rose_w[load, pair], 1), np.maximum(fell_w[load, pair], 1)
    size_w, true_w = np.minimum(rises.size_w, falls.size_w), (rose_w + fell_w) / 2
    error = np.minimum(
        (np.abs(rises.size_w - rose_w) + np.abs(falls.size_w - fell_w)) / (2 * true_w),
        (np.abs(size_w - rose_w) + np.abs(size_w - fell_w)) / (2 * true_w) + 0.1,
    )
    cut_off_w = sum(
        np.maximum(sign * (truth_w[load, point + 1] - truth_w[load, point]), 0)
        for sign, point in ((1, rises.before - 1), (1, rises.after), (-1, falls.before - 1), (-1, falls.after))
    )
    cut_off_w *= falls.before > rises.after
    bounds = load[:, None] * truth_w.shape[1] + np.column_stack([rises.after, falls.before + 1])
    order = np.argsort(bounds[:, 0])
    lowest_w = np.empty(len(pair))
    lowest_w[order] = np.minimum.reduceat(truth_w.ravel(), bounds[order].ravel())[::2] if len(pair) else 0
    base_w = np.maximum(truth_w[load, rises.before], truth_w[load, falls.after])
    held = lowest_w - base_w > 0.45 * np.minimum(rose_w, fell_w)
    # An inrush read as a burst of its own would leave the motor's real burst without its rise.
    inrush = (falls.before - rises.after < 2) & (truth_w[load, falls.after] - truth_w[load, rises.before] > 35)
    inrush &= truth_w[load, rises.before] < 10
    quality = np.clip(1.15 - 2.0 * error - 1.2 * cut_off_w / true_w, 0, 1) * held * ~inrush
    duration_s = home.trace.t_s[falls.after] - home.trace.t_s[rises.before]
    weights = (size_w * np.minimum(duration_s, 1200)) ** 0.3
    return Examples.of(pairs.features, quality[:, None], weights)
