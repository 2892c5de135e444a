"""The parameters of the published methods that act at extraction."""

from collections.abc import Iterable

import numpy as np

from wattsplit.core.errors import InputError
from wattsplit.core.readings import Readings
from wattsplit.core.recording import Recording
from wattsplit.engine.settings import Settings
from wattsplit.extraction import Tuning, extract
from wattsplit_shared import spectral, spectral_eigen, transitions

_SPECTRAL_METHODS = ("sc-m", "sc-ev")
_AGENT_SPECTRAL_PARAMETERS = {
    "window": spectral.WINDOW,
    "clusters": spectral.CLUSTERS,
    "sigma": spectral.KERNEL_WIDTH_DW / 10,
    "k": round(spectral.SUM_THRESHOLD / spectral_eigen.VECTOR_ONE, 6),
}


def extract_for(series: Iterable[Readings], settings: Settings) -> Recording:
    """Just what the settings' method needs, with those of its parameters that act at extraction."""
    given = settings.parameters
    if settings.method in _SPECTRAL_METHODS:
        chosen = _AGENT_SPECTRAL_PARAMETERS | given
        tuning = Tuning(
            window=int(chosen["window"]),
            clusters=int(chosen["clusters"]),
            kernel_width_dw=round(10 * chosen["sigma"]),
            sum_threshold=int(spectral_eigen.VECTOR_ONE * chosen["k"]),
        )
        return extract(series, tuning=tuning)
    tuning = Tuning(
        threshold_dw=int(min(10 * given.get("t", np.inf), transitions.THRESHOLD_DW)),
        least_margin=int(max(given.get("t0", 0), given.get("t1", 0))),
    )
    return extract(series, deltas=False, tuning=tuning)


def check_streamable(settings: Settings) -> None:
    """Raise InputError for a parameter that needs the raw readings, which agents do not send."""
    for name, value in settings.parameters.items():
        if value != _AGENT_SPECTRAL_PARAMETERS.get(name, value):
            limit = f"agents compute the deltas with {name} = {_AGENT_SPECTRAL_PARAMETERS[name]:g}"
        elif name == "t" and 10 * value < transitions.THRESHOLD_DW:
            limit = f"agents send only changes of {transitions.THRESHOLD_DW / 10:g} W or more"
        elif name in ("t0", "t1") and value > transitions.margin_for(0):
            limit = f"agents send at most {transitions.margin_for(0)} readings on each side of a change"
        else:
            continue
        raise InputError(f"{name} = {value:g} needs the raw readings, and {limit}: use it with `wattsplit analyze`")
