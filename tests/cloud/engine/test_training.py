import numpy as np
import pytest

from tests.reference import reference_path
from training.__main__ import examples_from
from training.stages import STAGES
from wattsplit.engine.auto.network import load_networks


@pytest.mark.parametrize("stage", STAGES, ids=lambda stage: stage.network)
def test_each_stage_makes_examples_that_the_shipped_network_explains(stage):
    networks = load_networks()
    examples = examples_from(stage, networks, reference_path("traces"), seed=7)
    logits = networks[stage.network].logits(examples.features.astype(np.float32))
    if logits.shape[1] == 1:
        right = (logits[:, 0] > 0) == (examples.targets[:, 0] > 0.5)
    else:
        right = logits.argmax(axis=1) == examples.targets.argmax(axis=1)
    assert np.average(right, weights=examples.weights) > 0.6
