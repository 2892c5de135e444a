"""What the truth says about each candidate pair and each burst."""

import numpy as np

from training.fitting import Examples
from training.homes import KnownHome
from wattsplit.engine.auto.bursts import FALLING, FIRST, LAST, RISEN, Bursts
from wattsplit.engine.auto.candidates import Candidates
from wattsplit.engine.auto.detection import Detection
from wattsplit.engine.auto.recognition import CLASSES, SPURIOUS
from wattsplit.engine.auto.remainder import REMAINDER_TYPES, Remainder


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
    return Examples(pairs.features.astype(np.float16), quality[:, None].astype(np.float32), weights)


def burst_examples(home: KnownHome, bursts: Bursts, features: np.ndarray) -> Examples:
    """A burst is a load's as far as that load made its edges and drew its energy. The rest of it is spurious."""
    truth_w = home.truth_w
    first, full, last_full, last = (bursts.shape_points[:, knot] for knot in (FIRST, RISEN, FALLING, LAST))
    rose_w, fell_w = truth_w[:, full] - truth_w[:, first - 1], truth_w[:, last_full] - truth_w[:, last + 1]
    switched = (np.clip(rose_w / bursts.rise_w, 0, 1) + np.clip(fell_w / bursts.fall_w, 0, 1)) / 2
    joules = np.cumsum(truth_w * home.trace.seconds, axis=1)
    drawn = (joules[:, last] - joules[:, first - 1]) / bursts.joules
    shares = np.clip(2 * np.minimum(drawn, switched + 0.2) - 0.5, 0, 1) * (switched > 0.25)
    classes = np.array([CLASSES.index(kind) for kind in home.types])[shares.argmax(axis=0)]
    targets = np.zeros((len(bursts), len(CLASSES)), np.float32)
    targets[np.arange(len(bursts)), classes] = shares.max(axis=0)
    targets[:, CLASSES.index(SPURIOUS)] = 1 - shares.max(axis=0)
    return Examples(features.astype(np.float16), targets, (bursts.watts * np.minimum(bursts.joules, 3e6)) ** 0.35)


def remainder_examples(home: KnownHome, detection: Detection) -> Examples:
    """Each type's share of the remainder: its true power, less what its own bursts already account for."""
    trace, classes = home.trace, detection.classes
    remainder, owner = Remainder(detection), np.array(home.types)
    shares = []
    for kind in REMAINDER_TYPES:
        missing_w = home.truth_w[owner == kind].sum(axis=0) - detection.bursts[classes == CLASSES.index(kind)].power_w(
            trace
        )
        shares.append(trace.by_minute(np.clip(missing_w, 0, remainder.watts))[remainder.noticeable])
    minute_w = remainder.minute_w[remainder.noticeable]
    targets = np.column_stack([*shares, 0 * minute_w]) / minute_w[:, None]
    targets /= np.maximum(targets.sum(axis=1, keepdims=True), 1)
    targets[:, -1] = 1 - targets.sum(axis=1)
    return Examples(remainder.features().astype(np.float16), targets.astype(np.float32), minute_w**0.8)
