"""What has been learned about a home. It is small, and msgspec turns it into JSON and back."""

from dataclasses import dataclass, field, replace
from typing import Any

from wattsplit.core.kinds import UNKNOWN
from wattsplit.core.words import format_power
from wattsplit.engine.settings import Settings

MAX_APPLIANCES = 25
CONFIDENT = 0.8  # a name at or above this is shown as confident


@dataclass(frozen=True)
class Guess:
    type: str
    probability: float


@dataclass(frozen=True)
class State:
    """One way in which an appliance switches on: enough to recognise it live."""

    watts: float
    duration_s: float
    runs_per_day: float


@dataclass(frozen=True)
class Appliance:
    id: int  # permanent within a home, and never used again
    name: str
    type: str = UNKNOWN
    confidence: float = 0.0
    reason: str = ""
    guesses: tuple[Guess, ...] = ()
    states: tuple[State, ...] = ()  # the main one first
    minor: bool = False  # nameless and small: it shares one line with its like, until the household speaks of it


@dataclass(frozen=True)
class Supply:
    """What stands between the meter and the home's consumption without being measured."""

    solar_noon_s: float | None = None  # seconds after midnight UTC at which hidden solar peaks
    hidden_battery: bool = False
    solar_peak_w: float | None = None  # the most that hidden solar can have supplied
    solar_seen_ms: int = 0  # a time at which it exported


@dataclass(frozen=True)
class Fault:
    """A stretch in which a channel's readings cannot be taken as they are. `engine.judge.kinds` explains the fields."""

    kind: str
    channel: str
    start_ms: int
    end_ms: int
    size: float = 0.0
    readings: int = 0


@dataclass(frozen=True)
class Verdict:
    """What the judge of readings has found in the whole history."""

    version: int = 0  # of the judge's rules
    faults: tuple[Fault, ...] = ()


@dataclass(frozen=True)
class Lesson:
    """A run that the household said belongs to an appliance. With 0 W, no such run was found."""

    correction_id: int
    appliance_id: int
    start_ms: int
    end_ms: int
    watts: float
    source_id: int | None = None  # where the method had put it
    splits: bool = False  # the source keeps its usual runs, however like this one they are
    identifies_id: int | None = None  # nothing moves: the household has named this appliance, by one of its runs


@dataclass(frozen=True)
class Checkpoint:
    """What had been learned at the end of a window of days. Later windows are learned from here."""

    until_ms: int = 0
    supply: Supply = Supply()
    memory: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class HomeModel:
    method: str = ""
    appliances: tuple[Appliance, ...] = ()
    merged_into: dict[int, int] = field(default_factory=dict)  # former appliances that the method joined to another
    submeter_ids: dict[str, int] = field(default_factory=dict)  # by channel label
    next_id: int = 1
    notes: tuple[str, ...] = ()  # for the household: what cannot be known, and why
    supply: Supply = Supply()
    verdict: Verdict = Verdict()
    learned_until_ms: int = 0
    data_until_ms: int = 0  # the end of the last day with data, when it last learned
    taught: tuple[int, ...] = ()  # ids of the corrections that the stored results reflect
    lessons: tuple[Lesson, ...] = ()
    memory: dict[str, Any] = field(default_factory=dict)  # the method's own, as plain JSON values
    settled: Checkpoint = field(default_factory=Checkpoint)  # of the last window that new data cannot change
    set_aside: tuple["HomeModel", ...] = ()  # what other methods had learned, for when the household goes back to one

    def spoken_of(self, settings: Settings) -> set[int]:
        """The ids of the appliances that a correction refers to, by id or by one of their runs."""
        return settings.spoken_of | {lesson.identifies_id for lesson in self.lessons if lesson.identifies_id}

    def for_method(self, method: str) -> "HomeModel":
        models = {one.method: one for one in (*self.set_aside, replace(self, set_aside=())) if one.method}
        model = models.pop(method, HomeModel(method))
        return replace(model, next_id=self.next_id, submeter_ids=self.submeter_ids, set_aside=tuple(models.values()))


def unknown_name(watts: float) -> str:
    return f"Unknown {format_power(watts)} load"
