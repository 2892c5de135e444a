"""The verdict in words, for the household."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from wattsplit.core import words
from wattsplit.core.readings import LeftOut
from wattsplit.core.span import DAY_MS, MINUTE_MS, Span
from wattsplit.engine.judge import kinds
from wattsplit.engine.model import Fault
from wattsplit_shared.channel import GRID

_MOST_STRETCHES_NAMED = 3
_DAILY_KINDS = (
    kinds.UNSIGNED_SOLAR,
    kinds.UNEXPLAINED_EXPORT,
    kinds.SPIKES,
    kinds.LONE_SPIKES,
    kinds.FALSE_ZEROS,
    kinds.FLIPS,
    kinds.STALLS,
    kinds.ERROR_CODE,
)
_TEXTS = {
    kinds.REVERSED: "{meter} had its sign reversed {when}, as when a clamp faces the wrong way. "
    "Those readings are turned round.",
    kinds.TURNING: "The sign of {the_meter} turned at some moment {when}. That time is left out.",
    kinds.MIXED_SIGNS: "{meter} counts some appliances backwards, {when}, as when the clamp on one phase faces the "
    "wrong way. Its total is then too low, so that time is left out: {duration}. Turn that clamp round, or include "
    "each phase's readings, and the reversed one is mended. If this is real export, as from a generator, choose to "
    "trust the meter's sign.",
    kinds.UNSIGNED_SOLAR: "{meter} seems to show solar export as if it were import, {when}. The hours of daylight "
    "are left out, {duration} in all. It takes a meter that tells the direction to see them.",
    kinds.UNEXPLAINED_EXPORT: "{meter} shows export that the sun does not explain, {when}. Unless the home has a "
    "generator or a battery, a clamp may be reversed, perhaps on one phase only. Then the total is too low.",
    kinds.UNEXPLAINED_IMPORT: "{meter} shows import only by day, moving as the sun does, {when}. Unless a car "
    "charges in the sunshine, its clamp faces the wrong way. Then that import is export, and the total is wrong.",
    kinds.ONLY_EXPORT: "{meter} shows only export {when}, so no use is counted then. Unless solar panels gave more "
    "than the home used on each of those days, its sign is reversed. Readings an hour apart or less would show which.",
    kinds.FROZEN: "{meter} was frozen, repeating one reading, {when}. That time is left out: {duration}.",
    kinds.STILL: "{meter} stayed at {size:g} W {when}. Unless nothing at all was switched, it was frozen, and the "
    "total is wrong.",
    kinds.TOO_SMALL: "{meter} gave readings a thousand times too small {when}, as when kW are taken for W. "
    "That time is left out: {duration}. Check the sensor's unit.",
    kinds.MAY_BE_SMALL: "{meter} moved like a home's use but stayed under 25 W {when}. Unless next to nothing is "
    "on that phase, its kW are taken for W, and the total is too low. Check the sensor's unit.",
    kinds.TOO_LARGE: "{meter} gave readings a thousand times too large {when}, as when W are taken for kW. "
    "That time is left out: {duration}. Check the sensor's unit.",
    kinds.DROPOUT: "{meter} read about 0 W {when}, as when a sensor drops out or the power is cut. "
    "That time is left out: {duration}.",
    kinds.CAUGHT_UP: "{meter} stood still and then caught up, {when}. Its energy is spread evenly over that time.",
    kinds.STALLS: "{meter} was briefly late with its count {times} {when}. Its energy is evened out there.",
    kinds.COUNTER_STEPS: "{meter} counts in steps of {size:g} Wh, {when}, which makes its power flicker. The power is "
    "smoothed and the energy kept, but small or brief loads may be missed.",
    kinds.SPIKES: "{meter} gave {impossible_readings} of over {size_kw:.0f} kW {when}. "
    "Brief spikes are replaced by the next reading, and longer ones are left out.",
    kinds.LONE_SPIKES: "{meter} leapt by over {size_kw:.0f} kW and straight back {times} {when}, which is far more "
    "than any appliance here draws. Each such spike is replaced by the next reading.",
    kinds.ERROR_CODE: "{meter} gave an error code, such as {size:.0f}, in place of readings {when}. "
    "Brief errors are replaced by the next reading, and longer ones are left out.",
    kinds.FLIPS: "{meter} briefly gave the wrong sign {times} {when}. Each is replaced by the next reading.",
    kinds.FALSE_ZEROS: "{meter} briefly gave a false zero {times} {when}. Each is replaced by the next reading.",
}


def fault_notes(faults: Sequence[Fault], span: Span, timezone: str) -> list[str]:
    """One note for each kind of fault that a channel has within the span."""
    groups: dict[tuple[str, str], list[Fault]] = defaultdict(list)
    for fault in faults:
        if fault.kind not in kinds.UNTOLD and Span(fault.start_ms, fault.end_ms).within(span).length_ms:
            groups[fault.kind, fault.channel].append(fault)
    notes = []
    for (kind, label), group in groups.items():
        spans = [Span(fault.start_ms, fault.end_ms).within(span) for fault in group]
        readings, size, meter = sum(one.readings for one in group), min(one.size for one in group), _meter(label)
        notes.append(
            _TEXTS[kind].format(
                meter=meter[0].upper() + meter[1:],
                the_meter=meter,
                when=when(spans, timezone, DAY_MS * 2 * (kind in _DAILY_KINDS)),
                duration=words.duration(sum(one.length_ms for one in spans) / 1000),
                times="once" if readings == 1 else words.count(readings, "time"),
                impossible_readings=words.count(readings, "impossible reading"),
                size=size,
                size_kw=size / 1000,
            )
        )
    return notes


def left_out_notes(left_out: Sequence[LeftOut], span: Span, extent: Span, timezone: str) -> list[str]:
    """On the rows of files that lie in the span. Those beyond an end of the readings are told with that end."""
    notes = []
    for rows in left_out:
        near = Span(min(rows.start_ms, extent.end_ms - 1), max(rows.end_ms, extent.start_ms + 1))
        if near.within(span).length_ms:
            dates = when([Span(rows.start_ms, rows.end_ms).rounded_out(MINUTE_MS)], timezone)
            count = f"{words.count(rows.rows, 'row')} {'is' if rows.rows == 1 else 'are'}"
            notes.append(f"In {rows.subject}, {dates}, {count} left out {rows.reason}.")
    return list(dict.fromkeys(notes))


def _meter(label: str) -> str:
    role_and_phase, _, name = label.partition(":")
    role, _, phase = role_and_phase.partition(".l")
    meter = f"the meter \N{LEFT DOUBLE QUOTATION MARK}{name}\N{RIGHT DOUBLE QUOTATION MARK}" if name else None
    meter = meter or ("the meter" if role == GRID else f"the {role} meter")
    return f"phase {phase} of {meter}" if phase else meter


def when(spans: list[Span], timezone: str, longest_pause_ms: int = 0) -> str:
    """The spans' local dates, in words. Those with no longer a pause between them are named as one."""
    stretches, zone = spans[:1], ZoneInfo(timezone)
    for span in spans[1:]:
        if span.start_ms - stretches[-1].end_ms <= longest_pause_ms:
            stretches[-1] = Span(stretches[-1].start_ms, span.end_ms)
        else:
            stretches.append(span)
    if len(stretches) > _MOST_STRETCHES_NAMED:
        return f"in {len(stretches)} stretches {_dates(Span(spans[0].start_ms, spans[-1].end_ms), zone)}"
    return " and ".join(_dates(stretch, zone) for stretch in stretches)


def _dates(span: Span, zone: ZoneInfo) -> str:
    start, end = (datetime.fromtimestamp(t_ms / 1000, zone) for t_ms in span)
    if span.length_ms <= MINUTE_MS:
        return f"on {words.day(start)} at {start:%H:%M}"
    if start.date() == end.date():
        return f"on {words.day(start)} from {start:%H:%M} to {end:%H:%M}"
    return f"from {words.day(start)} at {start:%H:%M} to {words.day(end)} at {end:%H:%M}"
