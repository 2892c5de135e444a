"""What the truth says about each candidate pair and each burst."""

import numpy as np

from training.fitting import Examples
from training.homes import KnownHome
from wattsplit.engine.auto.bursts import Bursts
from wattsplit.engine.auto.candidates import Candidates
from wattsplit.engine.auto.recognition import CLASSES, SPURIOUS
from wattsplit.engine.auto.detection import decide_classes
from wattsplit.engine.auto.remainder import REMAINDER_TYPES, Remainder
from wattsplit.engine.model import UNKNOWN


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
    return Examples(
        pairs.features.astype(np.float16),
        quality[:, None].astype(np.float32),
        weights / 30,
        np.ones((len(pair), 1), bool),
    )


def burst_shares(home: KnownHome, bursts: Bursts) -> np.ndarray:
    """How far each burst (column) is each load (row)."""
    truth_w, trace = home.truth_w, home.trace
    first, full, last_full, last = (bursts.shape_points[:, knot] for knot in (0, 3, 5, 8))
    slack = 0 if home.unmetered is None else 1  # real sub-meters are read a little before or after the mains

    def at(points: np.ndarray) -> np.ndarray:
        return truth_w.take(points, axis=1, mode="clip")

    rose_w = np.maximum(at(full), at(full + slack)) - np.minimum(at(first - 1), at(first - 1 - slack))
    fell_w = np.maximum(at(last_full), at(last_full - slack)) - np.minimum(at(last + 1), at(last + 1 + slack))
    switched = (np.clip(rose_w / bursts.rise_w, 0, 1) + np.clip(fell_w / bursts.fall_w, 0, 1)) / 2
    joules = np.pad(np.cumsum(truth_w * trace.seconds, axis=1), ((0, 0), (1, 0)))
    drawn = (
        joules.take(last + 1 + slack, axis=1, mode="clip") - joules.take(first - slack, axis=1, mode="clip")
    ) / bursts.joules
    return np.clip(2 * np.minimum(drawn, switched + 0.2) - 0.5, 0, 1) * (switched > 0.25)


def burst_examples(home: KnownHome, bursts: Bursts, features: np.ndarray) -> Examples:
    shares = burst_shares(home, bursts)
    load, burst = shares.argmax(axis=0), np.arange(len(bursts))
    classes = np.array([CLASSES.index(kind) if kind else -1 for kind in home.types])[load]
    targets = np.zeros((len(bursts), len(CLASSES)), np.float32)
    targets[burst, classes] = shares[load, burst] * (classes >= 0)
    allowed = np.isin(CLASSES, [SPURIOUS] if home.unmetered is None else [SPURIOUS, UNKNOWN, *home.unmetered])
    weights = (bursts.watts * np.minimum(bursts.joules, 3e6)) ** 0.35 / 300
    return Examples(features.astype(np.float16), targets, weights, np.broadcast_to(allowed, targets.shape))


def remainder_examples(home: KnownHome, bursts: Bursts, probabilities: np.ndarray) -> Examples:
    """Each type's share of the remainder: its true power, less what its own bursts already account for."""
    trace, classes = home.trace, decide_classes(probabilities)
    remainder, owner = Remainder(trace, bursts, probabilities, classes), np.array(home.types)
    shares = []
    for kind in REMAINDER_TYPES:
        missing_w = home.truth_w[owner == kind].sum(axis=0) - bursts[classes == CLASSES.index(kind)].power_w(trace)
        shares.append(trace.by_minute(np.clip(missing_w, 0, remainder.watts))[remainder.noticeable])
    minute_w = remainder.minute_w[remainder.noticeable]
    targets = np.column_stack([*shares, 0 * minute_w]) / minute_w[:, None]
    targets /= np.maximum(targets.sum(axis=1, keepdims=True), 1)
    allowed = np.broadcast_to(np.append(np.isin(REMAINDER_TYPES, home.unmetered or ()), True), targets.shape)
    return Examples(remainder.features().astype(np.float16), targets.astype(np.float32), minute_w**0.8 / 50, allowed)
