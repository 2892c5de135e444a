"""Table 1, and the values that the paper leaves open."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from wattsplit.engine.published.parameters import Range
from wattsplit_shared.transitions import MAX_MARGIN


@dataclass(frozen=True)
class Parameters:
    t0: int  # readings kept before a transition
    t1: int  # quiet readings that end it
    tau: int  # the longest run, in readings
    alpha: float  # the weight of magnitude in pairing; that of time is beta = 1 - alpha
    t: float = 50.0  # the least change that is a transition, in watts
    gamma: float = 0.2
    rho: float = 0.01
    j0: int = 50
    q: float = 0.5
    nodes: int = 500  # the most STSs in one graph
    merge_within: float = 0.05  # how far magnitudes may differ, as a share of the larger, for clusters to merge
    pair_within: float = 0.25  # and for two STSs to pair


REDD = Parameters(t0=3, t1=3, tau=2000, alpha=0.5)
REFIT = Parameters(t0=2, t1=2, tau=1000, alpha=0.9)
AMPDS = Parameters(t0=1, t1=1, tau=500, alpha=0.5)

RANGES = {
    "t": Range(1, 10_000),
    "t0": Range(1, MAX_MARGIN, whole=True),
    "t1": Range(1, MAX_MARGIN, whole=True),
    "tau": Range(1, 100_000, whole=True),
    "gamma": Range(0, 1),
    "alpha": Range(0, 1),
    "beta": Range(0, 1),
    "rho": Range(1e-6, 10),
    "j0": Range(0, 100_000, whole=True),
    "q": Range(0.01, 0.99),
    "nodes": Range(10, 4000, whole=True),
    "merge_within": Range(0, 1),
    "pair_within": Range(0, 1),
}


def parameters_for(period_ms: int, given: Mapping[str, float]) -> Parameters:
    """The row of Table 1 whose data set has the nearest sample period (1, 8 or 60 s), with the user's own values."""
    changes: dict[str, Any] = {name: int(value) if RANGES[name].whole else value for name, value in given.items()}
    if "beta" in changes:
        changes["alpha"] = 1 - changes.pop("beta")
    return replace(REDD if period_ms <= 4500 else REFIT if period_ms < 22_000 else AMPDS, **changes)
