"""The signs of the grid, the solar and the battery. With each one right, their sum is what the home uses."""

from dataclasses import replace

import numpy as np

from wattsplit.core.arrays import Floats
from wattsplit.core.recording import Recording
from wattsplit.core.span import Span
from wattsplit.engine.judge import kinds
from wattsplit.engine.judge.battery import is_often_held
from wattsplit.engine.judge.frozen import DAY_AND_NIGHT_MINUTES
from wattsplit.engine.judge.hearing import REACH_MS, Hearing
from wattsplit.engine.judge.minutes import LEAST_BASE_LOAD_W, REST_MINUTES, Mask, Minutes
from wattsplit.engine.judge.phases import means_w
from wattsplit.engine.judge.sun import EXPORT_W
from wattsplit.engine.model import Fault
from wattsplit_shared.channel import BATTERY, GRID, SOLAR, WHOLE
from wattsplit_shared.tables import MINUTES

_TIMES_MORE_GENERATION = 20  # than an inverter draws at night
_LEAST_GENERATION_W = 100
_LEAST_CLOUD_W, _MIRRORED = 100, 0.3  # a change within a few minutes, and the share of it that may be left over
_LEAST_MINUTES_FOR, _TIMES_AS_MANY_FOR = 60, 5
_LEAST_MINUTES_AFTER_A_TURN = 30


class Balance:
    """The measured supplies around one day, in the grid's minutes and with their signs mended."""

    def __init__(self, grid: Hearing, nearby: Recording) -> None:
        self._grid, self._reach, minutes = grid, grid.day.widened(REACH_MS), grid.nearby
        solars, batteries = (
            [track for track in nearby.tracks.values() if (track.channel.role, track.channel.phase) == (role, WHOLE)]
            for role in (SOLAR, BATTERY)
        )
        self.has_supplies, self.has_battery = bool(solars or batteries), bool(batteries)
        self._solar_w = np.zeros(len(minutes))
        for solar in solars:
            facing = -1 if generates_negatively(Minutes(solar[MINUTES])) else 1
            self._solar_w += facing * means_w(solar, minutes.t_ms)
        self._batteries_w = {track.channel.label: means_w(track, minutes.t_ms) for track in batteries}
        self.of_batteries: list[Fault] = []
        # By day alone, a battery may be charging from panels that nothing measures.
        if len(minutes) >= DAY_AND_NIGHT_MINUTES:
            for label in self._batteries_w:
                self._mend_battery(label)

    def of_grid(self) -> list[Fault]:
        minutes = self._grid.nearby
        if not self.has_supplies or minutes.mean_w.min() >= 0:
            return []
        if not self.has_battery and is_often_held(minutes.mean_w, minutes.period_ms):
            return []  # a battery that nothing measures may be selling
        found = _reversals(minutes, self._reach, minutes.mean_w, self._supplied_w(), self._solar_w)
        return self._of_the_day(GRID, found)

    def _mend_battery(self, label: str) -> None:
        minutes, given_w = self._grid.nearby, self._batteries_w[label]
        others_w = np.abs(minutes.mean_w) + self._supplied_w() - given_w  # whichever way the grid's clamp faces
        found = _reversals(minutes, self._reach, given_w, others_w, self._solar_w)
        self.of_batteries += self._of_the_day(label, found)
        for kind, span in found:
            given_w[slice(*np.searchsorted(minutes.t_ms, span))] *= -1 if kind == kinds.REVERSED else 1

    def _supplied_w(self) -> Floats:
        return sum(self._batteries_w.values(), self._solar_w)

    def _of_the_day(self, label: str, found: list[tuple[str, Span]]) -> list[Fault]:
        faults = (replace(self._grid.fault(kind, span), channel=label) for kind, span in found)
        return [fault for fault in faults if fault.start_ms < fault.end_ms]


def generates_negatively(minutes: Minutes) -> bool:
    rows = minutes.rows
    mostly = rows["export_j"].sum() > _TIMES_MORE_GENERATION * rows["import_j"].sum()
    return bool(mostly and minutes.mean_w.min() < -_LEAST_GENERATION_W)


def _reversals(
    minutes: Minutes, reach: Span, own_w: Floats, others_w: Floats, solar_w: Floats
) -> list[tuple[str, Span]]:
    """Where one channel is reversed: throughout, or on one side of the time at which its sign was turned."""
    # If power is lacking with either sign, some source is not measured, and a lack proves nothing.
    is_complete = np.count_nonzero(others_w + np.abs(own_w) < -EXPORT_W) < _LEAST_MINUTES_FOR
    speaks_for = (is_complete & (others_w + own_w < -EXPORT_W)) | _hides_the_clouds(-own_w, others_w, solar_w)
    speaks_against = (others_w - own_w < LEAST_BASE_LOAD_W) | _hides_the_clouds(own_w, others_w, solar_w)

    def is_reversed(rows: slice) -> bool:
        least = _LEAST_MINUTES_FOR + _TIMES_AS_MANY_FOR * np.count_nonzero(speaks_against[rows])
        return bool(np.count_nonzero(speaks_for[rows]) >= least)

    lead = np.cumsum(np.append(0, speaks_for.astype(int) - speaks_against))  # over the minutes before each
    for gain, is_before in ((lead, True), (lead[-1] - lead, False)):
        best = np.flatnonzero(gain == gain.max())
        rows = slice(0, best[0]) if is_before else slice(best[-1], len(minutes))
        is_turned = gain.max() - lead[-1] >= _LEAST_MINUTES_AFTER_A_TURN
        if is_turned and rows.stop - rows.start >= DAY_AND_NIGHT_MINUTES and is_reversed(rows):
            turn = Span(*minutes.t_ms[best[[0, -1]]].tolist())
            span = Span(reach.start_ms, turn.start_ms) if is_before else Span(turn.end_ms, reach.end_ms)
            return [(kinds.REVERSED, span), (kinds.TURNING, turn)]
    return [(kinds.REVERSED, reach)] if is_reversed(slice(None)) else []


def _hides_the_clouds(own_w: Floats, others_w: Floats, solar_w: Floats) -> Mask:
    """The minutes in which the sun changes, and this channel makes up for it. A home's use does not move with it."""
    own, others, sun = (watts - np.roll(watts, REST_MINUTES) for watts in (own_w, others_w, solar_w))
    is_cloud = (np.abs(own) > _LEAST_CLOUD_W) & (2 * np.abs(sun) > np.abs(own))
    return is_cloud & (np.abs(own + others) < _MIRRORED * np.abs(own))
