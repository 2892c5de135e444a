"""Keeping each appliance's id from one stretch of mains to the next."""

from dataclasses import dataclass, replace

import numpy as np

from wattsplit.core.arrays import Ids
from wattsplit.core.kinds import UNKNOWN
from wattsplit.core.recording import Rows
from wattsplit.core.span import Span
from wattsplit.engine.auto.clusters import Cluster, likeliest
from wattsplit.engine.auto.detection import Detection
from wattsplit.engine.auto.grouping import FARTHEST_MEMBER, Group, importance
from wattsplit.engine.auto.recognition import CLASSES, SPURIOUS

_SAME_APPLIANCE_SHARE = 0.35
_MOST_UNLISTED = 15
_WORTH_KEEPING_J_PER_DAY = 250_000  # an unknown load under this is not listed once it is no longer seen
_INCUMBENT_ADVANTAGE = 2.0
_KEPT_PER_DAY = 0.995  # of an idle appliance's standing: a heater outlasts the summer


@dataclass(frozen=True)
class Known:
    """What is remembered of an appliance."""

    id: int
    kind: str
    clusters: tuple[Cluster, ...]
    standing: float  # its importance per day at its height, slowly forgotten
    since_ms: int  # its first run
    listed: bool = True  # one that is not gets no bursts, but has its id back if it is found again


def owners(detection: Detection, known: list[Known]) -> Ids:
    """Each burst's appliance id, or 0."""
    ids = np.zeros(len(detection.bursts), np.int64)
    for kind in {one.kind for one in known} - {UNKNOWN}:
        _claim(ids, detection.classes == CLASSES.index(kind), detection, [one for one in known if one.kind == kind])
    fridges = [one.id for one in known if one.kind == "fridge"]
    for chain in range(min(detection.chains.max(initial=-1) + 1, len(fridges))):
        # A chain of cycles is one fridge's, as a whole.
        votes = [np.count_nonzero(ids[detection.chains == chain] == key) for key in fridges]
        ids[detection.chains == chain] = fridges.pop(int(np.argmax(votes)))
    left = (ids == 0) & (detection.classes != CLASSES.index(SPURIOUS))
    _claim(ids, left, detection, [one for one in known if one.kind == UNKNOWN])
    return ids


def _claim(ids: Ids, which: np.ndarray, detection: Detection, known: list[Known]) -> None:
    claims = [(one.id, cluster) for one in known for cluster in one.clusters]
    if claims and which.any():
        best, distance = likeliest(detection.signatures[which], [cluster for _, cluster in claims])
        ids[which] = np.array([key for key, _ in claims])[best] * (distance < FARTHEST_MEMBER)


def identify(groups: list[Group], detection: Detection, known: list[Known]) -> list[int | None]:
    """For each group, the id of the known appliance that it continues, if any."""
    before = owners(detection, known)
    # Bursts that only now have a type were an unknown load's, and the reverse.
    _claim(before, before == 0, detection, known)
    kinds, bids = {one.id: one.kind for one in known}, []
    for index, group in enumerate(groups):
        weights = np.sqrt(detection.bursts.joules[group.members])
        for key, kind in kinds.items():
            share = weights @ (before[group.members] == key) / (weights.sum() + 1)
            if kind == group.kind != UNKNOWN:
                bids.append((2 + share, index, key))
            elif share > _SAME_APPLIANCE_SHARE:
                bids.append((share * weights.sum() / (weights.sum() + 5000), index, key))
    ids: list[int | None] = [None] * len(groups)
    for _, index, key in sorted(bids, reverse=True):
        # A dishwasher that stood idle does not become whatever else is of its size.
        taken_over = kinds[key] not in (UNKNOWN, groups[index].kind) and groups[index].kind == UNKNOWN
        if ids[index] is None and key not in ids and not taken_over:
            ids[index] = key
    return ids


def remember(group: Group, key: int, runs: Rows, detection: Detection) -> Known:
    standing = importance(detection.bursts, group.members) / max(detection.trace.days, 1)
    return Known(key, group.kind, group.clusters, standing, int(runs["start_ms"][0]))


def carry_over(
    old: list[Known], found: list[Known], seen: Span, elapsed_days: float, room: int, pinned: set[int]
) -> list[Known]:
    """Which appliances to list: those the household has spoken of, those with a type, then the largest of the rest."""
    kept = {}
    for one in old:
        # If all of its life was seen again and it was not found, it was a mistake.
        has_history = one.since_ms < seen.start_ms and (one.kind != UNKNOWN or one.standing > _WORTH_KEEPING_J_PER_DAY)
        listed = one.id in pinned or (one.listed and has_history)
        kept[one.id] = replace(one, standing=one.standing * _KEPT_PER_DAY**elapsed_days, listed=listed)
    for one in found:
        before = kept.get(one.id, one)
        kept[one.id] = replace(
            one, standing=max(one.standing, before.standing), since_ms=min(one.since_ms, before.since_ms)
        )
    incumbents = {one.id for one in old if one.listed}

    def rank(one: Known) -> tuple[bool, bool, bool, float]:
        advantage = _INCUMBENT_ADVANTAGE if one.id in incumbents else 1
        return one.id in pinned, one.listed, one.kind != UNKNOWN, one.standing * advantage

    ranked = sorted(kept.values(), key=rank, reverse=True)[: max(room, len(pinned)) + _MOST_UNLISTED]
    return [replace(one, listed=one.id in pinned or (one.listed and place < room)) for place, one in enumerate(ranked)]
