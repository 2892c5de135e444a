"""Streaming extraction of state transition sequences (STSs), after section 3.1 of the STS-UGSP paper.

A reading is kept when it lies within `margin` readings of a change of at least the threshold. The service cuts the
kept stretches into the paper's STSs, with the paper's own threshold.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wattsplit_shared.tables import Ints

THRESHOLD_DW = 200
MAX_MARGIN = 16
# Faster readings are skipped, so that a switch spread over tenths of a second is still one large change.
MIN_SPACING_MS = 500

_SEEN = 0  # readings since the last gap
_UNSENT = 1  # how many of the latest readings were not kept
_OWED = 2  # quiet readings still to keep after a change
_RING = 3  # the latest readings: time, power, reactive power
STATE_SIZE = _RING + 3 * MAX_MARGIN


def margin_for(period_ms: int) -> int:
    """Readings kept on each side of a change: no fewer than the paper's t0 and t1 at that period."""
    return 3 if period_ms <= 5000 else 2


def extract_transitions(
    t_ms: "Ints",
    power_dw: "Ints",
    reactive_dvar: "Ints",
    silence_ms: int,
    threshold_dw: int,
    margin: int,
    state: "Ints",
    out: "Ints",
) -> int:
    """Write SAMPLES rows to `out` and return how many. It needs room for `len(t_ms) + margin` rows.

    `state` starts as STATE_SIZE zeros and carries over, so any way of cutting the input gives the same rows.
    """
    seen, unsent, owed = state[_SEEN], state[_UNSENT], state[_OWED]
    rows = 0
    for i in range(len(t_ms)):
        if seen:
            last = _RING + 3 * ((seen - 1) % MAX_MARGIN)
            elapsed_ms = t_ms[i] - state[last]
            if elapsed_ms < MIN_SPACING_MS:
                continue
            if elapsed_ms > silence_ms:
                seen = unsent = owed = 0
            elif abs(power_dw[i] - state[last + 1]) >= threshold_dw:
                lead = min(unsent, margin)
                for back in range(lead, 0, -1):
                    slot = _RING + 3 * ((seen - back) % MAX_MARGIN)
                    for column in range(3):
                        out[4 * rows + column] = state[slot + column]
                    out[4 * rows + 3] = 1 if back == lead and (unsent > lead or unsent == seen) else 0
                    rows += 1
                owed = margin + 1
        slot = _RING + 3 * (seen % MAX_MARGIN)
        state[slot] = t_ms[i]
        state[slot + 1] = power_dw[i]
        state[slot + 2] = reactive_dvar[i]
        seen += 1
        if owed:
            for column in range(3):
                out[4 * rows + column] = state[slot + column]
            out[4 * rows + 3] = 0
            rows += 1
            owed -= 1
            unsent = 0
        else:
            unsent += 1
    state[_SEEN], state[_UNSENT], state[_OWED] = seen, unsent, owed
    return rows
