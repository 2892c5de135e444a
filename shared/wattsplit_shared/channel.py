"""What a stream of readings measures."""

GRID = "grid"  # import is positive
SOLAR = "solar"  # generation is positive
BATTERY = "battery"  # discharge is positive
SUBMETER = "submeter"  # one circuit or appliance inside the home's consumption
ROLES = (GRID, SOLAR, BATTERY, SUBMETER)  # the order is part of the wire format

WHOLE = 0  # the phase number of a total, netted over all phases
MAX_PHASE = 3
MAX_NAME_BYTES = 64
MAX_PERIOD_MS = 31 * 86_400_000


class Channel:
    """One measured quantity. Whoever sends phases also sends their total: energy is counted on totals alone."""

    def __init__(
        self,
        role: str = GRID,
        phase: int = WHOLE,
        name: str = "",
        period_ms: int = 1000,
        apparent: bool = False,
        means: bool = False,
    ) -> None:
        """`apparent`: the readings are VA. `means`: each is the mean of an interval, not a spot reading."""
        if role not in ROLES:
            raise ValueError(f"unknown channel role {role!r}: use one of " + ", ".join(ROLES))
        if not 0 <= phase <= MAX_PHASE:
            raise ValueError(f"phase {phase} is not between 0 (the total) and {MAX_PHASE}")
        if len(name.encode()) > MAX_NAME_BYTES:
            raise ValueError(f"a channel's name may have {MAX_NAME_BYTES} bytes at most")
        if not 0 < period_ms <= MAX_PERIOD_MS:
            raise ValueError(f"a period of {period_ms} ms is not between 1 ms and 31 days")
        self.role = role
        self.phase = phase
        self.name = name
        self.period_ms = period_ms
        self.apparent = apparent
        self.means = means

    @property
    def label(self) -> str:
        """The channel's identity within a home: `grid`, `grid.l2`, `solar`, `submeter:garage`."""
        return self.role + (f".l{self.phase}" if self.phase else "") + (":" + self.name if self.name else "")

    def __repr__(self) -> str:
        return f"Channel({self.label!r}, every {self.period_ms} ms)"


def longest_silence_ms(period_ms: int) -> int:
    """How long a reading may hold. A longer silence is a gap: it has no energy and makes no event."""
    return max(3 * period_ms, 60_000)
