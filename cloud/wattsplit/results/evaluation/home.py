"""A home with sub-meters, and what is scored against it: a method's loads, or another tool's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wattsplit.core.arrays import Floats, Times
from wattsplit.core.errors import InputError
from wattsplit.core.span import DAY_MS
from wattsplit.engine.settings import Settings
from wattsplit.engine.steps import Steps
from wattsplit.engine.tuning import extract_for
from wattsplit.files import from_arrays
from wattsplit.results.analysis import Analysis
from wattsplit_shared.channel import longest_silence_ms

_MAINS_NAMES = ("mains", "aggregate", "total", "grid", "whe", "power")
_REMAINDERS = ("always_on", "other")


@dataclass(frozen=True)
class MeteredHome:
    t_ms: Times
    mains_w: Floats
    submeters_w: dict[str, Floats]  # NaN where unknown

    @classmethod
    def from_columns(
        cls,
        t_ms: Times,
        columns: Mapping[str, Floats],
        *,
        mains: str | None = None,
        appliances: Sequence[str] = (),
        days: float | None = None,
    ) -> "MeteredHome":
        """Every column but the mains is a sub-meter, unless `appliances` picks some. `days` keeps only the first."""
        if days is not None and not days > 0:
            raise InputError(f"the number of days must be positive, and not {days:g}")
        by_name = {name.casefold(): name for name in columns}
        mains = mains or next((name for name in _MAINS_NAMES if name in by_name), None)
        if mains is None:
            raise InputError(f"say which column is the whole house (--mains, or `mains`): {', '.join(columns)}")
        for name in (mains, *appliances):
            if name.casefold() not in by_name:
                raise InputError(f"there is no column {name!r}: the table has {', '.join(columns)}")
        mains = by_name[mains.casefold()]
        chosen = [by_name[name.casefold()] for name in appliances] or [name for name in columns if name != mains]
        if not chosen:
            raise InputError(f"the table has no sub-meter columns beside {mains}, so there is nothing to score against")
        rows = np.flatnonzero(~np.isnan(columns[mains]))
        rows = rows[np.unique(t_ms[rows], return_index=True)[1]]
        if days is not None:
            rows = rows[t_ms[rows] - t_ms[rows[:1]] < days * DAY_MS]
        if len(rows) < 2:
            raise InputError(f"column {mains} has fewer than two readings")
        return cls(t_ms[rows], columns[mains][rows], {name: columns[name][rows] for name in chosen})

    @cached_property
    def period_ms(self) -> int:
        return int(np.median(np.diff(self.t_ms)))

    @cached_property
    def seconds(self) -> Floats:
        """How long each reading holds. As in the engine, the one before a gap holds for one period."""
        held_ms = np.diff(self.t_ms, append=self.t_ms[-1] + self.period_ms)
        return np.where(held_ms > longest_silence_ms(self.period_ms), self.period_ms, held_ms) / 1000


def found_loads(home: MeteredHome, settings: Settings) -> dict[str, Steps]:
    """What a method finds in the mains alone, as `<type>_<id>` or under a declared device's name."""
    log = from_arrays(home.t_ms / 1000, home.mains_w)
    analysis = Analysis(extract_for(log.series, settings), settings)
    appliances = analysis.roster.appliances
    return {
        appliances[key].name if settings.devices else f"{appliances[key].type}_{key}": steps
        for key, steps in analysis.appliance_power(analysis.extent).items()
    }


def predicted_loads(home: MeteredHome, t_ms: Times, columns: Mapping[str, Floats]) -> dict[str, Steps]:
    """Another tool's answer: a column of watts for each load, whose values hold until the next."""
    if not len(t_ms) or t_ms.min() > home.t_ms[-1] or t_ms.max() < home.t_ms[0]:
        raise InputError("the predictions have no rows in the time of the readings: check their time column and zone")
    order, loads = np.argsort(t_ms, kind="stable"), {}
    for name, watts in columns.items():
        if name.casefold() not in _REMAINDERS:
            rows = order[~np.isnan(watts[order])]
            rows = rows[np.diff(watts[rows], prepend=0.0) != 0]
            loads[name] = Steps(t_ms[rows], watts[rows])
    return loads
