"""The default method's entry points."""

from dataclasses import replace

import msgspec
import numpy as np

from wattsplit.engine.auto.detection import Detection, detect
from wattsplit.engine.auto.grouping import find_groups
from wattsplit.engine.auto.identity import Known, carry_over, identify, owners, remember
from wattsplit.engine.auto.loads import load_of, remainder_power, unclaimed_loads
from wattsplit.engine.auto.naming import describe
from wattsplit.engine.auto.recognition import CLASSES, SPURIOUS
from wattsplit.engine.mains import Mains
from wattsplit.engine.model import MAX_APPLIANCES, HomeModel
from wattsplit.engine.settings import Settings
from wattsplit.errors import InputError
from wattsplit.recording import Rows
from wattsplit.span import DAY_MS, HOUR_MS

LEARNING_DAYS = 28
CONTEXT_MS = 12 * HOUR_MS
_LEAST_HOURS = 2


def check(settings: Settings) -> None:
    if settings.parameters or settings.devices:
        raise InputError("the method auto takes no parameters and no declared devices")


def learn(mains: Mains, model: HomeModel, settings: Settings) -> HomeModel:
    detection, old = detect(mains, model.supply, settings.timezone), _known(model)
    groups = find_groups(detection) if detection.trace.days * 24 >= _LEAST_HOURS else []
    appliances, found, next_id = {one.id: one for one in model.appliances}, [], model.next_id
    for group, key in zip(groups, identify(groups, detection, old), strict=True):
        runs, _ = load_of(0, group.kind, detection.bursts[group.members].power_w(detection.trace), detection.trace)
        if len(runs):
            key, next_id = (key, next_id) if key else (next_id, next_id + 1)
            appliances[key] = describe(key, group, runs, detection, settings.timezone, appliances.get(key))
            found.append(remember(group, key, detection))

    spoken_of = {key for one in settings.corrections for key in (one.appliance_id, one.target_id) if key}
    spoken_of |= {lesson.identifies_id for lesson in model.lessons if lesson.identifies_id}
    added_by_hand = sum(one.teaches and one.target_id is None for one in settings.corrections)
    room = MAX_APPLIANCES - len(mains.steps_of("submeter")) - added_by_hand
    elapsed_days = np.clip((model.learned_until_ms - model.memory.get("until_ms", 0)) / DAY_MS, 0, LEARNING_DAYS)
    known = carry_over(old, found, float(elapsed_days), room, spoken_of)
    return replace(
        model,
        appliances=tuple(appliances[one.id] for one in known),
        next_id=max([model.next_id, *(one.id + 1 for one in known)]),
        memory={"known": msgspec.to_builtins(known), "until_ms": model.learned_until_ms},
        notes=() if known else (_why_nothing(detection),),
    )


def assign(mains: Mains, model: HomeModel, settings: Settings) -> tuple[Rows, Rows]:
    detection, known = detect(mains, model.supply, settings.timezone), _known(model)
    ids, trace = owners(detection, known), detection.trace
    loads = [unclaimed_loads(detection, np.flatnonzero((ids == 0) & (detection.classes != CLASSES.index(SPURIOUS))))]
    extra_w = remainder_power(detection)
    for one in sorted(known, key=lambda one: -one.standing):
        watts = detection.bursts[ids == one.id].power_w(trace) + extra_w.pop(one.kind, 0.0)
        loads.append(load_of(one.id, one.kind, watts, trace))
    return np.concatenate([runs for runs, _ in loads]), np.concatenate([pieces for _, pieces in loads])


def _known(model: HomeModel) -> list[Known]:
    return msgspec.convert(model.memory.get("known", []), list[Known])


def _why_nothing(detection: Detection) -> str:
    minutes = detection.trace.days * 1440
    if minutes < 60 * _LEAST_HOURS:
        return (
            f"{minutes:.0f} minutes of data are too few to find appliances. The first ones appear within a day or two."
        )
    if not len(detection.bursts):
        return "The power never steps up and down by 30 W or more, so there are no appliances to find."
    return "The power changes, but in no pattern that repeats as an appliance's does. More days of data may show one."
