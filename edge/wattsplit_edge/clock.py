"""The agent's time: a steady clock plus a base, which the system clock sets until the service's is heard."""

from wattsplit_shared import wire
from wattsplit_shared.tables import COLUMNS, MINUTE_MS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

EARLIEST_MS = 1_640_995_200_000  # 2022. Computers and boards with no battery wake in 1970, 2000 or 2021.
_TOLERANCE_MS = 5000


class Clock:
    def __init__(self, steady_ms: "Callable[[], int]", system_ms: "Callable[[], int]", boot: int) -> None:
        """`steady_ms` never jumps. `boot` is a non-zero 32-bit number that changes whenever it starts again."""
        self.steady_ms = steady_ms
        self.system_ms = system_ms
        self.boot = boot
        self.base_ms = system_ms() - steady_ms()
        self.confirmed = False  # by the service
        self.offset_ms = 0  # how far the system clock was ahead of the service's

    def now_ms(self) -> int:
        return self.base_ms + self.steady_ms()

    def step_to_system_ms(self) -> int:
        """How far to step, after NTP or a person has set the system clock. The service's word outranks it."""
        step_ms = 0 if self.confirmed else self.system_ms() - self.now_ms()
        return step_ms if abs(step_ms) > _TOLERANCE_MS else 0

    def step_to_service_ms(self, service_ms: int, round_trip_ms: int) -> int:
        """The service read its clock at some moment of the round trip, so a slow answer moves nothing by itself."""
        service_ms += round_trip_ms // 2
        self.offset_ms = self.system_ms() - service_ms
        step_ms = service_ms - self.now_ms()
        return step_ms if abs(step_ms) > _TOLERANCE_MS + round_trip_ms // 2 else 0


def anchored(payload: bytes, error_ms: int) -> bytes:
    """A batch from a clock that was `error_ms` behind, moved by whole minutes to keep the slow trace's rows whole."""
    if abs(error_ms) < MINUTE_MS // 2:
        return payload
    shift_ms = error_ms // MINUTE_MS * MINUTE_MS  # rounded down, so that it cannot overlap what followed
    batch = wire.decode(payload)
    for _, tables in batch.channels:
        for table, values in tables.items():
            for at in range(0, len(values), len(COLUMNS[table])):
                values[at] += shift_ms
    return wire.encode(batch)
