"""Reading the logs that people already have."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from wattsplit.files.options import ReadOptions
from wattsplit.readings import MeterLog, Readings
from wattsplit_shared.channel import Channel

__all__ = ["ReadOptions", "from_arrays", "parse_numbers", "parse_times", "read_columns", "read_log", "read_table"]
_DEFAULTS = ReadOptions()


def read_table(source: Path | str | bytes, name: str = "the table") -> pl.DataFrame:
    table = pl.read_csv(source, infer_schema=False)
    return table.rename(lambda name: name.strip().lower()).select(pl.all().str.strip_chars())


def parse_numbers(cells: pl.Series) -> NDArray[np.float64]:
    return cells.cast(pl.Float64, strict=False).to_numpy()


def parse_times(cells: pl.Series, options: ReadOptions = _DEFAULTS) -> NDArray[np.int64]:
    if cells.dtype == pl.String and cells.cast(pl.Float64, strict=False).null_count():
        cells = cells.str.to_datetime(time_zone=options.timezone or "UTC")
    if cells.dtype.is_temporal():
        return cells.dt.epoch("ms").to_numpy()
    return np.rint(parse_numbers(cells) * 1000).astype(np.int64)


def read_columns(
    path: Path | str, options: ReadOptions = _DEFAULTS
) -> tuple[NDArray[np.int64], dict[str, NDArray[np.float64]]]:
    table = pl.read_parquet(path) if str(path).endswith(".parquet") else read_table(path)
    time, *others = table.get_columns()
    return parse_times(time, options), {cells.name: parse_numbers(cells) for cells in others}


def read_log(paths: Sequence[Path | str], options: ReadOptions = _DEFAULTS) -> MeterLog:
    t_ms, columns = read_columns(paths[0], options)
    return from_arrays(t_ms.astype("datetime64[ms]"), columns[(options.columns or list(columns))[0]])


def from_arrays(t: ArrayLike, power_w: ArrayLike) -> MeterLog:
    t, power_w = np.asarray(t), np.asarray(power_w, float)
    t_ms = (t.astype("datetime64[ms]") if t.dtype.kind == "M" else np.rint(t * 1000)).astype(np.int64)
    known = np.isfinite(power_w)
    t_ms, first = np.unique(t_ms[known], return_index=True)
    return MeterLog([Readings(Channel(period_ms=int(np.median(np.diff(t_ms)))), t_ms, power_w[known][first])])
