"""A table's series, whether they stand side by side in columns or one under another in rows."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import polars as pl

from wattsplit.core.arrays import Indices, Times
from wattsplit.core.errors import InputError
from wattsplit.files import limits
from wattsplit.files.formats import reading
from wattsplit.files.growing import GrowingArray
from wattsplit.files.limits import check_limit
from wattsplit.files.numbers import MISSING, NumberReader
from wattsplit.files.options import ReadOptions
from wattsplit.files.table import NotALogError, Table
from wattsplit.files.time_columns import find_time_columns
from wattsplit.files.times import EARLIEST_MS, TimeReader
from wattsplit.files.trace import LoggedSeries, Values, in_order, spread_sample
from wattsplit.files.units import SPELLINGS, Kind, Unit
from wattsplit.files.vocabulary import Flow, Meaning, meaning_of, words_of
from wattsplit.files.wall_clock import check_no_repeated_hour, to_utc
from wattsplit_shared.log_habits import believable_span_ms
from wattsplit_shared.wire import MAX_TIME_MS

_NAMES_A_SERIES = re.compile(
    r"(entity|statistic|sensor|device|meter|channel|feed|series|metric|register|obis)( (id|name|code))?"
    r"|field|measurement|name|variable|parameter|quantity|topic|item|direction|flow|richtung|richting|phase|fase"
    r"|units?|uom|einheit|unit of measure(ment)?"
)
_NUMBERS_A_SERIES = re.compile(r"tariff?|tarief|id|(node|source|address|slave|ct|clamp|port|input)( id)?")
_ZONE = re.compile(r"\b(?:Africa|America|Asia|Atlantic|Australia|Europe|Pacific|US)(?:/[\w-]+)+", re.IGNORECASE)
_TITLE_UNIT = re.compile(r"\b(?:units?|einheit|values in)\W+(\w+)", re.IGNORECASE)
_FOREIGN_UNIT = r"^[-+]?[\d.,]+ ?(V|A|mA|Hz|%|°.|m³|m3|€|EUR)$|^[$£€]"


@dataclass(eq=False)
class Column:
    sheet: "Sheet"
    key: str
    name: str
    meaning: Meaning
    labels: tuple[str, ...] = ()  # the cells that pick its rows


class Sheet:
    def __init__(self, table: Table, options: ReadOptions, time_column: str | None = None) -> None:
        self.table, self._options = table, options
        self.notes = list(table.notes)
        self.values_read = 0
        self.needs_timezone = False
        chosen = next((key for key in table.sample.columns if table.name_of(key).lower() == time_column), None)
        self._time = find_time_columns(table, chosen)
        time_name = " ".join(map(table.name_of, self._time.keys))
        self._stated_zone = _stated_zone(f"{time_name}\n{table.title}", time_name)
        self.timezone = _stated_zone(table.timezone or "", "") or self._stated_zone
        self.first_time = table.sample.select(self._time.cells).item(0, 0)
        self._is_emporia = time_name.lower().startswith("time bucket")
        self._on_change = "last changed" in words_of(time_name)
        self._traces: dict[tuple[str, tuple[str, ...]], LoggedSeries] = {}

        others = [key for key in table.sample.columns if key not in self._time.all_keys]
        numeric = [key for key in others if _is_numeric(table.sample[key])]
        self._label_keys = [key for key in others if self._tells_series_apart(key, key in numeric)]
        value_keys = [key for key in numeric if key not in self._label_keys]
        while len(value_keys) > 1 and not table.names[int(value_keys[-1])] and not table.sample[value_keys[-1]].count():
            value_keys.pop()  # a separator at the end of each row
        if not value_keys:
            raise NotALogError(f"{table.file} has no column of readings beside its times")
        self.columns = [self._column(key) for key in value_keys]
        if self._label_keys:
            self._read([column.key for column in self.columns if column.meaning.kind != Kind.OTHER] or value_keys)
            self.columns = [self._column(key, labels) for key, labels in self._traces]
            self._join_units()

    def load(self, columns: list[Column]) -> None:
        keys = {column.key for column in columns if (column.key, column.labels) not in self._traces}
        if keys:
            self._read(sorted(keys))

    def release(self) -> None:
        self._traces.clear()

    def trace(self, column: Column) -> LoggedSeries:
        return self._traces[column.key, column.labels]

    def _join_units(self) -> None:
        """A column of units that says W on some rows and kW on the others labels one series, not two."""
        alike: dict[tuple[object, ...], list[Column]] = defaultdict(list)
        for column in self.columns:
            others = tuple(label for label in column.labels if label.lower() not in SPELLINGS)
            alike[column.key, others, column.meaning.kind].append(column)
        for first, *rest in alike.values():
            units = [column.meaning.unit for column in (first, *rest) if column.meaning.unit]
            if rest and len(units) > len(rest):
                traces = [self.trace(column) for column in (first, *rest)]
                values = [one.values * (unit.scale / units[0].scale) for one, unit in zip(traces, units, strict=True)]
                t_ms = np.concatenate([trace.t_ms for trace in traces])
                self._traces[first.key, first.labels] = replace(traces[0], t_ms=t_ms, values=np.concatenate(values))
                self.columns = [column for column in self.columns if column not in rest]

    def _tells_series_apart(self, key: str, is_numeric: bool) -> bool:
        sample, words = self.table.sample, words_of(self.table.name_of(key))
        if sample[key].null_count() == len(sample):
            return False
        if _NAMES_A_SERIES.fullmatch(words):
            return not is_numeric or (sample[key].n_unique() <= 4 and words not in ("quantity", "measurement", "meter"))
        splits_times = sample.select(*self._time.keys, key).n_unique() > 1.3 * sample.select(self._time.keys).n_unique()
        # Meters that report one after the other have times of their own, but their names take turns.
        cells = sample[key].drop_nulls()
        takes_turns = 10 * cells.n_unique() <= len(cells) and 3 * (cells != cells.shift()).sum() > len(cells)
        if is_numeric:
            return (splits_times or takes_turns) and bool(_NUMBERS_A_SERIES.fullmatch(words))
        meaning = meaning_of(sample[key].drop_nulls()[0])
        return (
            "_value" in self.table.names  # InfluxDB's tags
            or meaning.flow in (Flow.IMPORT, Flow.EXPORT, Flow.GRID, Flow.SOLAR, Flow.CONSUMPTION)
            or (meaning.kind in (Kind.POWER, Kind.ENERGY) and not meaning.rest)
            or splits_times
            or takes_turns
        )

    def _column(self, key: str, labels: tuple[str, ...] = ()) -> Column:
        name = self.table.name_of(key)
        if labels:
            numbered = zip(map(self.table.name_of, self._label_keys), labels, strict=True)
            parts = [
                f"{heading} {label}" if len(label) == 1 and label not in "WV" else label for heading, label in numbered
            ]
            name = " ".join(filter(None, parts if words_of(name) in ("value", "state") else [*parts, name])) or name
        meaning, cells = meaning_of(name), self.table.sample[key]
        if not self.table.names[int(key)]:
            meaning = Meaning(Kind.UNKNOWN if int(key) or not any(self.table.names) else Kind.OTHER, Flow.PLAIN)
        if not labels and cells.dtype == pl.String and cells.str.contains(r"[^-\d.,]").any():
            reader = NumberReader()
            reader.read(cells)
            if cells.str.contains(_FOREIGN_UNIT).any():
                meaning = replace(meaning, kind=Kind.OTHER)
            meaning = _with_unit(meaning, reader.unit)
        if not meaning.unit and (stated := _TITLE_UNIT.search(self.table.title)):
            meaning = _with_unit(meaning, SPELLINGS.get(stated[1].lower()))
        return Column(self, key, name, meaning, labels)

    def _read(self, keys: list[str]) -> None:
        table = self.table
        day_first = False if self._is_emporia and self._options.day_first is None else self._options.day_first
        room = min(table.expected_rows, limits.MAX_VALUES // (1 + len(keys)))
        times = TimeReader(table.file, day_first, room)
        readers = {key: NumberReader(table.separator) for key in keys}
        # A counter needs 64 bits, and power does not.
        is_power = {key: self._column(key).meaning.kind == Kind.POWER and not self._options.unit for key in keys}
        types = {key: np.float32 if is_power[key] and not self._label_keys else np.float64 for key in keys}
        buffers, series = {key: GrowingArray(types[key], room) for key in keys}, GrowingArray(np.int16, room)
        numbers: dict[tuple[str, ...], int] = defaultdict(lambda: len(numbers))
        rows = blank = 0
        with reading(table.file), np.errstate(over="ignore"):
            for block in table.blocks([*self._time.keys, *self._label_keys, *keys]):
                rows += len(block)
                self.values_read += len(block) * (1 + len(keys))
                check_limit(self.values_read, limits.MAX_VALUES, table.file, "values")
                cells = block.select(self._time.cells).to_series()
                times.add(cells)
                blank += cells.null_count()
                for key in keys:
                    buffers[key].extend(readers[key].read(block[key]))
                if self._label_keys:
                    series.extend(self._number_series(block, numbers))
        t_ms = times.finish()
        values: dict[str, Values] = {key: buffers.pop(key).filled() for key in keys}
        self._describe(times, readers, rows)

        timed = t_ms >= EARLIEST_MS
        if t_ms.max(initial=0) >= MAX_TIME_MS:
            timed &= t_ms < MAX_TIME_MS
        some_ms = spread_sample(t_ms)[spread_sample(timed)]
        if len(some_ms):
            first_ms, last_ms = believable_span_ms(some_ms.tolist())
            if t_ms.min() < first_ms or t_ms.max() > last_ms:
                timed &= (t_ms >= first_ms) & (t_ms <= last_ms)
        unread = rows - blank - np.count_nonzero(timed)
        if not timed.any() or unread > 5 + rows // 5:
            raise InputError(f"{table.file}: {unread:,} of {rows - blank:,} rows have no date from 1990 to 2099")
        if unread:
            self.notes.append(f"{table.file}: rows left out for having no readable or believable time: {unread:,}.")
        groups: dict[tuple[str, ...], Indices | slice] = {(): slice(None) if timed.all() else np.flatnonzero(timed)}
        if self._label_keys:
            number_of_row = np.where(timed, series.filled(), -1)
            order = np.argsort(number_of_row, kind="stable")
            bounds = np.searchsorted(number_of_row[order], np.arange(len(numbers) + 1))
            groups = {
                labels: order[bounds[n] : bounds[n + 1]] for labels, n in numbers.items() if bounds[n] < bounds[n + 1]
            }
        for labels, members in groups.items():
            own_ms = t_ms[members]
            logged = slice(None, None, -1 if _is_newest_first(own_ms) else 1)
            own_ms = own_ms[logged]
            if not times.is_utc:
                self._leave_wall_clock(own_ms)
            for key in keys:
                unit = readers[key].unit  # such cells come scaled already
                trace = LoggedSeries(own_ms, values[key][members][logged], unit and replace(unit, scale=1))
                self._traces[key, labels] = replace(trace, on_change=self._on_change, marks_end=self._time.marks_end)

    def ordered(self, column: Column) -> LoggedSeries:
        trace = in_order(self.trace(column), f"{self.table.file}: {column.name!r}")
        self._traces[column.key, column.labels] = trace
        return trace

    def _number_series(self, block: pl.DataFrame, numbers: dict[tuple[str, ...], int]) -> np.ndarray:
        labels = block.select(pl.col(self._label_keys).cast(pl.String).fill_null(""))
        distinct = labels.unique(maintain_order=True)
        check_limit(len(distinct), limits.MAX_SERIES, self.table.file, "series")
        found = [numbers[tuple(cell.strip(' "')[:200] for cell in row)] for row in distinct.rows()]
        check_limit(len(numbers), limits.MAX_SERIES, self.table.file, "series")
        if len(found) == 1:
            return np.full(len(block), found[0], np.int16)
        numbered = distinct.with_columns(number=pl.Series(found, dtype=pl.Int16))
        return labels.join(numbered, on=self._label_keys, how="left", maintain_order="left")["number"].to_numpy()

    def _leave_wall_clock(self, t_ms: Times) -> None:
        if timezone := self._stated_zone or self._options.timezone:
            to_utc(t_ms, timezone, self.table.file)
        else:
            check_no_repeated_hour(t_ms, self.table.file)

    def _describe(self, times: TimeReader, readers: dict[str, NumberReader], rows: int) -> None:
        self.timezone = self.timezone or _stated_zone(times.timezone or "", "")
        self.needs_timezone = not times.is_utc and not self._stated_zone
        if times.is_utc:
            self.notes.append("Times are UTC, or carry their offset from it.")
        elif timezone := self._stated_zone or self._options.timezone:
            self.notes.append(f"Times are in {timezone}{', as the file says' if self._stated_zone else ''}.")
        else:
            self.notes.append("Times name no zone and are taken as UTC.")
        self.notes += [times.note] if times.note else []
        for key, reader in readers.items():
            if reader.unreadable and not self._label_keys:
                if reader.unreadable > 5 + rows // 20:
                    raise InputError(
                        f"{self.table.file}: {reader.unreadable:,} cells of {self.table.name_of(key)!r} are no "
                        f"numbers, such as {reader.first_unreadable[:40]!r}"
                    )
                self.notes.append(f"{self.table.name_of(key)!r}: cells that are no number: {reader.unreadable:,}.")


def _with_unit(meaning: Meaning, unit: Unit | None) -> Meaning:
    return replace(meaning, kind=unit.kind, unit=unit) if unit and meaning.kind != Kind.OTHER else meaning


def _is_numeric(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return cells.dtype.is_numeric()
    if cells.str.contains(r"^\d+\.[78]\.\d$").any():  # OBIS codes
        return False
    given = [cell for cell in cells.drop_nulls().head(100) if cell.lower() not in MISSING]
    return 2 * sum(
        bool(re.fullmatch(r"[-+\u2212$£€]?[\d\s.,']+([eE][-+]?\d+)? ?\S{0,4}", cell)) for cell in given
    ) >= len(given)


def _is_newest_first(t_ms: Times) -> bool:
    return bool(np.sign(spread_sample(t_ms[1:]) - spread_sample(t_ms[:-1])).sum() < 0)


def _stated_zone(text: str, time_name: str) -> str | None:
    if match := _ZONE.search(text):
        for spelling in (match[0], match[0].title()):
            try:
                return ZoneInfo(spelling).key
            except (ZoneInfoNotFoundError, ValueError, OSError):
                continue
    if match := re.search(
        r"(?<![a-z])(?:utc|gmt)(?![a-z])(?: ?([-+])0?(1[0-2]|\d)(?::00)?(?![\d:]))?", time_name, re.IGNORECASE
    ):
        return f"Etc/GMT{'-' if match[1] == '+' else '+'}{match[2]}" if match[1] else "UTC"
    return None
