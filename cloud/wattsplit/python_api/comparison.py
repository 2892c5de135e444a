"""`wattsplit.evaluate`: several methods on several sub-metered homes, in one table."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from wattsplit.core.arrays import Floats, Times
from wattsplit.core.errors import InputError
from wattsplit.core.timezones import check_timezone
from wattsplit.engine.settings import DEFAULT_METHOD, Settings
from wattsplit.files import ReadOptions, read_columns
from wattsplit.files.in_memory import read_numbers
from wattsplit.files.memory_times import is_indexed_by_time, read_times, zone_of
from wattsplit.python_api.arguments import read_as, read_settings
from wattsplit.results.evaluation import scoring
from wattsplit.results.evaluation.home import MeteredHome, found_loads

_TIME_COLUMNS = ("t", "time", "timestamp", "datetime")
_SCORE_COLUMNS = (
    *("precision", "recall", "f_measure", "acc", "mae_w", "sae", "sample_f1", "sample_accuracy", "percent_noisy"),
    *("hits", "found_events", "true_events", "kwh", "true_kwh", "on_w", "loads"),
)


@dataclass(frozen=True)
class _HomeOptions:
    readings: Any
    timezone: Any = None
    mains: str | None = None
    appliances: list[str] = field(default_factory=list)
    days: float | None = None
    on_w: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class _MethodOptions:
    method: str = DEFAULT_METHOD
    parameters: Any = None
    devices: Any = ()


def evaluate(
    homes: Mapping[str, Any] | Iterable[str | os.PathLike[str]],
    methods: Iterable[str] | Mapping[str, Mapping[str, Any]] = (DEFAULT_METHOD,),
    *,
    timezone: str | None = None,
    mains: str | None = None,
    appliances: Sequence[str] = (),
    days: float | None = None,
    on_w: Mapping[str, float] | None = None,
    labels: Literal["submeters", "names"] | None = None,
    tolerance_s: float | None = None,
) -> pl.DataFrame:
    """Score each method on each home, as `wattsplit evaluate` does, with a row for each home, method and appliance.

    `homes` is a list of files, or a dict from names to files or tables (pandas, polars, or a dict of arrays). Each has
    times, the mains, and a column of watts for each sub-meter. To give one home its own `timezone`, `mains`,
    `appliances`, `days` or `on_w`, write it as `{"readings": file_or_table, "timezone": ...}`.
    `methods` is a list of names, or a dict from labels to the `method`, `parameters` and `devices` of `disaggregate`.

    >>> scores = wattsplit.evaluate(["a.csv", "b.csv"], ["auto", "sts-ugsp"], days=7)
    >>> scores.group_by("method").agg(pl.mean("f_measure", "acc"))
    """
    settings_by_label = _methods_by_label(methods)
    if labels not in (None, "submeters", "names"):
        raise InputError(f"labels must be 'submeters' or 'names', and not {labels!r}")
    tolerance_s = None if tolerance_s is None else read_as(float, tolerance_s, "tolerance_s")
    common = {"timezone": timezone, "mains": mains, "appliances": appliances, "days": days, "on_w": on_w or {}}
    rows = []
    for name, given in _homes_by_name(homes).items():
        own = given if isinstance(given, Mapping) and "readings" in given else {"readings": given}
        try:
            options = read_as(_HomeOptions, {**common, **own}, "options")
            t_ms, columns, zone = _read(options.readings, options.timezone and str(options.timezone))
            home = MeteredHome.from_columns(
                t_ms, columns, mains=options.mains, appliances=options.appliances, days=options.days
            )
            for label, settings in settings_by_label.items():
                loads = found_loads(home, replace(settings, timezone=zone))
                by_name = labels == "names" if labels else bool(settings.devices)
                evaluation = scoring.evaluate(home, loads, by_name=by_name, on_w=options.on_w, tolerance_s=tolerance_s)
                rows += [
                    {
                        "home": name,
                        "method": label,
                        "appliance": row["name"],
                        **{key: row[key] for key in _SCORE_COLUMNS},
                    }
                    for row in evaluation.as_json()["appliances"]
                ]
        except InputError as error:
            raise InputError(f"home {name!r}: {error}") from None
    return pl.DataFrame(rows, schema_overrides={"loads": pl.List(pl.String)})


def _methods_by_label(methods: Any) -> dict[str, Settings]:
    if not isinstance(methods, Mapping):
        names = read_as(list[str], [methods] if isinstance(methods, str) else methods, "methods")
        methods = {name: {"method": name} for name in names}
    if not methods:
        raise InputError("there is no method to evaluate")
    chosen = {str(label): read_as(_MethodOptions, one, f"methods[{label!r}]") for label, one in methods.items()}
    return {label: read_settings(one.method, "UTC", one.parameters, one.devices) for label, one in chosen.items()}


def _homes_by_name(homes: Any) -> dict[str, Any]:
    """A file is named as it was given, since the files of a data set often differ only in their folders."""
    if not isinstance(homes, Mapping):
        is_one = isinstance(homes, str | os.PathLike) or not isinstance(homes, Iterable) or hasattr(homes, "columns")
        paths = [homes] if is_one else list(homes)
        if not all(isinstance(path, str | os.PathLike) for path in paths):
            raise InputError("homes must be a list of files, or a dict that names each table: {'home 1': table}")
        homes = {os.fspath(path): path for path in paths}
    if not homes:
        raise InputError("there is no home to evaluate")
    return {str(name): home for name, home in homes.items()}


def _read(readings: Any, timezone: str | None) -> tuple[Times, dict[str, Floats], str]:
    """The times, the columns of watts, and the home's zone."""
    timezone = timezone and check_timezone(timezone)
    if isinstance(readings, str | os.PathLike):
        return *read_columns(Path(readings), ReadOptions(timezone=timezone)), timezone or "UTC"
    if not isinstance(readings, Mapping) and not hasattr(readings, "columns"):
        raise InputError("give a file, or a table of times, the mains and the sub-meters")
    columns = {str(name): readings[name] for name in getattr(readings, "columns", readings)}
    time_name = next((name for name in columns if name.casefold() in _TIME_COLUMNS), None)
    if time_name is None and not is_indexed_by_time(readings):
        raise InputError(f"the table needs an index of times, or a column called {' or '.join(_TIME_COLUMNS)}")
    times = readings.index if time_name is None else columns.pop(time_name)
    t_ms, timed = read_times(times, timezone)
    watts = {name: read_numbers(cells, name, len(timed))[timed].astype(np.float64) for name, cells in columns.items()}
    return t_ms[timed], watts, timezone or zone_of(times) or "UTC"
