"""One channel on one day, and its false readings."""

from collections.abc import Iterator

import numpy as np

from wattsplit.core.arrays import Times
from wattsplit.core.recording import Recording, Track, rows_between
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS, Span
from wattsplit.engine.judge import glitches, kinds, sign
from wattsplit.engine.judge.bare_loads import loads_are_negative
from wattsplit.engine.judge.counter_steps import counter_step_wh
from wattsplit.engine.judge.frozen import find_dead, find_dead_at_night, find_frozen, find_still
from wattsplit.engine.judge.minutes import Minutes, inside, minute_of
from wattsplit.engine.model import Fault
from wattsplit_shared.channel import GRID, SOLAR, WHOLE
from wattsplit_shared.tables import MINUTES, SAMPLES

REACH_MS = 3 * DAY_MS  # a day is judged from the readings so near to it

# Real homes' meters were still for half an hour at most. An inverter may stay at its limit for much of a day.
_LEAST_FROZEN_MINUTES = {GRID: 50, SOLAR: 8 * 60}
_FINEST_SHARE_OF_BASE_LOAD = 0.25


class Hearing:
    def __init__(self, track: Track, day: Span) -> None:
        self.track, self.day, self.channel = track, day, track.channel
        self.nearby = Minutes(track[MINUTES])
        self.today = Minutes(rows_between(track[MINUTES], day))
        # From a little before the day, so that a log's last few minutes are judged like the rest.
        samples = rows_between(track[SAMPLES], day.widened(HOUR_MS))
        self.step_wh = counter_step_wh(samples) if self.channel.phase == WHOLE else None

    def fault(self, kind: str, span: Span, size: float = 0.0, readings: int = 0) -> Fault:
        start_ms, end_ms = span.within(self.day)
        return Fault(kind, self.channel.label, int(start_ms), int(end_ms), size, readings)

    def false_readings(self, day_before: list[Fault]) -> list[Fault]:
        faults = []
        if self.step_wh:
            faults.append(self.fault(kinds.COUNTER_STEPS, self.day, self.step_wh))
        elif self.channel.role == GRID and self.today.touches_zero.any():
            faults += self._stalls() if self.channel.means else self._false_zeros()
        elif self.channel.role == GRID and self.channel.means and any(self.ran_into_today(day_before, kinds.CAUGHT_UP)):
            faults += self._stalls()
        faults += self._dead(faults, day_before)
        faults += [*self._spikes(faults), *self._lone_spikes(), *self._frozen(day_before)]
        return faults + self._still(faults)

    def flips(self) -> tuple[float, list[Fault]] | None:
        """Their sign, and those of the day. None if there are none within reach of it either."""
        if self.channel.role != GRID or self.channel.means or not (false_sign := glitches.rare_sign(self.nearby)):
            return None
        found = glitches.flips(self.track[SAMPLES], false_sign)
        return (false_sign, self._counted(kinds.FLIPS, found, false_sign)) if len(found) else None

    def reversals(self) -> list[Fault]:
        # A day that begins at noon may show only a reversed clamp's export, which is positive.
        is_positive = self.nearby.between(self.day.widened(DAY_MS // 2)).mean_w.min() >= 0
        if is_positive and not loads_are_negative(self.nearby):  # a lone appliance may rest for days
            return []
        if self.step_wh and sign.never_imports(self.nearby):  # its minutes at 0 W hide a night from the other rules
            return [self.fault(kinds.REVERSED, self.day)]
        faults = (
            self.fault(*found) for found in sign.find_reversals(self.nearby, self.day, self.channel.phase == WHOLE)
        )
        return [fault for fault in faults if fault.start_ms < fault.end_ms]

    def _spikes(self, explained: list[Fault]) -> list[Fault]:
        today, peak_w = self.today, self.today.peak_w
        if peak_w.max() <= glitches.SPIKE_W:
            return []
        limit_w = glitches.spike_limit_w(self.nearby)
        spiked_ms = today.t_ms[peak_w > limit_w]
        for fault in explained:
            if fault.kind == kinds.CAUGHT_UP:
                spiked_ms = spiked_ms[(spiked_ms + MINUTE_MS <= fault.start_ms) | (spiked_ms >= fault.end_ms)]
        if not len(spiked_ms):
            return []
        samples = rows_between(self.track[SAMPLES], self.day)
        count = np.count_nonzero(np.abs(samples["power_dw"]) > 10 * limit_w)
        return [self.fault(kinds.SPIKES, Span(spiked_ms[0], spiked_ms[-1] + MINUTE_MS), limit_w, max(int(count), 1))]

    def _lone_spikes(self) -> list[Fault]:
        # A counter's energy is real, and an inverter's may well come and go with one gap in the clouds.
        if self.channel.means or self.channel.role != GRID:
            return []
        if self.today.high_w.max() - self.today.low_w.min() <= glitches.LONE_SPIKE_W:
            return []
        if not len(glitches.lone_spikes(rows_between(self.track[SAMPLES], self.day), glitches.LONE_SPIKE_W)):
            return []
        limit_w = glitches.lone_spike_limit_w(self.track[SAMPLES], self.nearby)
        return self._counted(kinds.LONE_SPIKES, glitches.lone_spikes(self.track[SAMPLES], limit_w), limit_w)

    def _false_zeros(self) -> list[Fault]:
        zeros = glitches.zeros(self.track[SAMPLES])
        if glitches.are_all_loads_off(zeros):
            return []
        zeros = glitches.out_of_character(glitches.unless_long_by_habit(zeros, self.nearby), self.nearby)
        lasting = zeros[~zeros.are_brief]
        return self._counted(kinds.FALSE_ZEROS, zeros[zeros.are_brief]) + [
            self.fault(kinds.DROPOUT, Span(start_ms, end_ms).rounded_out(MINUTE_MS))
            for start_ms, end_ms in zip(lasting.start_ms, lasting.end_ms, strict=True)
        ]

    def _stalls(self) -> list[Fault]:
        stalls = glitches.out_of_character(glitches.stalls(self.track[SAMPLES]), self.nearby)
        if not len(stalls):
            return []
        # A counter with coarse steps stands still between them, and is not late.
        finest_w = np.diff(np.unique(self.nearby.low_w)).min(initial=np.inf)
        stalls = stalls[finest_w <= _FINEST_SHARE_OF_BASE_LOAD * np.abs(stalls.true_w)]
        lasting = stalls[~stalls.are_brief]
        return self._counted(kinds.STALLS, stalls[stalls.are_brief]) + [
            self.fault(kinds.CAUGHT_UP, Span(start_ms, end_ms), round(float(watts), 2))
            for start_ms, end_ms, watts in zip(lasting.start_ms, lasting.end_ms, lasting.true_w, strict=True)
        ]

    def _counted(self, kind: str, found: glitches.Glitches, size: float = 0.0) -> list[Fault]:
        start_ms: Times = found.start_ms[inside(found.start_ms, *np.array([self.day]).T)]
        if not len(start_ms):
            return []
        first_ms, last_ms = minute_of(start_ms[[0, -1]])
        return [self.fault(kind, Span(first_ms, last_ms + MINUTE_MS), size, len(start_ms))]

    def _frozen(self, day_before: list[Fault]) -> list[Fault]:
        # A counter's energy is real even where it is spread evenly over an outage.
        if self.channel.means or self.channel.role not in _LEAST_FROZEN_MINUTES:
            return []
        if not (self.today.low_w == self.today.high_w).any():
            return []
        went_on_at_w = next((fault.size for fault in self.ran_into_today(day_before, kinds.FROZEN)), None)
        stretches = find_frozen(self.nearby, _LEAST_FROZEN_MINUTES[self.channel.role], went_on_at_w)
        return [self.fault(kinds.FROZEN, span, watts) for span, watts in stretches]

    def _still(self, explained: list[Fault]) -> list[Fault]:
        if self.channel.label != GRID:
            return []
        known = {one.size for one in explained if one.kind in kinds.STUCK and one.start_ms < one.end_ms}
        return [
            self.fault(kinds.STILL, span, watts)
            for span, watts in find_still(self.nearby)
            if watts not in known and not (watts and self.channel.means)
        ]

    def _dead(self, explained: list[Fault], day_before: list[Fault]) -> list[Fault]:
        if self.channel.role != GRID or self.step_wh or not self.today.touches_zero.any():
            return []
        went_on_until_ms = next((fault.end_ms for fault in self.ran_into_today(day_before, kinds.DROPOUT)), None)
        # A phase may be in use for a day and then never again.
        spans = find_dead(self.nearby, 1 if self.channel.phase == WHOLE else 3, went_on_until_ms)
        spans = spans or find_dead_at_night(self.nearby)
        known = [Span(one.start_ms, one.end_ms) for one in explained if one.kind in (kinds.DROPOUT, kinds.CAUGHT_UP)]
        return [
            self.fault(kinds.DROPOUT, span) for span in spans if not any(span.within(one).length_ms for one in known)
        ]

    def ran_into_today(self, day_before: list[Fault], kind: str) -> Iterator[Fault]:
        wanted = (kind, self.channel.label, self.day.start_ms)
        return (fault for fault in day_before if (fault.kind, fault.channel, fault.end_ms) == wanted)


def hearings_of(nearby: Recording, day: Span) -> dict[str, Hearing]:
    tracks = nearby.tracks.items()
    return {label: Hearing(track, day) for label, track in tracks if len(rows_between(track[MINUTES], day))}
