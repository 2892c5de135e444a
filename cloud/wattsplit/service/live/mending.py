"""The latest verdict on a meter, carried over to the live readings that the judge has yet to see."""

from msgspec import Struct, structs

from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS, Span
from wattsplit.engine.judge import kinds
from wattsplit.engine.judge.glitches import LASTING_SPIKE_W, TIMES_THE_USUAL_PEAK
from wattsplit.engine.judge.minutes import NIL_W
from wattsplit.engine.judge.phases import PHASE_LABELS, total_is_their_sum
from wattsplit.engine.judge.wrong_unit import LEAST_IN_MILLIWATTS, MOST_IN_KW
from wattsplit.engine.model import Fault
from wattsplit.results.history import History
from wattsplit.service.live.messages import Live
from wattsplit_shared.channel import GRID
from wattsplit_shared.log_habits import ERROR_CODES

_FLICKER_STEPS = 1.5  # a steady load moves a counter's power by one step, and no further
_RECURRING = (kinds.SPIKES, kinds.FALSE_ZEROS, kinds.FLIPS, kinds.UNSIGNED_SOLAR)


class Mending(Struct):
    reversed_labels: list[str] = []
    total_follows_phases: bool = False
    limit_w: float = LASTING_SPIKE_W
    recent: list[Fault] = []  # those of the last day that make single readings false
    counter_step_wh: float = 0.0  # of the grid, if its power comes from a counter with coarse steps

    @classmethod
    def of(cls, history: History, usual_w: float) -> "Mending":
        if history.extent is None:
            return cls()
        end_ms = history.extent.end_ms
        recent = [fault for fault in history.model.verdict.faults if fault.end_ms > end_ms - DAY_MS]
        # One channel's last minute may be closed before another's.
        lasting = [fault for fault in recent if fault.end_ms >= end_ms - MINUTE_MS]
        reversed_labels = [fault.channel for fault in lasting if fault.kind == kinds.REVERSED]
        has_reversed_phase = not set(reversed_labels).isdisjoint(PHASE_LABELS)
        return cls(
            reversed_labels,
            has_reversed_phase and total_is_their_sum(history.recording(Span(end_ms - HOUR_MS, end_ms))),
            max(LASTING_SPIKE_W, TIMES_THE_USUAL_PEAK * usual_w),
            [fault for fault in recent if fault.kind in _RECURRING]
            + [fault for fault in lasting if fault.kind in (kinds.FROZEN, *kinds.WRONG_UNIT)],
            next((one.size for one in lasting if (one.kind, one.channel) == (kinds.COUNTER_STEPS, GRID)), 0.0),
        )

    def flicker_w(self, message: Live) -> float:
        """The grid's readings can change by this much although nothing was switched."""
        return _FLICKER_STEPS * self.counter_step_wh * HOUR_MS / message.period_ms if message.period_ms else 0.0

    def applied_to(self, message: Live) -> Live:
        """A false reading becomes no reading, so the one before it holds until it is stale."""
        power_w = {label: self._true_w(label, watts, message.t_ms) for label, watts in message.power_w.items()}
        steps = []
        for step in message.steps:
            before_w, after_w = (
                self._true_w(step.channel, watts, step.t_ms) for watts in (step.before_w, step.after_w)
            )
            if before_w is not None and after_w is not None:
                steps.append(structs.replace(step, before_w=before_w, after_w=after_w))
        if self.total_follows_phases and GRID in power_w:
            phases_w = [power_w[label] for label in PHASE_LABELS if label in power_w]
            known_w = [watts for watts in phases_w if watts is not None]
            power_w[GRID] = sum(known_w) if known_w and known_w == phases_w else None
            # A step does not say on which phase it was. The change of level shows it too.
            steps = [step for step in steps if step.channel != GRID]
        return structs.replace(message, power_w=power_w, steps=steps)

    def _true_w(self, label: str, watts: float | None, t_ms: int) -> float | None:
        if watts is None or abs(watts) > self.limit_w or watts in ERROR_CODES:
            return None
        if any(fault.channel == label and _is_false(fault, watts, t_ms) for fault in self.recent):
            return None
        return -watts if label in self.reversed_labels else watts


def _is_false(fault: Fault, watts: float, t_ms: int) -> bool:
    if fault.kind == kinds.UNSIGNED_SOLAR:
        return (t_ms - fault.start_ms) % DAY_MS < fault.end_ms - fault.start_ms
    if fault.kind == kinds.SPIKES:
        return abs(watts) > fault.size
    if fault.kind in kinds.WRONG_UNIT:
        return abs(watts) < MOST_IN_KW if fault.kind == kinds.TOO_SMALL else abs(watts) > LEAST_IN_MILLIWATTS
    if fault.kind == kinds.FLIPS:
        return watts * fault.size > 0
    return abs(watts) < NIL_W if fault.kind == kinds.FALSE_ZEROS else watts == fault.size  # frozen
