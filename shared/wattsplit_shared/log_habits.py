"""What loggers do that a file does not say. `analyze` and the agent's `replay` judge a log alike, by these."""

from wattsplit_shared.channel import longest_silence_ms
from wattsplit_shared.tables import MINUTE_MS
from wattsplit_shared.wire import FURTHEST_AHEAD_MS

# Written in place of a failed reading. A log whose highest or lowest value is one of these does not mean watts by it.
ERROR_CODES = (-(2**31), -999_999, -99_999, -32_768, -9999, 32_767, 65_535, 99_999, 999_999, 2**31 - 1, 2**32 - 1)
UNSET_BEFORE_MS = 631_152_000_000  # 1990: anything before it is a clock that was never set
MAY_BE_ENERGY_MS = 300_000  # rows so far apart as often hold each interval's energy as power
OTHER_PACE = 2.5  # times faster or slower
ROWS_OF_A_PACE = 30

_YEAR_MS = 365 * 86_400_000
_MOST_YEARS_APART = 5
_LEAST_SHARE_OF_ROWS = 0.01
_ABOVE_NOISE_W = 10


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


def believable_span_ms(some_t_ms: list[int], now_ms: int) -> tuple[int, int]:
    """The times to believe, given an even sample of the rows' times in the order of the file.

    A clock that is not set yet starts at a factory's date, such as 2000, which is a year or more from the true rows.
    Such a stretch is told by having few rows, by being many years off, or by lying between true rows in the file.
    """
    ordered = sorted(some_t_ms)
    starts = [0, *(row for row in range(1, len(ordered)) if ordered[row] - ordered[row - 1] > _YEAR_MS)]
    stretches = [
        (ordered[start], ordered[end - 1])
        for start, end in zip(starts, [*starts[1:], len(ordered)])
        if end - start > _LEAST_SHARE_OF_ROWS * len(ordered)
    ] or [(ordered[0], ordered[-1])]
    first_ms, last_ms = stretches.pop()
    for start_ms, end_ms in reversed(stretches):
        interrupts = all(first_ms <= t_ms <= last_ms for t_ms in (some_t_ms[0], some_t_ms[-1]))
        # Where the later rows are in the future, they are the false ones, and the log is refused for them.
        if last_ms < now_ms + FURTHEST_AHEAD_MS and (interrupts or first_ms - end_ms > _MOST_YEARS_APART * _YEAR_MS):
            break
        first_ms = start_ms
    return first_ms - _YEAR_MS, last_ms + _YEAR_MS


def _is_steady(steps_ms: list[int], row: int) -> bool:
    """Whether a step is as long as one beside it, as at another pace or with a heartbeat."""
    step_ms = steps_ms[row]
    return (row > 0 and 10 * abs(step_ms - steps_ms[row - 1]) <= step_ms) or (
        row + 1 < len(steps_ms) and 10 * abs(step_ms - steps_ms[row + 1]) <= step_ms
    )


def _lowest_tenth(values: "list[int] | list[float]") -> float:
    return sorted(values)[(len(values) - 1) // 10]
