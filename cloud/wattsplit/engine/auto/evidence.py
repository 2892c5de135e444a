"""What a whole load is, from all its evidence: its bursts' classes, its size, its rhythm, its hours and its rivals."""

import numpy as np

from wattsplit.core.arrays import Floats
from wattsplit.engine.auto.candidates import DURATION_KNOTS_S, SIZE_KNOTS_W
from wattsplit.engine.auto.classes import CLASSES, SPURIOUS_CLASS, TYPES
from wattsplit.engine.auto.detection import DECAY, NO_CHAIN, SIZE, Detection
from wattsplit.engine.auto.grouping import Group
from wattsplit.engine.auto.network import Features, ramps, squash
from wattsplit.engine.auto.quantiles import HIGH, LOW, MEDIAN, weighted_quantiles
from wattsplit.engine.auto.remainder import Portion

_LEAST_PROBABILITY = 0.004
_SESSION_PAUSE_S = 3600.0
_ACTIVE_J = 10_000  # in an hour


def load_features(groups: list[Group], detection: Detection, portions: dict[str, Portion]) -> Features:
    trace, joules = detection.trace, np.array([group.joules for group in groups])
    guesses = np.array([_guesses(group, detection, portions) for group in groups])
    type_j = guesses[:, : len(TYPES)] ** 2 * joules[:, None]
    rivals_j = np.maximum(type_j.sum(axis=0) - type_j, 0)
    own = [_habits(group, detection, portions) for group in groups]
    return Features.of(
        len(groups),
        guesses=guesses,
        log_guesses=np.log(guesses + _LEAST_PROBABILITY),
        own=Features(np.concatenate([one.values for one in own]), own[0].names),
        energy=np.log(joules),
        energy_per_day=np.log(joules / (trace.days + 0.3)),
        rival=squash((guesses[:, : len(TYPES)] * rivals_j).sum(axis=1) / joules, 0.2),
        home_has=squash(rivals_j / (trace.days + 0.3), 300_000),
        home_level=np.log(trace.minute_level_w.mean() + 30),
        days=np.log(trace.days + 0.3),
        period=np.log(trace.period_s),
        low_voltage=detection.place.low_voltage,
    )


def _guesses(group: Group, detection: Detection, portions: dict[str, Portion]) -> Floats:
    """The share of its energy that is likely of each of CLASSES."""
    class_j = detection.bursts.joules[group.members] @ detection.probabilities[group.members].astype(np.float64)
    for kind in group.portions:
        class_j[CLASSES.index(kind)] += portions[kind].joules * portions[kind].sureness
        class_j[SPURIOUS_CLASS] += portions[kind].joules * (1 - portions[kind].sureness)
    return class_j / class_j.sum()


def _habits(group: Group, detection: Detection, portions: dict[str, Portion]) -> Features:
    trace, bursts, members = detection.trace, detection.bursts, group.members
    minutes = np.minimum(
        (bursts.start_s[members] + bursts.duration_s[members] / 2) // 60, trace.minute_count - 1
    ).astype(np.int64)
    joules, watts, seconds = bursts.joules[members], bursts.watts[members], bursts.duration_s[members]
    in_bursts, pauses_s = joules.sum() / group.joules, bursts.start_s[members[1:]] - bursts.end_s[members[:-1]]
    size, decay = (weighted_quantiles(detection.signatures[members, column], joules) for column in (SIZE, DECAY))
    lengths_s, rests_s = (
        weighted_quantiles(seconds, np.sqrt(joules)),
        weighted_quantiles(np.maximum(pauses_s, 0), np.ones(len(pauses_s))),
    )
    for kind in group.portions:
        on = np.flatnonzero(portions[kind].minute_w)
        minutes, watts = np.append(minutes, on), np.append(watts, portions[kind].minute_w[on])
        joules = np.append(joules, 60 * portions[kind].minute_w[on])
    shares, angle = joules / joules.sum(), detection.place.day_angle[minutes]
    by_hour = np.bincount((angle * 12 / np.pi).astype(np.int64) % 24, shares, 24)
    by_day = np.bincount(minutes // 1440, shares)
    active_hours = np.count_nonzero(np.bincount(minutes // 60, joules) > _ACTIVE_J)
    return Features.of(
        1,
        running=(shares @ detection.minute_running[minutes])[None],
        size=ramps(weighted_quantiles(watts, joules)[[MEDIAN]], SIZE_KNOTS_W),
        size_spread=squash(size[HIGH] - size[LOW]),
        decay=squash(decay[MEDIAN]),
        length=ramps(lengths_s[[MEDIAN]], DURATION_KNOTS_S[::2]),
        lengths=squash(lengths_s, 30)[None],
        pauses=squash(rests_s, 60)[None],
        count=np.log1p(len(members)),
        sessions=np.log1p(np.count_nonzero(pauses_s > _SESSION_PAUSE_S)),
        in_bursts=in_bursts,
        is_chain=(detection.chains[members] != NO_CHAIN).any(),
        hours_active=np.log((active_hours + 0.5) / (24 * trace.days + 1)),
        days_active=1 / (by_day @ by_day) / (trace.days + 1),
        spread_over_day=1 / (by_hour @ by_hour) / 24,
        time_of_day=by_hour.reshape(1, 6, -1).sum(axis=2) * abs(detection.place.low_voltage),
    )
