"""From what a household asks for to a correction that the engine can take, and back to words."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from wattsplit.core import words
from wattsplit.core.clock import Clock
from wattsplit.core.errors import InputError
from wattsplit.core.kinds import TYPE_NAMES, UNKNOWN
from wattsplit.core.names import check_name
from wattsplit.core.span import DAY_MS, MINUTE_MS, Span
from wattsplit.engine.roster import Roster, make_roster
from wattsplit.engine.settings import Correction, CorrectionKind
from wattsplit.results.history import History

_NEEDED_AND_OPTIONAL: dict[CorrectionKind, tuple[set[str], set[str]]] = {
    "rename": ({"appliance_id", "name"}, set()),
    "set_type": ({"appliance_id", "type"}, set()),
    "merge": ({"appliance_id", "target_id"}, set()),
    "dismiss": ({"appliance_id"}, set()),
    "split": ({"appliance_id", "start"}, {"name", "type"}),
    "move_run": ({"appliance_id", "start", "target_id"}, set()),
    "label": (set(), {"start", "end", "target_id", "name", "type"}),
}
_JUST_NOW_MS = 2 * MINUTE_MS
_LONGEST_LABEL_MS = DAY_MS
_MOST_DESCRIBED = 200


@dataclass(frozen=True)
class NewCorrection:
    """The fields that each kind needs:

    - `rename`: `appliance_id`, `name`.
    - `set_type`: `appliance_id`, `type`.
    - `merge`: `appliance_id` goes into `target_id`.
    - `dismiss`: `appliance_id` is not an appliance.
    - `split`: the run of `appliance_id` at `start`, and its like, become a new appliance (`name`, `type` optional).
    - `move_run`: that run, and its like, go to `target_id`.
    - `label`: what switched on between `start` and `end` (by default, in the last two minutes) is `target_id`,
      or else a new appliance with a `name` or a `type`.
    """

    kind: CorrectionKind
    appliance_id: int | None = None
    target_id: int | None = None
    name: str | None = None
    type: str | None = None
    start: datetime | None = None
    end: datetime | None = None


def check_fields(new: NewCorrection) -> NewCorrection:
    """All that can be checked without the home's results. The name comes back tidied."""
    needed, optional = _NEEDED_AND_OPTIONAL[new.kind]
    given = {name for name, value in vars(new).items() if value is not None} - {"kind"}
    if needed - given:
        raise InputError(f"{new.kind} needs {' and '.join(sorted(needed - given))}")
    if given - needed - optional:
        raise InputError(f"{new.kind} takes no {' or '.join(sorted(given - needed - optional))}")
    if new.target_id is not None and new.target_id == new.appliance_id:
        raise InputError("choose an appliance other than this one")
    if new.type is not None and new.type not in (*TYPE_NAMES, UNKNOWN):
        raise InputError(f"the type must be one of {', '.join(TYPE_NAMES)} or {UNKNOWN}")
    return new if new.name is None else replace(new, name=check_name(new.name))


def check_correction(history: History, new: NewCorrection, now_ms: int) -> Correction:
    """The one check of a correction, from any interface. Whoever keeps it gives it its id."""
    new = check_fields(new)
    for key in (new.appliance_id, new.target_id):
        if key is not None and key not in history.roster.appliances:
            raise InputError(f"there is no appliance {key}")
    correction = Correction(0, new.kind, new.appliance_id, new.target_id, new.name, new.type)
    clock = Clock(history.settings.timezone)
    if new.kind == "label":
        span = _labelled_span(new, clock, now_ms)
        return replace(correction, start_ms=span.start_ms, end_ms=span.end_ms)
    if new.start is None:
        return correction
    if new.appliance_id in history.model.submeter_ids.values():
        raise InputError("this appliance has a meter of its own, so its runs cannot be another's")
    t_ms = clock.to_ms(new.start)
    runs = history.runs(Span(t_ms - 7 * DAY_MS, t_ms + 1))
    found = np.flatnonzero((runs["appliance_id"] == new.appliance_id) & (runs["end_ms"] >= t_ms))
    if not len(found):
        raise InputError(f"the appliance has no run at {new.start.isoformat()}")
    _, start_ms, end_ms, watts, _ = runs[found[-1]].tolist()
    return replace(correction, start_ms=start_ms, end_ms=end_ms, watts=watts)


def _labelled_span(new: NewCorrection, clock: Clock, now_ms: int) -> Span:
    if (new.target_id is None) == (new.name is None and new.type is None):
        raise InputError("say what it was: either an appliance that is listed, or the name or type of a new one")
    end_ms = clock.to_ms(new.end) if new.end else clock.to_ms(new.start) + _JUST_NOW_MS if new.start else now_ms
    span = Span(clock.to_ms(new.start) if new.start else end_ms - _JUST_NOW_MS, end_ms)
    if not 0 < span.length_ms <= _LONGEST_LABEL_MS:
        raise InputError(
            "the end must come after the start, by a day at most: zoom in on the moment that it switched on"
        )
    if not 0 <= span.start_ms <= now_ms:
        raise InputError("the start must lie in the past, and after 1970")
    return span


@dataclass(frozen=True)
class MadeCorrection:
    """A correction in force. `shown_on` is the appliance that it ends up concerning, if that is still listed."""

    id: int
    kind: CorrectionKind
    description: str
    shown_on: int | None
    appliance_id: int | None
    target_id: int | None
    name: str | None
    type: str | None
    start: datetime | None
    end: datetime | None


def describe_corrections(history: History, offset: int = 0, limit: int = _MOST_DESCRIBED) -> Iterator[MadeCorrection]:
    """The newest first."""
    corrections, clock = history.settings.corrections, Clock(history.settings.timezone)
    # Without merges and dismissals, so that every appliance that is spoken of still has a name.
    named = make_roster(history.model, [one for one in corrections if one.kind not in ("merge", "dismiss")])
    as_found = make_roster(history.model, [one for one in corrections if one.teaches])
    for made in corrections[::-1][offset : offset + limit]:
        start, end = (None if t_ms is None else clock.moment(t_ms) for t_ms in (made.start_ms, made.end_ms))
        concerned = made.destination_id if made.teaches else made.appliance_id
        yield MadeCorrection(
            made.id,
            made.kind,
            _description(made, as_found if made.kind in ("rename", "set_type") else named, start),
            history.roster.shown_as(concerned),
            made.appliance_id,
            made.target_id,
            made.name,
            made.type,
            start,
            end,
        )


def _description(made: Correction, roster: Roster, start: datetime | None) -> str:
    subject, target = (
        f"“{roster.appliances[key].name}”" if key else "a former appliance"
        for key in map(roster.shown_as, (made.appliance_id, made.target_id))
    )
    type_name = TYPE_NAMES.get(made.type or "", UNKNOWN)
    new = f"“{made.name or type_name}”" if made.name or made.type else "a new appliance"
    when = words.day_and_time(start) if start else ""
    return {
        "rename": f"Renamed {subject} to {new}",
        "set_type": f"Set the kind of {subject} to {type_name.lower()}",
        "merge": f"Merged {subject} into {target}",
        "dismiss": f"Marked {subject} as not an appliance",
        "split": f"Split runs like that of {when} off {subject}, as {new}",
        "move_run": f"Moved runs like that of {when} from {subject} to {target}",
        "label": f"Said that what switched on around {when} is {target if made.target_id else new}",
    }[made.kind]
