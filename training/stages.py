"""The networks, in the order in which they are trained. Each learns from what the earlier ones really give."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from training.fitting import Examples
from training.homes import KnownHome
from training.labels import burst_examples, pair_examples, remainder_examples
from wattsplit.engine.auto.bursts import Bursts
from wattsplit.engine.auto.candidates import Candidates, find_candidates
from wattsplit.engine.auto.detection import detect
from wattsplit.engine.auto.electrical import Electrical
from wattsplit.engine.auto.network import Network, Networks
from wattsplit.engine.auto.pairing import PASSES, find_bursts, pair_in_passes
from wattsplit.engine.auto.recognition import burst_features, home_features

_NO_ELECTRICAL = Electrical(np.empty((0, 4)), present=False)
_MOST_CANDIDATES = 8000
_CONTEXT_FEATURES = 11  # the first of them is the first look's logit


@dataclass(frozen=True)
class Stage:
    network: str
    examples: Callable[[KnownHome, Networks], Examples]
    homes: int
    per_home: int
    hidden: tuple[int, ...]
    steps: int
    dropout: float = 0.0
    decay: float = 0.05


def _some(home: KnownHome, candidates: list[Candidates]) -> Examples:
    return Examples.join(
        [
            pair_examples(home, one[np.arange(0, len(one.features), len(one.features) // _MOST_CANDIDATES + 1)])
            for one in candidates
        ]
    )


def _first_pass_pairs(home: KnownHome, networks: Networks) -> Examples:
    return _some(home, [find_candidates(home.trace, PASSES[0][0])])


def _with_stand_in(networks: Networks) -> Networks:
    """Until the second look at pairs is trained, it repeats the first."""
    layer = np.zeros((len(networks["pair"].layers[0]) + _CONTEXT_FEATURES, 1), np.float32)
    layer[-1 - _CONTEXT_FEATURES] = 1
    return {"pair_in_context": Network((layer,)), **networks}


def _pairs(home: KnownHome, networks: Networks) -> Examples:
    return _some(home, [one.candidates for one in pair_in_passes(home.trace, _with_stand_in(networks), _NO_ELECTRICAL)])


def _pairs_in_context(home: KnownHome, networks: Networks) -> Examples:
    return _some(home, [one.shortlist for one in pair_in_passes(home.trace, _with_stand_in(networks), _NO_ELECTRICAL)])


def _described(home: KnownHome, networks: Networks) -> tuple[Bursts, np.ndarray]:
    bursts = find_bursts(home.trace, networks, _NO_ELECTRICAL)
    return bursts, burst_features(home.trace, bursts, home.hint)


def _bursts(home: KnownHome, networks: Networks) -> Examples:
    return burst_examples(home, *_described(home, networks))


def _bursts_in_home(home: KnownHome, networks: Networks) -> Examples:
    bursts, features = _described(home, networks)
    return burst_examples(
        home, bursts, home_features(home.trace, bursts, features, networks["burst"].probabilities(features))
    )


def _remainder(home: KnownHome, networks: Networks) -> Examples:
    return remainder_examples(home, detect(home.trace, _NO_ELECTRICAL, networks, home.hint))


STAGES = (
    Stage("pair", _first_pass_pairs, 40, 4000, (32,), 2000),
    Stage("pair", _pairs, 200, 4000, (64, 32), 30_000),
    Stage("pair_in_context", _pairs_in_context, 300, 4000, (96, 48), 30_000),
    Stage("burst", _bursts, 1600, 500, (160, 96), 30_000, dropout=0.12, decay=0.12),
    Stage("burst_in_home", _bursts_in_home, 2400, 400, (128, 64), 24_000, dropout=0.25, decay=0.25),
    Stage("remainder", _remainder, 600, 1000, (64, 32), 20_000, dropout=0.1, decay=0.2),
)
