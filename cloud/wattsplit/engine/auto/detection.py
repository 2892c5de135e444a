"""Everything that can be told from a stretch of mains without knowing the home."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wattsplit.core.arrays import Floats, Indices
from wattsplit.core.kinds import UNKNOWN
from wattsplit.engine.auto.bursts import FIRST, RISEN, SETTLED, Bursts
from wattsplit.engine.auto.cycles import find_chains
from wattsplit.engine.auto.electrical import Electrical
from wattsplit.engine.auto.graph import size_coordinate
from wattsplit.engine.auto.network import Matrix, Networks
from wattsplit.engine.auto.pairing import find_bursts
from wattsplit.engine.auto.recognition import CLASSES, SPURIOUS, recognise
from wattsplit.engine.auto.trace import Trace

# Types that are easily taken for each other. A burst that is surely one of them goes to the likelier.
_FAMILIES = (("washing_machine", "tumble_dryer"), ("heat_pump", "space_heater"))
_LEAST_PROBABILITY = 0.42
_ONE_ELEMENT_AT_A_TIME = ("kettle", "microwave", "dishwasher", "washing_machine", "tumble_dryer")
_HEATING_W = 800
_MOST_SPURIOUS = 0.45
# Size, duration, decay, inrush, three phases and reactive power.
_SIGNATURE_WIDTHS = np.array([0.02, 0.8, 0.045, 1.5, 0.3, 0.3, 0.3, 0.15])


@dataclass(frozen=True)
class Detection:
    trace: Trace
    bursts: Bursts
    probabilities: Matrix  # of each of CLASSES
    electrical: Electrical
    chains: Indices  # the number of the fridge whose cycle each burst is, or -1

    @cached_property
    def classes(self) -> Indices:
        classes, fridge = decide_classes(self.probabilities), CLASSES.index("fridge")
        for kind in _ONE_ELEMENT_AT_A_TIME:
            self._settle_clashes(classes, CLASSES.index(kind))
        if self.chains.max(initial=-1) >= 0:
            # Of what is left, only a defrost heater is a fridge's.
            compressor_w = self.bursts.watts[self.chains >= 0].max()
            classes[(classes == fridge) & (self.bursts.watts < 1.4 * compressor_w)] = CLASSES.index(UNKNOWN)
        return np.where(self.chains >= 0, fridge, classes)

    def _settle_clashes(self, classes: Indices, own: int) -> None:
        """Of two heating bursts at once, the less likely is another appliance's: a washer's beside a dishwasher's."""
        bursts = self.bursts
        heating = np.flatnonzero((classes == own) & (bursts.watts > _HEATING_W))
        pairs = np.column_stack([heating[:-1], heating[1:]])
        both_s = bursts.end_s[pairs].min(axis=1) - bursts.start_s[pairs[:, 1]]
        pairs = pairs[both_s > np.maximum(0.5 * bursts.duration_s[pairs].min(axis=1), 2 * self.trace.period_s)]
        losers = pairs[np.arange(len(pairs)), self.probabilities[pairs, own].argmin(axis=1)]
        others = self.probabilities[losers] * (np.arange(len(CLASSES)) != own)
        classes[losers] = decide_classes(others / (others.sum(axis=1, keepdims=True) + 1e-6))

    @cached_property
    def signatures(self) -> Floats:
        """Steady state and transient, each in units of how much one appliance's bursts differ."""
        bursts = self.bursts
        first, full = bursts.shape_points[:, FIRST], bursts.shape_points[:, RISEN]
        fingerprint = self.electrical.fingerprint(first - 1, full, bursts.rise_w)
        columns = [
            size_coordinate(bursts.watts),
            np.log(bursts.duration_s + self.trace.period_s),
            size_coordinate(bursts.rise_w) - size_coordinate(bursts.fall_w),
            np.log(np.maximum(bursts.shape_w[:, :SETTLED].max(axis=1) / bursts.rise_w, 1)),
            fingerprint,
        ]
        return np.column_stack(columns) / _SIGNATURE_WIDTHS


def decide_classes(probabilities: Matrix) -> Indices:
    """Each burst's index into CLASSES: a type only where it is likely enough."""
    unknown, spurious = CLASSES.index(UNKNOWN), CLASSES.index(SPURIOUS)
    best = probabilities[:, :unknown].argmax(axis=1)
    support = probabilities[:, :unknown].copy()
    for family in _FAMILIES:
        columns = [CLASSES.index(kind) for kind in family]
        support[:, columns] = probabilities[:, columns].sum(axis=1, keepdims=True)
    otherwise = np.where(probabilities[:, spurious] > _MOST_SPURIOUS, spurious, unknown)
    return np.where(support[np.arange(len(best)), best] >= _LEAST_PROBABILITY, best, otherwise)


def detect(trace: Trace, electrical: Electrical, networks: Networks, hint: float) -> Detection:
    bursts = find_bursts(trace, networks, electrical)
    probabilities = recognise(trace, bursts, networks, hint)
    fridge = probabilities[:, CLASSES.index("fridge")].astype(np.float64)
    trusted = (bursts.probability > 0.7) & (fridge + probabilities[:, CLASSES.index(SPURIOUS)] < 0.25)
    chains = find_chains(trace, bursts, fridge, trusted)
    kept = ~np.any([np.zeros(len(bursts), np.bool_), *(chain.replaces for chain in chains)], axis=0)
    # A fridge's cycles are all as likely to be a fridge's as those that it was found by.
    typical = [np.median(probabilities[chain.examples], axis=0) for chain in chains]
    counts = [len(chain.bursts) for chain in chains]
    bursts = Bursts.join([bursts[kept], *(chain.bursts for chain in chains)])
    probabilities = np.vstack([probabilities[kept], *map(np.tile, typical, ((count, 1) for count in counts))])
    numbers = np.repeat(np.arange(-1, len(chains)), [kept.sum(), *counts])
    order = np.argsort(bursts.start_s, kind="stable")
    return Detection(trace, bursts[order], probabilities[order], electrical, numbers[order])
