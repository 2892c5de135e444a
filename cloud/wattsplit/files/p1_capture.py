"""A P1 port's stream of telegrams, saved to a file."""

from array import array
from math import nan

import numpy as np
import polars as pl

from wattsplit.errors import InputError
from wattsplit.files.options import ReadOptions
from wattsplit.files.sources import Source
from wattsplit.files.table import Table, table_of
from wattsplit_shared.p1 import Parser

_NAMES = ["grid (W)", "grid reactive (var)", "grid L1 (W)", "grid L2 (W)", "grid L3 (W)"]
_CLOCKLESS_PERIOD_MS = 10_000  # DSMR 2.2 and 3
_EASTERN_ZONES = ("Europe/Helsinki", "Europe/Mariehamn", "Europe/Tallinn", "Europe/Riga", "Europe/Vilnius")


def read_p1_capture(source: Source, options: ReadOptions) -> Table:
    parser, figures = Parser(), array("d")
    winter_offset_h = 2 if options.timezone in _EASTERN_ZONES else 1
    with source.path.open("rb") as file:
        while chunk := file.read(1 << 20):
            for telegram in parser.feed(chunk):
                var = nan if telegram.reactive_var is None else telegram.reactive_var
                phases = [watts for watts, _ in telegram.phases] or [nan] * 3
                figures.extend([telegram.time_ms(winter_offset_h) or nan, telegram.power_w, var, *phases])
    if not figures:
        raise InputError(f"{source.name} has no sound P1 telegram ({parser.bad} are damaged)")
    t_ms, *columns = np.frombuffer(figures).reshape(-1, 1 + len(_NAMES)).T
    notes = [f"P1 telegrams: {len(t_ms):,} kept, {parser.bad:,} damaged and dropped."]
    if np.isnan(t_ms).all():
        t_ms = source.path.stat().st_mtime // 60 * 60_000 - _CLOCKLESS_PERIOD_MS * np.arange(len(t_ms), 0, -1)
        notes.append("These telegrams have no clock: they are taken as 10 s apart, ending when the file was saved.")
    frame = pl.DataFrame({"time": t_ms, **dict(zip(_NAMES, columns, strict=True))})
    frame = frame.head(max(len(frame) - 1, 1))  # the last telegram only marks where the capture ends
    table = table_of(source.name, frame.columns, frame)
    table.notes = notes
    return table
