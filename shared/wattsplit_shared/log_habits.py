"""What loggers do that a file does not say. `analyze` and the agent's `replay` judge a log alike, by these."""

from wattsplit_shared.channel import longest_silence_ms
from wattsplit_shared.tables import MINUTE_MS

# Written in place of a failed reading. A log whose highest or lowest value is one of these does not mean watts by it.
ERROR_CODES = (-(2**31), -999_999, -99_999, -32_768, -9999, 32_767, 65_535, 99_999, 999_999, 2**31 - 1, 2**32 - 1)
ROWS_TO_JUDGE = 50_000
LONG_STEP_MS = 300_000
DAY_MS = 86_400_000

_YEAR_MS = 365 * DAY_MS
_EVENT_PACE_MS = 10_000
_ABOVE_NOISE_W = 10
_ROWS_TO_KNOW_SILENCES = 200
_TIMES_THE_USUAL_SILENCE = 12


def is_change_only(steps_ms: list[int], changes_w: list[float]) -> bool:
    """Whether rows are absent because the value stood still. Given: the time and the distance from row to row."""
    if len(steps_ms) < 8:
        return False
    pace_ms = _lowest_tenth(steps_ms)
    late = [row for row, ms in enumerate(steps_ms) if 2 * ms > 3 * pace_ms]
    late = [row for row in late if not _is_steady(steps_ms, row)]
    late_share = len(late) / len(steps_ms)
    moves_w = [watts for watts in changes_w if watts > 0] if late_share >= 0.02 else []
    prompt_w = [watts for ms, watts in zip(steps_ms, changes_w) if 2 * ms <= 3 * pace_ms] if moves_w else []
    repeats = prompt_w.count(0)
    if not moves_w or repeats > 0.005 * len(prompt_w):
        return False

    # A regular log has noise, with changes of every size down to none, whatever rows it has lost.
    # A change-only log has a least change, or at any rate ends its silences with a real one.
    longest_ms = longest_silence_ms(int(pace_ms))
    after_silence_w = [changes_w[row] for row in late if steps_ms[row] > longest_ms]
    slight_w = _lowest_tenth(moves_w) / 3
    has_least_change = sum(watts < slight_w for watts in prompt_w) <= 0.005 * len(prompt_w)
    if not has_least_change and not (len(after_silence_w) > 8 and _lowest_tenth(after_silence_w) >= _ABOVE_NOISE_W):
        return False
    if pace_ms > MINUTE_MS and late_share > 0.3:  # no meter is polled so seldom and so unevenly
        return True
    if len(after_silence_w) >= max(3, len(steps_ms) * (0.005 if late_share > 0.3 else 0.05)):
        return True
    # Where the smallest possible change is common, a regular log would often have none at all.
    least_w = min(moves_w)
    smallest = sum(watts <= 1.5 * least_w for watts in changes_w)
    return smallest >= 20 * (1 + repeats) and smallest >= 0.02 * len(changes_w) and len(late) >= 8


def longest_hold_ms(long_steps_ms: list[int], total_ms: int, rows: int) -> int:
    """In a change-only log, a longer silence is an outage. Given: its steps over `LONG_STEP_MS`, and the sum of all.

    Quiet nights fill much of a log's time, and outages little. So the yardstick is the length of silence
    that a fifth of the time is spent in.
    """
    if rows < _ROWS_TO_KNOW_SILENCES:
        return DAY_MS
    left_ms = (total_ms - sum(ms for ms in long_steps_ms if ms > DAY_MS)) // 5
    for step_ms in sorted(long_steps_ms, reverse=True):
        left_ms -= step_ms if step_ms <= DAY_MS else 0
        if left_ms <= 0:
            return min(_TIMES_THE_USUAL_SILENCE * step_ms, DAY_MS)
    return _TIMES_THE_USUAL_SILENCE * LONG_STEP_MS


def filling_period_ms(steps_ms: list[int]) -> int:
    """The pace at which a change-only log's values are repeated: that of its polls, where they show."""
    period_ms = max(int(_lowest_tenth(steps_ms)), 1000) if steps_ms else 1000
    if period_ms <= _EVENT_PACE_MS:
        return period_ms
    on_a_poll = sum(abs(ms / period_ms - max(round(ms / period_ms), 1)) < 0.15 for ms in steps_ms)
    return period_ms if on_a_poll >= 0.8 * len(steps_ms) else _EVENT_PACE_MS


def believable_span_ms(some_t_ms: list[int]) -> tuple[int, int]:
    """The times to believe, given an even sample of the rows' times.

    A logger that starts before its clock is set writes a few rows that stand a year or more from all the others.
    """
    ordered = sorted(some_t_ms)
    first, last = 0, -1
    for row in range(len(ordered) // 100):
        first = row + 1 if ordered[row + 1] - ordered[row] > _YEAR_MS else first
        last = -2 - row if ordered[-1 - row] - ordered[-2 - row] > _YEAR_MS else last
    return ordered[first] - _YEAR_MS, ordered[last] + _YEAR_MS


def _is_steady(steps_ms: list[int], row: int) -> bool:
    """Whether a step is as long as one beside it, as at another pace or with a heartbeat."""
    step_ms = steps_ms[row]
    return (row > 0 and 10 * abs(step_ms - steps_ms[row - 1]) <= step_ms) or (
        row + 1 < len(steps_ms) and 10 * abs(step_ms - steps_ms[row + 1]) <= step_ms
    )


def _lowest_tenth(values: "list[int] | list[float]") -> float:
    return sorted(values)[(len(values) - 1) // 10]
