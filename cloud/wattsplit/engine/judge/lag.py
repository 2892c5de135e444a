"""A battery follows each switch a little late. The grid jolts into import as a load starts, and into export as it ends.

Those jolts are neither a generator's export nor backward loads, and their order shows which way the clamp faces.
"""

from dataclasses import dataclass

import numpy as np

from wattsplit.core.arrays import Floats, Times
from wattsplit.core.span import DAY_MS, Span
from wattsplit.engine.judge.hearing import REACH_MS
from wattsplit.engine.judge.hold import find_hold
from wattsplit.engine.judge.minutes import Mask, Minutes
from wattsplit.engine.judge.sun import import_is_sunshine, spares_the_night
from wattsplit.engine.mains import COARSEST_PERIOD_MS

_LEAST_SHARE_HELD = 0.05  # a small battery in a large home is empty most of the time
_LEAST_JOLT_W, _LEAST_JOLTS_EACH_WAY, _MOST_UNEVEN = 50, 4, 3
_LEAST_USE_W, _LONGEST_USE_MINUTES = 600, 15
_LEAST_USES, _TIMES_AS_MANY_USES = 4, 3
_TIMES_AS_MUCH_IMPORT = 3


@dataclass(frozen=True)
class Lag:
    """When brief uses, such as a kettle's, began."""

    with_import_ms: Times
    with_export_ms: Times
    flows_face_right: bool  # which is surer than a few uses

    @property
    def leans_to_import(self) -> bool:
        return len(self.with_import_ms) > len(self.with_export_ms)

    def facing(self, day: Span) -> int:
        """1 if the clamp faces the right way, -1 if it is reversed, and 0 if that is unclear."""
        if self.flows_face_right:
            return 1
        # The nearest hours go first, since the clamp may have been turned.
        for span in (day.widened(DAY_MS // 2), day.widened(REACH_MS)):
            imports, exports = (
                np.ptp(np.searchsorted(t_ms, span)) for t_ms in (self.with_import_ms, self.with_export_ms)
            )
            if max(imports, exports) >= _LEAST_USES + _TIMES_AS_MANY_USES * min(imports, exports):
                return 1 if imports > exports else -1
        return 0


def find_lag(minutes: Minutes) -> Lag | None:
    """None unless the grid is often held at one level, and jolts both ways from there."""
    if minutes.period_ms > COARSEST_PERIOD_MS or minutes.low_w.min() >= 0:
        return None
    if (hold := find_hold(minutes.mean_w)) is None:
        return None
    level_w, is_held = hold.level_w, hold.minutes
    is_enclosed = np.roll(is_held, 1) & np.roll(is_held, -2)  # a jolt may straddle two minutes
    rise_w, fall_w = minutes.high_w - level_w, level_w - minutes.low_w
    fewer, more = sorted(np.count_nonzero(is_enclosed & (jolt_w > _LEAST_JOLT_W)) for jolt_w in (rise_w, fall_w))
    if is_held.mean() <= _LEAST_SHARE_HELD or fewer < max(_LEAST_JOLTS_EACH_WAY, more / _MOST_UNEVEN):
        return None
    rises, falls = rise_w > _LEAST_USE_W, fall_w > _LEAST_USE_W
    return Lag(
        minutes.t_ms[_brief_uses(rises, falls, is_held)],
        minutes.t_ms[_brief_uses(falls, rises, is_held)],
        _face_right(minutes.t_ms, hold.flows_w(minutes.mean_w)),
    )


def _face_right(t_ms: Times, flows_w: Floats) -> bool:
    """Whether the lasting export is sunshine, or the home mostly imports, by night and by day."""
    imports, exports = flows_w > 0, flows_w < 0
    mostly_imports = np.count_nonzero(imports) > _TIMES_AS_MUCH_IMPORT * np.count_nonzero(exports)
    return import_is_sunshine(t_ms, -flows_w) or bool(mostly_imports and not spares_the_night(t_ms[imports]))


def _brief_uses(jolts: Mask, opposite_jolts: Mask, is_held: Mask) -> Times:
    """The minutes in which a jolt ends a quiet time, and is soon followed by an opposite one."""
    rows = np.flatnonzero(jolts | opposite_jolts)
    firsts = rows[(np.diff(rows, prepend=0) > _LONGEST_USE_MINUTES) & (rows < len(jolts) - _LONGEST_USE_MINUTES)]
    after = firsts[:, None] + np.arange(1, _LONGEST_USE_MINUTES)
    is_on_the_battery = (is_held[firsts - 1] | is_held[firsts - 2]) & is_held[after].any(axis=1)
    return firsts[is_on_the_battery & ~opposite_jolts[firsts] & opposite_jolts[after].any(axis=1)]
