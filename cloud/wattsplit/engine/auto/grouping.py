"""From recognised bursts to the appliances that one stretch of mains shows."""

from dataclasses import dataclass, replace

import numpy as np

from wattsplit.core.arrays import Indices
from wattsplit.core.kinds import TYPE_NAMES, UNKNOWN
from wattsplit.engine.auto.bursts import Bursts
from wattsplit.engine.auto.clusters import Cluster, find_clusters, likeliest
from wattsplit.engine.auto.detection import Detection
from wattsplit.engine.auto.recognition import CLASSES, SPURIOUS
from wattsplit.engine.auto.remainder import SLOW_TYPES, Portion

FARTHEST_MEMBER = 4.0  # standard deviations
_MOST_OF_A_TYPE = {"fridge": 3, "water_heater": 2, "heat_pump": 2, "ev_charger": 2}
_OTHER_RATING = {"water_heater": 0.75, "ev_charger": 0.3}  # a log ratio of powers that one appliance does not have
_SECOND_ONE_SHARE = 0.12
_CHANCE_OVERLAP = 0.3
_STEADY_TYPES = ("kettle", "microwave", "toaster")
_STEADY_RATIO = 1.14
_LEAST_UNKNOWN_BURSTS = 5
_LEAST_SHARE_OF_ENERGY = 0.002
_LEAST_J = 70_000
_LEAST_SLOW_SHARE, _LEAST_SLOW_J, _SURE = 0.05, 10_000_000, 0.75


@dataclass(frozen=True)
class Group:
    kind: str  # the type that its bursts were recognised as
    clusters: tuple[Cluster, ...]
    members: Indices  # indices of its bursts


def find_groups(detection: Detection, portions: dict[str, Portion]) -> list[Group]:
    """Those of a known type first, then the others, the largest first."""
    bursts, classes = detection.bursts, detection.classes
    groups = []
    for kind in TYPE_NAMES:
        members = np.flatnonzero(classes == CLASSES.index(kind))
        if kind == "fridge" and detection.chains.max(initial=-1) >= 0:
            groups += _fridges(members, detection)
        elif len(members):
            groups += _appliances_of_type(_clustered(kind, members, detection), detection)
    total_j = float(np.maximum(detection.trace.watts, 0) @ (detection.trace.seconds * ~detection.trace.gap))
    # A load that ramps up and down may make few bursts or none, and yet be plain in the slow trace.
    least_slow_j = max(_LEAST_SLOW_SHARE * total_j, _LEAST_SLOW_J)
    slow = {
        kind
        for kind, one in portions.items()
        if kind in SLOW_TYPES and one.joules > least_slow_j and one.sureness > _SURE
    }
    groups = [group for group in groups if group.kind in slow or _is_evident(group, detection)]
    groups += [Group(kind, (), np.empty(0, np.int64)) for kind in sorted(slow - {group.kind for group in groups})]

    left = classes != CLASSES.index(SPURIOUS)
    for group in groups:
        left[group.members] = False
    least_j = max(_LEAST_SHARE_OF_ENERGY * total_j, _LEAST_J)
    others = [
        group
        for group in (_clustered(UNKNOWN, np.flatnonzero(left), detection) if left.any() else [])
        if len(group.members) >= _LEAST_UNKNOWN_BURSTS and bursts.joules[group.members].sum() >= least_j
    ]
    return groups + sorted(others, key=lambda group: -importance(bursts, group.members))


def importance(bursts: Bursts, members: Indices) -> float:
    """Energy, with less regard for a long, faint burst: it is the likeliest to be two loads paired by mistake."""
    return float(bursts.watts[members] @ np.minimum(bursts.duration_s[members], 1800))


