"""Weighted examples for a perceptron."""

from dataclasses import dataclass, replace

import numpy as np

from wattsplit.engine.auto.network import Features, Matrix


@dataclass(frozen=True)
class Examples:
    features: Features  # in half precision, to save memory
    targets: Matrix  # one column is a probability, and several are exclusive classes
    weights: np.ndarray

    @classmethod
    def of(cls, features: Features, targets: np.ndarray, weights: np.ndarray) -> "Examples":
        return cls(replace(features, values=features.values.astype(np.float16)), targets.astype(np.float32), weights)

    @classmethod
    def join(cls, parts: list["Examples"]) -> "Examples":
        features = Features(np.concatenate([part.features.values for part in parts]), parts[0].features.names)
        return cls(features, np.concatenate([p.targets for p in parts]), np.concatenate([p.weights for p in parts]))

    def sample(self, count: int, rng: np.random.Generator) -> "Examples":
        """About `count` of one home's examples, the weightiest most often.

        Their weights make up for that, except that a long or busy home counts for less than in proportion.
        """
        chance = np.minimum(self.weights * count / max(self.weights.sum(), 1e-9), 1.0)
        keep = rng.random(len(chance)) < chance
        weights = self.weights[keep] / chance[keep]
        return Examples(self.features[keep], self.targets[keep], weights / np.sqrt(weights.sum() + 1e-9))
