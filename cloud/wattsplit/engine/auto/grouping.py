"""From parts to the physical loads that one stretch of mains shows. They are named only afterwards."""

from dataclasses import dataclass

import numpy as np

from wattsplit.core.arrays import Floats, Indices
from wattsplit.engine.auto.classes import TYPES
from wattsplit.engine.auto.parts import Parts
from wattsplit.engine.auto.remainder import Portion

_SAME_LOAD = 0.65  # above even odds, because loads that get the same name are joined later anyway
_LEAST_J = 70_000
_OWNS_PORTION_FROM = 0.3  # the share of a load's bursts that must be of the portion's type


@dataclass(frozen=True)
class Group:
    parts: tuple[int, ...]
    members: Indices  # its bursts
    portions: tuple[str, ...]  # the types whose part of the remainder it draws
    joules: float

    def joined(self, other: "Group") -> "Group":
        members = np.sort(np.append(self.members, other.members))
        return Group(self.parts + other.parts, members, self.portions + other.portions, self.joules + other.joules)


def find_groups(parts: Parts, kinship: Floats, portions: dict[str, Portion]) -> list[Group]:
    """The largest first. Each part in turn joins the load that it most likely belongs to, or starts a new one."""
    leaders = np.arange(len(parts))
    for part in np.argsort(-parts.joules, kind="stable"):
        weights = np.sqrt(parts.joules) * (parts.joules > parts.joules[part])
        likelihood = np.bincount(leaders, weights * kinship[part]) / (np.bincount(leaders, weights) + 1e-9)
        if parts.is_chain[part]:  # two chains are two fridges
            likelihood[leaders[parts.is_chain]] = 0
        if likelihood.max() > _SAME_LOAD:
            leaders[part] = likelihood.argmax()
    groups = []
    for leader in np.unique(leaders):
        own = np.flatnonzero(leaders == leader)
        members = np.flatnonzero(np.append(leaders, -1)[parts.part_of] == leader)
        groups.append(Group(tuple(own.tolist()), members, (), float(parts.joules[own].sum())))

    joules, classes = parts.detection.bursts.joules, parts.detection.classes
    type_j = [np.bincount(classes[group.members], joules[group.members], len(TYPES)) for group in groups]
    for kind, portion in portions.items():
        alone, own_j = Group((), np.empty(0, np.int64), (kind,), portion.joules), [j[TYPES.index(kind)] for j in type_j]
        best = int(np.argmax(own_j)) if own_j else None
        if best is not None and own_j[best] > _OWNS_PORTION_FROM * type_j[best].sum():
            groups[best] = groups[best].joined(alone)
        else:
            groups.append(alone)
    return sorted((group for group in groups if group.joules > _LEAST_J), key=lambda group: -group.joules)
