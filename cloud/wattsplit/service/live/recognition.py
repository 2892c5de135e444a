"""Which appliance a load probably is, from its size and from how long it has been on."""

from collections.abc import Collection
from math import erfc, exp, log, pi, sqrt

from wattsplit.service.live.catalogue import Catalogue

NOBODY = 0

_SIZE_SPREAD = 0.07  # of the logarithm: mains voltage alone moves a heater by this much
_NOISE_W = 10.0
_DURATION_SPREAD = 0.9
# Loads that are no listed appliance: how many switch on in a day for each factor e in size, and for how long.
_STRANGERS_A_DAY_AT_1_KW = 2.0  # and ten times as many at a tenth of the size
_STRANGER_DURATION_S = 300.0
_STRANGER_DURATION_SPREAD = 2.0
_ALREADY_ON = 0.02  # an appliance seldom enters a state that it is in


def recognise(catalogue: Catalogue, watts: float, on_for_s: float, taken: Collection[tuple[int, float]]) -> int:
    """The appliance whose state most often starts at this size and lasts this long, or NOBODY.

    `taken` has the appliance and the watts of the other loads that are on.
    """
    spread = _SIZE_SPREAD + _NOISE_W / watts
    strangers_a_day = _STRANGERS_A_DAY_AT_1_KW * 1000 / watts
    best, best_rate = NOBODY, strangers_a_day * _survival(on_for_s, _STRANGER_DURATION_S, _STRANGER_DURATION_SPREAD)
    for key, entry in catalogue.appliances.items():
        for state_w, duration_s, runs_per_day in entry.states:
            if not 0.5 * watts < state_w < 2 * watts:
                continue
            density = exp(-0.5 * (log(watts / state_w) / spread) ** 2) / (spread * sqrt(2 * pi))
            rate = runs_per_day * density * _survival(on_for_s, duration_s, _DURATION_SPREAD)
            if any(other == key and abs(other_w - watts) < 0.25 * watts for other, other_w in taken):
                rate *= _ALREADY_ON
            if rate > best_rate:
                best, best_rate = key, rate
    return best


def _survival(elapsed_s: float, median_s: float, spread: float) -> float:
    """The share of log-normal durations that are longer."""
    return 0.5 * erfc(log(max(elapsed_s, 1.0) / max(median_s, 1.0)) / (spread * sqrt(2)))
