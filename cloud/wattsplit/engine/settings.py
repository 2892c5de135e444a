"""What people have said about a home: the method to use, their devices, and their corrections."""

from dataclasses import dataclass, field
from typing import Literal

DEFAULT_METHOD = "auto"
METHODS = (DEFAULT_METHOD, "sts-ugsp", "sc-m", "sc-ev")
_FIRST_CREATED_ID = 1_000_000

CorrectionKind = Literal["rename", "set_type", "merge", "dismiss", "split", "move_run", "label"]


@dataclass(frozen=True)
class Device:
    """A device declared for SC-M and SC-EV, by the least and the greatest step of the mains when it switches."""

    name: str
    min_w: float
    max_w: float


@dataclass(frozen=True)
class Correction:
    """A fact that outlives any analysis. To undo it, leave it out of the list.

    rename     appliance_id, name
    set_type   appliance_id, type
    merge      appliance_id goes into target_id
    dismiss    appliance_id is not an appliance
    split      the run of appliance_id at (start_ms, end_ms, watts), and its like, become a new appliance
    move_run   that run, and its like, go to target_id
    label      whatever switched on between start_ms and end_ms is target_id, or else a new appliance (name, type)
    """

    id: int  # positive, and growing with time
    kind: CorrectionKind
    appliance_id: int | None = None
    target_id: int | None = None
    name: str | None = None
    type: str | None = None
    channel: str = "grid"
    start_ms: int | None = None
    end_ms: int | None = None
    watts: float | None = None

    @property
    def teaches(self) -> bool:
        """Whether it moves runs, and so needs analysis. The other kinds show at once, through the roster."""
        return self.kind in ("split", "move_run", "label")

    @property
    def destination_id(self) -> int:
        """The appliance that the runs go to."""
        return _FIRST_CREATED_ID + self.id if self.target_id is None else self.target_id


@dataclass(frozen=True)
class Settings:
    method: str = DEFAULT_METHOD
    timezone: str = "UTC"
    parameters: dict[str, float] = field(default_factory=dict)
    devices: tuple[Device, ...] = ()
    corrections: tuple[Correction, ...] = ()

    @property
    def spoken_of(self) -> set[int]:
        """The ids of the appliances that a correction refers to. They stay listed."""
        return {key for one in self.corrections for key in (one.appliance_id, one.target_id) if key}
