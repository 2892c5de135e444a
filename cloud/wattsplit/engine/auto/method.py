"""The default method's entry points."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import msgspec
import numpy as np

from wattsplit.core.errors import InputError
from wattsplit.core.kinds import UNKNOWN
from wattsplit.core.recording import Rows
from wattsplit.core.span import DAY_MS, HOUR_MS, Span
from wattsplit.engine.auto.candidates import MIN_SWITCH_W
from wattsplit.engine.auto.detection import Detection, detect
from wattsplit.engine.auto.electrical import Electrical
from wattsplit.engine.auto.grouping import find_groups
from wattsplit.engine.auto.identity import Known, carry_over, identify, owners, remember
from wattsplit.engine.auto.loads import loads_of, unclaimed_loads
from wattsplit.engine.auto.naming import describe
from wattsplit.engine.auto.network import load_networks
from wattsplit.engine.auto.recognition import CLASSES, SPURIOUS, voltage_hint
from wattsplit.engine.auto.remainder import Portion, share_out
from wattsplit.engine.auto.trace import Trace
from wattsplit.engine.mains import Mains
from wattsplit.engine.model import MAX_APPLIANCES, HomeModel, Supply
from wattsplit.engine.settings import Settings

LEARNING_DAYS = 28
CONTEXT_MS = 12 * HOUR_MS
_LEAST_HOURS = 2
_LEAST_UNKNOWN_RUNS = 2
_prepared: WeakKeyDictionary[Mains, tuple[Detection, dict[str, Portion]]] = WeakKeyDictionary()


def check(settings: Settings) -> None:
    if settings.parameters or settings.devices:
        raise InputError("the method auto takes no parameters and no declared devices")


def prepare(mains: Mains, supply: Supply, settings: Settings) -> tuple[Detection, dict[str, Portion]]:
    """The costly part. It is remembered while `mains` lives, because that is first learned from and then assigned."""
    if mains not in _prepared:
        trace = Trace.of(mains, supply)
        detection = detect(trace, Electrical.of(mains, trace), load_networks(), voltage_hint(settings.timezone))
        _prepared[mains] = detection, share_out(detection, load_networks())
    return _prepared[mains]


def learn(mains: Mains, model: HomeModel, settings: Settings) -> HomeModel:
    (detection, portions), old = prepare(mains, model.supply, settings), _known(model)
    groups = find_groups(detection, portions) if detection.trace.days * 24 >= _LEAST_HOURS else []
    appliances, found, next_id = {one.id: one for one in model.appliances}, [], model.next_id
    loads = loads_of(((0, group.kind, group.members) for group in groups), detection, portions)
    for group, key, (runs, _) in zip(groups, identify(groups, detection, old), loads, strict=True):
        if len(runs) >= (_LEAST_UNKNOWN_RUNS if group.kind == UNKNOWN else 1):
            key, next_id = (key, next_id) if key else (next_id, next_id + 1)
            appliances[key] = describe(key, group, runs, detection, portions, settings.timezone, appliances.get(key))
            found.append(remember(group, key, runs, detection))

    spoken_of = settings.spoken_of | {lesson.identifies_id for lesson in model.lessons if lesson.identifies_id}
    added_by_hand = sum(one.teaches and one.target_id is None for one in settings.corrections)
    room = MAX_APPLIANCES - len(mains.steps_of("submeter")) - added_by_hand
    elapsed_days = np.clip((model.learned_until_ms - model.memory.get("until_ms", 0)) / DAY_MS, 0, LEARNING_DAYS)
    seen = Span(int(detection.trace.t_ms[0]), model.learned_until_ms)
    known = carry_over(old, found, seen, float(elapsed_days), room, spoken_of & appliances.keys())
    listed = tuple(appliances[key] for key in sorted(one.id for one in known if one.listed))
    return replace(
        model,
        appliances=listed,
        next_id=max([model.next_id, *(one.id + 1 for one in known)]),
        memory={"known": msgspec.to_builtins(known), "until_ms": model.learned_until_ms},
        notes=() if listed else (_why_nothing(detection),),
    )


def assign(mains: Mains, model: HomeModel, settings: Settings) -> tuple[Rows, Rows]:
    detection, portions = prepare(mains, model.supply, settings)
    known = [one for one in _known(model) if one.listed]
    ids = owners(detection, known)
    appliances = (
        (one.id, one.kind, np.flatnonzero(ids == one.id)) for one in sorted(known, key=lambda one: -one.standing)
    )
    unclaimed = np.flatnonzero((ids == 0) & (detection.classes != CLASSES.index(SPURIOUS)))
    loads = [unclaimed_loads(detection, unclaimed), *loads_of(appliances, detection, portions)]
    return np.concatenate([runs for runs, _ in loads]), np.concatenate([pieces for _, pieces in loads])


def _known(model: HomeModel) -> list[Known]:
    return msgspec.convert(model.memory.get("known", []), list[Known])


def _why_nothing(detection: Detection) -> str:
    minutes = detection.trace.days * 1440
    if minutes < 60 * _LEAST_HOURS:
        return (
            f"{minutes:.0f} minutes of data are too few to find appliances. The first ones appear within a day or two."
        )
    if np.abs(detection.trace.change_w).max() < MIN_SWITCH_W:
        return "The power never steps up and down by 30 W or more, so there are no appliances to find."
    return "The power changes, but in no pattern that repeats as an appliance's does. More days of data may show one."
