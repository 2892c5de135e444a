"""An appliance's name, how sure it is, and a reason that a person can check."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from wattsplit.core.kinds import TYPE_NAMES, UNKNOWN
from wattsplit.core.recording import Rows
from wattsplit.core.words import format_power
from wattsplit.engine.auto.clusters import likeliest
from wattsplit.engine.auto.detection import Detection
from wattsplit.engine.auto.grouping import Group
from wattsplit.engine.auto.recognition import CLASSES
from wattsplit.engine.auto.remainder import SLOW_TYPES, Portion
from wattsplit.engine.model import Appliance, Guess, State, unknown_name

_NAMED_FROM, _NAMED_FROM_IF_RARE = 0.6, 0.75
_RARE_TYPES = ("ev_charger", "heat_pump", "space_heater")  # commoner in the simulated homes than in real ones
_KEEPS_NAME_WITHIN = 0.1  # so that a name does not come and go
_MOST_GUESSES, _LEAST_GUESS = 3, 0.03
_MOST_STATES = 4
_DOUBT_RUNS = 0.5  # so many runs' worth of doubt is always left
_HEAVY_W, _JOULES_WORTH_A_RUN = 5000, 2e7
_PARTS_OF_DAY = ("at night", "in the morning", "in the afternoon", "in the evening")
_PROGRAMME_SIGNS = {
    "dishwasher": "long heating steps at {power} with quiet pumping between them",
    "washing_machine": "a drum that keeps starting and stopping, and up to {power}",
    "tumble_dryer": "a drum that turns throughout, and up to {power}",
    "oven": "heating up at {power}, then short bursts that hold the temperature",
}


def describe(
    key: int,
    group: Group,
    runs: Rows,
    detection: Detection,
    portions: dict[str, Portion],
    timezone: str,
    before: Appliance | None,
) -> Appliance:
    bursts = detection.bursts
    weights = np.sqrt(bursts.joules[group.members]) * bursts.watts[group.members]
    votes = weights @ detection.probabilities[group.members, :-1].astype(np.float64)
    shares = votes / max(votes.sum(), 1e-9)
    if group.kind in SLOW_TYPES and group.kind in portions:
        portion = portions[group.kind]
        outside_bursts = portion.joules / (portion.joules + bursts.joules[group.members].sum())
        shares *= 1 - outside_bursts
        shares[CLASSES.index(group.kind)] += outside_bursts * portion.sureness
    # Few things draw so much for hours that one run says as much as several.
    evidence = len(runs) + (bursts.joules * (bursts.watts > _HEAVY_W))[group.members].sum() / _JOULES_WORTH_A_RUN
    shares *= evidence / (evidence + _DOUBT_RUNS)
    confidence = 0.0 if group.kind == UNKNOWN else round(float(shares[CLASSES.index(group.kind)]), 2)
    needed = _NAMED_FROM_IF_RARE if group.kind in _RARE_TYPES else _NAMED_FROM
    if before and before.type == group.kind != UNKNOWN:
        confidence, needed = round((confidence + before.confidence) / 2, 2), needed - _KEEPS_NAME_WITHIN
    named = confidence >= needed
    ranked = sorted(zip(shares.tolist(), TYPE_NAMES, strict=False), reverse=True)
    guesses = [Guess(kind, round(share, 2)) for share, kind in ranked if share >= _LEAST_GUESS]
    longest = np.argsort(runs["end_ms"] - runs["start_ms"])
    watts = float(np.median(runs["watts"][longest[len(runs) // 2 :]]))  # a brief run is read as less than it drew
    usual = _usual_run(runs, watts, detection.trace.days)
    name = TYPE_NAMES[group.kind] if named else unknown_name(watts)
    if not named and before and before.name in {unknown_name(watts * near) for near in np.linspace(0.9, 1.1, 41)}:
        name = before.name
    return Appliance(
        key,
        name,
        group.kind if named else UNKNOWN,
        confidence if named else 0.0,
        _reason(group.kind if named else UNKNOWN, runs, usual, timezone),
        tuple(guess for guess in guesses if not named or guess.type != group.kind)[:_MOST_GUESSES],
        _states(group, detection) if group.clusters else (usual,),
    )


def _usual_run(runs: Rows, watts: float, days: float) -> State:
    return State(
        round(watts, 1),
        round(float(np.median(runs["end_ms"] - runs["start_ms"])) / 1000),
        round(len(runs) / max(days, 1), 2),
    )


def _states(group: Group, detection: Detection) -> tuple[State, ...]:
    bursts = detection.bursts
    best, _ = likeliest(detection.signatures[group.members], group.clusters)
    parts = sorted((group.members[best == index] for index in np.unique(best)), key=lambda p: -bursts.joules[p].sum())
    return tuple(
        State(
            round(float(np.median(bursts.watts[part])), 1),
            round(float(np.median(bursts.duration_s[part]))),
            round(len(part) / max(detection.trace.days, 1), 2),
        )
        for part in parts[:_MOST_STATES]
    )


def _reason(kind: str, runs: Rows, usual: State, timezone: str) -> str:
    duration_s, per_day, power = usual.duration_s, usual.runs_per_day, format_power(usual.watts)
    zone, some_ms = ZoneInfo(timezone), runs["start_ms"][:: len(runs) // 200 + 1].tolist()
    parts = np.bincount([datetime.fromtimestamp(t_ms / 1000, zone).hour // 6 for t_ms in some_ms], minlength=4) / len(
        some_ms
    )
    when = ", day and night" if parts.min() > 0.12 else ""
    if parts.max() > 0.55 and len(runs) >= 4:
        when = f", mostly {_PARTS_OF_DAY[parts.argmax()]}"
    if kind in _PROGRAMME_SIGNS:
        signs = _PROGRAMME_SIGNS[kind].format(power=power)
        return f"Runs for about {_length(duration_s)}, {_rate(per_day, len(runs))}{when}: {signs}."
    early_s, cycle_s, late_s = np.percentile(np.diff(runs["start_ms"], append=runs["end_ms"][-1]), [25, 50, 75]) / 1000
    if per_day >= 6 and late_s < 2 * early_s:
        return f"Runs {_length(duration_s)} in every {_length(cycle_s)}{when}, at {power}."
    return f"Draws {power} for about {_length(duration_s)}, {_rate(per_day, len(runs))}{when}."


def _length(seconds: float) -> str:
    if seconds < 100:
        return f"{max(round(seconds), 2)} seconds"
    return f"{round(seconds / 60)} minutes" if seconds < 7200 else f"{round(seconds / 3600, 1):g} hours"


def _rate(per_day: float, count: int) -> str:
    def times(number: float) -> str:
        return {1: "once", 2: "twice"}.get(round(number), f"{round(number)} times")

    if count < 3 or per_day * 7 < 0.75:
        return f"seen {times(count)} lately"
    return f"{times(per_day)} a day" if per_day >= 0.9 else f"{times(per_day * 7)} a week"
