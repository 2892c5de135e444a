"""A sensor that repeats its last reading. A steady load still shows the meter's noise, if the meter has any."""

import numpy as np

from wattsplit.core.span import MINUTE_MS, Span
from wattsplit.engine.judge.minutes import Minutes, runs_of_equal

_LEAST_READINGS = 18
_STILL_MINUTES, _STILL_READINGS = 10, 3
_LEAST_MINUTES_TO_COMPARE = 60
_MOST_SHARE_STILL = 0.1
_LIKE_LEVEL = 1.25  # a coarse meter is still at low levels, however restless it is at high ones
_LONGEST_STILL_FACTOR = 2  # times as long as the meter is otherwise ever still


def find_frozen(minutes: Minutes, least_minutes: int, went_on_at_w: float | None) -> list[tuple[Span, float]]:
    """Each stretch in which the reading was frozen, and its watts. The first reading, which was true, is not in it.

    `went_on_at_w` is a reading that is known to be frozen, from a start that these minutes may not show.
    """
    # NaN equals nothing, so each minute in which the reading moves is a run of its own.
    level_w = np.where(minutes.low_w == minutes.high_w, minutes.low_w, np.nan)
    firsts, ends = runs_of_equal(level_w)
    lengths, run_w = ends - firsts, level_w[firsts]
    if lengths.max() < least_minutes and went_on_at_w is None:
        return []
    readings = np.add.reduceat(minutes.rows["readings"], firsts)
    is_long = (lengths >= least_minutes) & (readings >= _LEAST_READINGS) & (run_w != 0)
    is_still = (lengths >= _STILL_MINUTES) & (readings >= _STILL_READINGS)
    others = ~np.repeat(is_long | (run_w == 0), lengths)
    longest_other = lengths[~is_long & (run_w != 0)].max(initial=0)

    def stands_out(run: int) -> bool:
        if np.count_nonzero(is_still & (run_w == run_w[run])) > 1:
            return False  # a level that comes back is a limit of the meter or of an inverter
        alike = others & (np.abs(minutes.mean_w) <= _LIKE_LEVEL * abs(run_w[run]))
        return bool(
            np.count_nonzero(alike) >= _LEAST_MINUTES_TO_COMPARE
            and np.repeat(is_still, lengths)[alike].mean() <= _MOST_SHARE_STILL
            and lengths[run] >= _LONGEST_STILL_FACTOR * longest_other
        )

    frozen = [run for run in np.flatnonzero(is_long).tolist() if run_w[run] == went_on_at_w or stands_out(run)]
    spans = [minutes.span_of(firsts[run], ends[run]) for run in frozen]
    return [
        (Span(span.start_ms + MINUTE_MS, span.end_ms), float(run_w[run]))
        for span, run in zip(spans, frozen, strict=True)
    ]
