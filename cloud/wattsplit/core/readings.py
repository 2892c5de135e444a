"""Raw readings, as a file, an array or the simulator gives them."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from wattsplit_shared.channel import Channel


@dataclass(frozen=True)
class Readings:
    """One channel at one pace. Times strictly increase, values are finite, and a gap is simply absent rows.

    Each value holds from its time until the next, so an interval's mean is stamped at the interval's start.
    """

    channel: Channel
    t_ms: NDArray[np.int64]
    power_w: NDArray[np.floating]
    reactive_var: NDArray[np.floating] | None = None
    # Where an interval had both import and export, `power_w` is their difference, and this is the lesser of the two.
    both_ways_w: NDArray[np.floating] | None = None


@dataclass(frozen=True)
class LogColumn:
    """A column that could be chosen by its name. One that was not read has no role."""

    name: str
    role: str | None = None  # as in `ROLE=NAME`
    unit: str | None = None  # the unit that it was read in


@dataclass(frozen=True)
class MeterLog:
    """A home's readings. A channel whose pace changes appears once for each pace."""

    series: list[Readings]
    understood: list[str] = field(default_factory=list)  # for the user: column, unit, time zone, period, coverage
    timezone: str | None = None  # the zone that the file itself names
    columns: list[LogColumn] = field(default_factory=list)
    needs_timezone: bool = False  # whether its times depend on the zone that the user gives
