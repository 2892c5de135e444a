"""The appliances as the household sees them: what was learned, with their corrections on top."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from wattsplit.core.kinds import TYPE_NAMES, UNKNOWN
from wattsplit.engine.model import Appliance, HomeModel, Lesson, State, unknown_name
from wattsplit.engine.settings import Correction, Settings

_SAID_BY_HOUSEHOLD = "You said what it is."


@dataclass(frozen=True)
class Roster:
    appliances: dict[int, Appliance]
    merged_into: dict[int, int]

    def shown_as(self, appliance_id: int | None) -> int | None:
        """The appliance that results stored under this id count for. None means "other"."""
        while appliance_id in self.merged_into:
            appliance_id = self.merged_into[appliance_id]
        return appliance_id if appliance_id in self.appliances else None


def make_roster(model: HomeModel, corrections: Iterable[Correction] = ()) -> Roster:
    corrections = tuple(corrections)
    spoken_of = model.spoken_of(Settings(corrections=corrections))
    found = {one.id: replace(one, minor=one.minor and one.id not in spoken_of) for one in model.appliances}
    roster = Roster(found, dict(model.merged_into))
    appliances = roster.appliances
    own_names: dict[int, str] = {}
    lessons = {lesson.correction_id: lesson for lesson in model.lessons}
    for correction in corrections:
        subject_id, target_id = roster.shown_as(correction.appliance_id), roster.shown_as(correction.target_id)
        if correction.teaches and correction.target_id is None:
            lesson = lessons.get(correction.id)
            subject_id = roster.shown_as(lesson.identifies_id) if lesson else None
            if subject_id is None:
                subject_id = correction.destination_id
                appliances[subject_id] = _created(subject_id, lesson)
            else:
                roster.merged_into[correction.destination_id] = subject_id
        elif subject_id is None or correction.teaches:
            continue
        if correction.kind == "dismiss":
            del appliances[subject_id]
        elif correction.kind == "merge":
            if target_id is not None and target_id != subject_id:
                states = appliances[target_id].states + appliances.pop(subject_id).states
                appliances[target_id] = replace(appliances[target_id], states=states)
                roster.merged_into[subject_id] = target_id
        else:
            if correction.type:
                appliances[subject_id] = _with_type(appliances[subject_id], correction.type)
            if correction.name:
                own_names[subject_id] = correction.name

    uses: Counter[str] = Counter(own_names[key] for key in own_names.keys() & appliances.keys())
    for key in sorted(appliances):
        name = own_names.get(key)
        if name is None:
            name = appliances[key].name
            uses[name] += 1
            name += f" {uses[name]}" if uses[name] > 1 else ""
        appliances[key] = replace(appliances[key], name=name)
    return roster


def _created(appliance_id: int, lesson: Lesson | None) -> Appliance:
    if lesson is None or not lesson.watts:
        return Appliance(appliance_id, "New appliance", reason="You pointed it out. No run of it has been found yet.")
    states = (State(lesson.watts, (lesson.end_ms - lesson.start_ms) / 1000, 1.0),)
    return Appliance(appliance_id, unknown_name(lesson.watts), reason="You pointed out one of its runs.", states=states)


def _with_type(appliance: Appliance, kind: str) -> Appliance:
    if kind == UNKNOWN:
        name = unknown_name(appliance.states[0].watts) if appliance.states else "Unknown load"
        return replace(appliance, name=name, type=kind, confidence=0.0)
    return replace(appliance, name=TYPE_NAMES[kind], type=kind, confidence=1.0, reason=_SAID_BY_HOUSEHOLD, guesses=())
