"""Real air conditioners, heat pumps and water heaters, each scaled and added to other real homes."""

import numpy as np

from benchmarks.scoring import Trial, scorer
from wattsplit.core.clock import Clock
from wattsplit.core.span import DAY_MS, Span

_FAMILIES = ("climate", "water_heater")
_SCALES = (0.5, 1.5)
_LONGEST_DAYS = 28
_WITHIN = 0.15
# An entry is a piece of the added load if it holds this share of it, and is mostly made of it.
_PIECE_SHARE, _MOSTLY = 0.1, 0.55


def transplants(trials: list[Trial]) -> None:
    """Each is analysed with the donor's networks, which in a fold have not seen that appliance."""
    rng, outcomes = np.random.default_rng(0), []
    for donor, family in ((one, f) for one in trials for f in one.scored_families() if f in _FAMILIES):
        for host in (one for one in trials if family not in one.scored_families()):
            period_s, scale = max(donor.period_s, host.period_s), rng.uniform(*_SCALES)
            donor_now, host_now = (Trial(one.folder, donor.networks, period_s) for one in (donor, host))
            is_right, entries = _transplant(donor_now, host_now, family, scale)
            outcomes.append(is_right)
            print(
                f"{donor.name}'s {family} x {scale:.2f} in {host.name}: {'right' if is_right else 'WRONG'}: {entries}"
            )
    print(f"One entry, rightly named, within {_WITHIN:.0%}: {sum(outcomes)} of {len(outcomes)}")


def _transplant(donor: Trial, host: Trial, family: str, scale: float) -> tuple[bool, str]:
    donor_days = (donor.t_ms[-1] - donor.t_ms[0]) // DAY_MS
    span = Span(int(host.t_ms[0]), int(host.t_ms[0]) + _LONGEST_DAYS * DAY_MS)
    # The donor's days are repeated as often as needed, at the same hours of the local clock.
    donor_wall_ms, host_wall_ms = (Clock(one.settings.timezone).wall_ms(one.t_ms) for one in (donor, host))
    since_first_ms = host_wall_ms - host_wall_ms[0] + (host_wall_ms[0] - donor_wall_ms[0]) % DAY_MS
    at_ms = donor_wall_ms[0] + since_first_ms % (donor_days * DAY_MS)
    rows = np.searchsorted(donor_wall_ms, at_ms, side="right") - 1
    added_w = scale * donor.truth_w(family)[rows] * (at_ms - donor_wall_ms[rows] < 600_000) * (host.t_ms < span.end_ms)
    analysis, added_j = host.analyse(host.record(added_w).between(span)), added_w @ host.home.seconds
    pieces = [
        (analysis.roster.appliances[key], watts @ host.home.seconds / added_j)
        for key, watts in host.power_w(analysis).items()
        if np.minimum(watts, added_w) @ host.home.seconds
        > max(_PIECE_SHARE * added_j, _MOSTLY * watts @ host.home.seconds)
    ]
    is_right = len(pieces) == 1 and scorer().family(pieces[0][0].type) == family and abs(pieces[0][1] - 1) <= _WITHIN
    return bool(is_right), ", ".join(f"{one.name} ({one.confidence}) {share:.0%}" for one, share in pieces)
