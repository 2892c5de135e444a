"""The agent's time: a steady clock plus a base, which is set by the system's clock or by the service's."""

from wattsplit_shared import wire
from wattsplit_shared.tables import COLUMNS, MINUTE_MS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

EARLIEST_MS = 1_640_995_200_000  # 2022. Computers and boards with no battery wake in 1970, 2000 or 2021.
_TOLERANCE_MS = 5000
_DRIFT_MS = MINUTE_MS  # a smaller difference is followed, whichever clock is right
_LASTING_MS = 60 * MINUTE_MS
_FURTHEST_BEHIND_MS = 366 * 1440 * MINUTE_MS  # a larger lead over the service is more likely a broken clock here


class Clock:
    def __init__(
        self,
        steady_ms: "Callable[[], int]",
        system_ms: "Callable[[], int]",
        boot: int,
        is_synchronised: "Callable[[], bool]" = lambda: False,
    ) -> None:
        """`steady_ms` never jumps. `boot` is a non-zero 32-bit number that changes whenever it starts again.

        `is_synchronised` says whether NTP keeps the system clock right just now.
        """
        self.steady_ms = steady_ms
        self.system_ms = system_ms
        self.boot = boot
        self.base_ms = system_ms() - steady_ms()
        self.confirmed = False  # by the service
        self.offset_ms = 0  # how far the system clock was ahead of the service's
        self.doubted_since_ms: "int | None" = None  # the steady time since which the service's clock is not followed
        self._is_synchronised = is_synchronised

    def now_ms(self) -> int:
        return self.base_ms + self.steady_ms()

    def step_to_system_ms(self) -> int:
        """How far to step, after NTP or a person has set the system clock. Only NTP outranks the service's word."""
        step_ms = self.system_ms() - self.now_ms()
        return step_ms if abs(step_ms) > _TOLERANCE_MS and (not self.confirmed or self._is_synchronised()) else 0

    def step_to_service_ms(self, service_ms: int, round_trip_ms: int, service_is_synchronised: bool) -> int:
        """The service read its clock at some moment of the round trip, so a slow answer moves nothing by itself."""
        service_ms += round_trip_ms // 2
        self.offset_ms = self.system_ms() - service_ms
        step_ms = service_ms - self.now_ms()
        differs = abs(step_ms) > _TOLERANCE_MS + round_trip_ms // 2
        if differs and not self._believes(step_ms, service_is_synchronised):
            if self.doubted_since_ms is None:
                self.doubted_since_ms = self.steady_ms()
            return 0
        self.doubted_since_ms = None
        return step_ms if differs else 0

    def _believes(self, step_ms: int, service_is_synchronised: bool) -> bool:
        if self._is_synchronised():
            return False
        if service_is_synchronised or self.now_ms() < EARLIEST_MS or min(abs(step_ms), abs(self.offset_ms)) < _DRIFT_MS:
            return True
        # NTP vouches for neither. A clock without a battery falls behind, so the later one is more likely right.
        if not self.confirmed:
            return step_ms > 0 or step_ms < -_FURTHEST_BEHIND_MS
        # The two agreed before, so the service's has jumped, and may jump back.
        doubted_ms = 0 if self.doubted_since_ms is None else self.steady_ms() - self.doubted_since_ms
        return step_ms > 0 and doubted_ms >= _LASTING_MS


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