def _clustered(kind: str, members: Indices, detection: Detection) -> list[Group]:
    """A group for each cluster, the most energy first."""
    bursts, signatures = detection.bursts, detection.signatures[members]
    clusters = find_clusters(signatures, np.sqrt(bursts.watts[members] * np.minimum(bursts.duration_s[members], 600)))
    best, _ = likeliest(signatures, clusters)
    groups = [Group(kind, (clusters[index],), members[best == index]) for index in np.unique(best)]
    return sorted(groups, key=lambda group: -bursts.joules[group.members].sum())


def _fridges(members: Indices, detection: Detection) -> list[Group]:
    """One for each chain of cycles. Defrosting goes to the first."""
    chain_of = np.maximum(detection.chains[members], 0)
    parts = [_clustered("fridge", members[chain_of == chain], detection) for chain in np.unique(chain_of)]
    return [
        Group(
            "fridge", tuple(part.clusters[0] for part in own), np.sort(np.concatenate([part.members for part in own]))
        )
        for own in parts
    ]


def _appliances_of_type(parts: list[Group], detection: Detection) -> list[Group]:
    """Clusters of a type are one appliance, unless they are often on together, as only two appliances can be."""
    bursts, kind = detection.bursts, parts[0].kind
    total_j = sum(bursts.joules[part.members].sum() for part in parts)
    groups = parts[:1]
    for part in parts[1:]:
        ratios = [np.median(bursts.watts[part.members]) / np.median(bursts.watts[g.members]) for g in groups]
        if kind in _STEADY_TYPES and not _could_be_same_load(part, ratios[0], detection):
            continue
        together = [_overlap(part, group, detection) for group in groups] if kind in _MOST_OF_A_TYPE else [0.0]
        distinct = min(together) > _CHANCE_OVERLAP or min(np.abs(np.log(ratios))) > _OTHER_RATING.get(kind, np.inf)
        room = len(groups) < _MOST_OF_A_TYPE.get(kind, 1)
        if distinct and room and bursts.joules[part.members].sum() > _SECOND_ONE_SHARE * total_j:
            groups.append(part)
        else:
            index = int(np.argmin(np.array(together) + np.abs(np.log(ratios))))
            members = np.sort(np.append(groups[index].members, part.members))
            groups[index] = replace(groups[index], clusters=groups[index].clusters + part.clusters, members=members)
    return groups


def _could_be_same_load(part: Group, size_ratio: float, detection: Detection) -> bool:
    """A kettle has one rating. Only a burst of a reading or two can seem smaller."""
    brief = np.median(detection.bursts.duration_s[part.members]) < 2.5 * detection.trace.period_s
    return bool(size_ratio < _STEADY_RATIO and (brief or size_ratio > 1 / _STEADY_RATIO))


def _overlap(part: Group, group: Group, detection: Detection) -> float:
    """How long the two are on together, against what chance would give two independent appliances."""
    bursts = detection.bursts
    start_s, end_s = bursts.start_s[group.members], np.maximum.accumulate(bursts.end_s[group.members])
    start_s = np.maximum(start_s, np.append(0, end_s[:-1]))
    on_s = np.cumsum(end_s - start_s)
    knots_s, totals_s = (
        np.column_stack([start_s, end_s]).ravel(),
        np.column_stack([np.append(0, on_s[:-1]), on_s]).ravel(),
    )
    both_s = np.interp(bursts.end_s[part.members], knots_s, totals_s) - np.interp(
        bursts.start_s[part.members], knots_s, totals_s
    )
    by_chance_s = bursts.duration_s[part.members].sum() * on_s[-1] / (detection.trace.days * 86_400)
    return float(both_s.sum() / (by_chance_s + 600))


def _is_evident(group: Group, detection: Detection) -> bool:
    """One stray burst makes no appliance, but a single wash or charge does."""
    sureness = detection.probabilities[group.members, CLASSES.index(group.kind)]
    joules = float(sureness @ detection.bursts.joules[group.members])
    return joules > _LEAST_J and (sureness.sum() >= 1.8 or joules > 30 * _LEAST_J)
