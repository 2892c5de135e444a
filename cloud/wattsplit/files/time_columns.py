"""Which of a table's columns say when: one, a date beside a time of day, or one for each part of a date."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from wattsplit.files.numbers import NumberReader
from wattsplit.files.table import NotALogError, Table
from wattsplit.files.times import TIME_OF_DAY, is_written_time, looks_like_time
from wattsplit.files.vocabulary import meaning_of, words_of

_TIME_WORDS = re.compile(
    r"time|date|zeit|datum|tijd|fecha|horodat|\b(giorno|moment|t|ts|unix|epoch|utc|tid|start|stamp)\b|^(from|to|von|bis)$"
)
_END_WORDS = re.compile(r"\b(end|ending|ende|stop|to|until|bis|tot|fin|eind)\b")
_COMPACT = re.compile(r"(199|20\d)\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d[0-5]\d(\d\d)?)?")
_DATE_PARTS = ("year", "month", "day", "hour", "minute", "second")
_HOUR_WORDS = re.compile(r"hour|hora|ora|uur|stunde|heure|hour ending")


@dataclass(frozen=True)
class TimeColumns:
    cells: pl.Expr
    keys: list[str]
    all_keys: set[str]  # with those that say the same in another way
    marks_end: bool


def has_ends(table: Table, time: TimeColumns) -> bool:
    """Whether each row says when its interval ends."""
    return any(_END_WORDS.search(words_of(table.name_of(key))) for key in time.all_keys)


def find_time_columns(table: Table, chosen: str | None) -> TimeColumns:
    words = {key: words_of(table.name_of(key)) for key in table.sample.columns}
    parts = [key for part in _DATE_PARTS for key in words if words[key] == part]
    if not chosen and len(parts) >= 4 and tuple(words[key] for key in parts) == _DATE_PARTS[: len(parts)]:
        digits = [pl.col(key).cast(pl.String).str.strip_chars().str.zfill(2) for key in parts]
        spelt = pl.format("{}-{}-{} {}:{}:{}", *digits, *[pl.lit("00")] * (len(_DATE_PARTS) - len(parts)))
        if not any(_TIME_WORDS.search(name) for name in words.values()):
            return TimeColumns(spelt, parts, set(parts), marks_end=False)
    ranks, clocks, dates = {}, [], set()
    for key in words:
        cells = table.sample[key].drop_nulls()
        some = [str(cell) for cell in cells.head(12)]
        named = bool(_TIME_WORDS.search(words[key]))
        if 2 * sum(bool(re.fullmatch(TIME_OF_DAY, cell)) for cell in some) > len(some):
            clocks.append(key)
            continue
        written = cells.dtype.is_temporal() or 2 * sum(map(is_written_time, some)) > len(some)
        meaning = meaning_of(table.name_of(key))
        if not written and key != chosen and (meaning.unit or meaning.part or meaning.is_counter):
            continue  # a counter may be as large as a time, and be called T1 or lifetime
        stamps = not written and 2 * sum(map(looks_like_time, some)) > len(some)
        is_compact = not stamps and 2 * sum(bool(_COMPACT.fullmatch(cell)) for cell in some) > len(some)
        if (is_compact and len(some[0]) == len("20250617")) or (
            written and all(":" not in cell or cell.endswith(" 00:00:00") for cell in some)
        ):
            dates.add(key)
        if written or stamps or (is_compact and key == "0") or (named and (NumberReader().read(cells) > 30_000).any()):
            is_utc = stamps or bool(re.search(r"\d:\d\d.*(Z|[-+]\d\d:?\d\d)$", some[0])) or "utc" in words[key]
            ranks[key] = (key == chosen, named or written, not _END_WORDS.search(words[key]), is_utc)
    of_query = {key for key in ranks if table.name_of(key).lower() in ("_start", "_stop")}  # InfluxDB's range
    if not ranks.keys() - of_query:
        problem = "has no column of dates and times" if len(table.sample) else "has no rows of data"
        raise NotALogError(f"{table.file} {problem}")
    key = max(ranks, key=lambda key: (key not in of_query, ranks[key]))
    all_keys = {*clocks, *(other for other in ranks if ranks[other][1]), key}
    date = pl.col(key).cast(pl.String)
    if table.sample.select(date.str.contains(":").any()).item():  # a spreadsheet's dates come with a midnight
        date = date.str.replace(r" 00:00:00[.0]*$", "")
    # Only the end of an interval is called 24:00.
    until_24 = any(table.sample[one].cast(pl.String).str.contains(r"(^| )24:00").any() for one in (key, *clocks[:1]))
    if clocks and key in dates:
        clock = min(clocks, key=lambda clock: bool(_END_WORDS.search(words[clock])))
        cells_expr = pl.concat_str(date, pl.col(clock), separator=" ")
        return TimeColumns(cells_expr, [key, clock], all_keys, until_24 or bool(_END_WORDS.search(words[clock])))
    hour = next((other for other in words if _HOUR_WORDS.fullmatch(words[other]) and other not in ranks), None)
    if hour and key in dates:
        hours = NumberReader().read(table.sample[hour])
        cells_expr = pl.concat_str(date, pl.lit(" "), pl.col(hour).cast(pl.String).str.zfill(2), pl.lit(":00"))
        return TimeColumns(cells_expr, [key, hour], all_keys | {hour}, not np.any(hours == 0))
    if key in dates:  # a date may stand beside the full time of each row
        days = table.sample[key].n_unique()
        finer = [other for other in ranks if ranks[other][1] and table.sample[other].n_unique() > 2 * days]
        key = max(finer or [key], key=ranks.__getitem__)
    return TimeColumns(pl.col(key), [key], all_keys, until_24 or bool(_END_WORDS.search(words[key])))
