"""A recording as the verdict has it. The recording that is passed in stays as it is."""

from collections.abc import Sequence

from wattsplit.core.recording import Recording
from wattsplit.engine.model import Fault


def mended(recording: Recording, faults: Sequence[Fault]) -> Recording:
    return recording
