"""Reading a `timestamp,power` CSV with the standard library alone. `wattsplit analyze` reads every other format."""

import csv
import operator
import re
from array import array
from collections.abc import Iterator
from datetime import UTC, tzinfo
from itertools import chain, compress, islice, pairwise, tee
from math import inf
from pathlib import Path

from wattsplit_edge.csv_layout import cells_of, find_layout, has_decimal_comma, is_time, parse_number
from wattsplit_edge.errors import AgentError
from wattsplit_edge.replay_pace import at_one_pace
from wattsplit_edge.timestamps import DateParser, column_parser, find_day_first, has_year_last
from wattsplit_shared.channel import MAX_PERIOD_MS, Channel
from wattsplit_shared.log_habits import ERROR_CODES, believable_span_ms
from wattsplit_shared.tables import MAX_POWER_W
from wattsplit_shared.wire import MAX_CHANNELS

_HEAD_LINES = 100
_STRAY_ROWS, _ROWS_PER_STRAY_ROW = 10, 100
_LABEL = re.compile(r"(grid|solar|battery|submeter)(?:\.l([123]))?(?::(.+))?", re.IGNORECASE)
_UNIT = re.compile(r"[\s_]*[\s_(\[](k?w|k?va|watts?)[)\]]?$", re.IGNORECASE)
_POWER = re.compile(r"(active|house|total|net|grid|mains)?[\s_]*(power|watts?|w|kw|mains|total|aggregate|value)", re.I)
_NOT_POWER = re.compile(r"wh\b|energy|volt|current|cost|price|gas|temp", re.IGNORECASE)
_CLOCK = re.compile(r"\d\d?:\d\d")
_MIN_BELIEVABLE_PEAK_W = 30


class Column:
    def __init__(self, index: int, channel: Channel, watts_per_unit: float | None) -> None:
        """`watts_per_unit` is None where nothing says the unit."""
        self.index, self.channel, self.watts_per_unit = index, channel, watts_per_unit
        self.t_ms, self.power_w = array("q"), array("d")
        self.notes: list[str] = []  # for the user


def read(path: Path, zone: tzinfo = UTC, unit: str | None = None) -> list[Column]:
    """Each channel's readings, in time order and at one pace."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace", newline="") as file:
            columns = _parse(file, zone, unit)
        for column in filter(lambda column: column.t_ms, columns):
            _put_in_order(column)
            _leave_out_false_rows(column)
            _scale_to_watts(column)
        columns = [column for column in columns if len(column.t_ms) > 1]
        if not columns:
            raise ValueError("it has fewer than two readings")
        _check_unit(columns[0])
        for column in columns:
            column.t_ms, column.power_w, period_ms = at_one_pace(column.t_ms, column.power_w, column.notes)
            column.channel.period_ms = min(period_ms, MAX_PERIOD_MS)
        return columns + _totals_of_phases(columns)
    except OSError as error:
        raise AgentError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, csv.Error) as error:
        raise AgentError(f"{path}: {error}") from None


def _parse(lines: Iterator[str], zone: tzinfo, unit: str | None) -> list[Column]:
    head = list(islice(lines, _HEAD_LINES))
    separator, start, header = find_layout(head)
    first_row = cells_of(head[start], separator)
    time_index = next(index for index, cell in enumerate(first_row) if is_time(cell))
    clock_apart = bool(_CLOCK.match("".join(first_row[time_index + 1 : time_index + 2])))
    columns = _choose_columns(header, len(first_row), {time_index, time_index + clock_apart}, unit)
    day_first = None
    if has_year_last(first_row[time_index]):
        lines, ahead = tee(lines)
        day_first = find_day_first(chain(head[start:], ahead))
    time_ms = column_parser(first_row[time_index], zone, day_first)
    decimal_comma = any(
        has_decimal_comma(row[column.index])
        for row in (cells_of(line, separator) for line in head[start:])
        for column in columns
        if len(row) > column.index
    )
    width = max(len(header), len(first_row))
    # A stray line that leaves a quote open must not swallow those after it.
    closed = (line.replace('"', "") if line.count('"') % 2 else line for line in chain(head[start:], lines))
    rows = csv.reader(closed, delimiter=separator, skipinitialspace=True)
    bad_rows, first_fault = 0, ""
    for row in rows:
        try:
            if len(row) > width and any(row[width:]):
                raise ValueError(f"it has {len(row)} cells, and the rows above have {width}")
            t_ms = time_ms(f"{row[time_index]} {row[time_index + 1]}" if clock_apart else row[time_index])
            for column in columns:
                try:
                    watts = parse_number(row[column.index], True) if decimal_comma else float(row[column.index])
                except ValueError:
                    watts = parse_number(row[column.index], decimal_comma)
                if -inf < watts < inf:
                    column.t_ms.append(t_ms)
                    column.power_w.append(watts)
        except IndexError:
            continue  # an empty row, or one cut short
        except ValueError as error:
            if not any(row) or (len(row) <= width and not row[time_index].strip()[:1].isdigit()):
                continue  # a comment, a repeated header or a total
            bad_rows, first_fault = bad_rows + 1, first_fault or f"line {start + rows.line_num}: {error}"
            if bad_rows > _STRAY_ROWS + rows.line_num // 1000:
                raise ValueError(first_fault) from None
    if bad_rows > rows.line_num // _ROWS_PER_STRAY_ROW:
        raise ValueError(first_fault)
    if isinstance(time_ms, DateParser) and time_ms.met_naive and zone is UTC:
        if time_ms.fell_back:
            raise ValueError("its clock goes back an hour, as at the end of summer time: name its zone with --timezone")
        columns[0].notes.append("Its dates name no time zone, and were read as UTC. --timezone gives another.")
    if bad_rows:
        columns[0].notes.append(f"Rows left out: {bad_rows:,}. The first is {first_fault}.")
    return columns


def _choose_columns(header: list[str], width: int, time_indices: set[int], unit: str | None) -> list[Column]:
    others = [index for index in range(max(width, len(header))) if index not in time_indices]
    names = {index: header[index] for index in others if index < len(header) and header[index]}
    if not names:
        if len(others) > 1:
            raise ValueError("it has several columns and no header: add one, such as `timestamp,power,solar`")
        names = {others[0]: "power"}
    columns: list[Column] = []
    for index, name in names.items():
        suffix = _UNIT.search(" " + name)
        bare = name[: max(suffix.start() - 1, 0)] or name if suffix else name
        stated = (unit or (suffix[1] if suffix else "")).lower()
        if label := _LABEL.fullmatch(bare):
            channel = Channel(label[1].lower(), int(label[2] or 0), label[3] or "")
        elif _POWER.fullmatch(bare) or (len(names) == 1 and not _NOT_POWER.search(name)):
            channel = Channel()
        else:
            continue
        if any(column.channel.label == channel.label for column in columns):
            raise ValueError(f"two columns hold {channel.label}: keep one")
        channel.apparent = stated.endswith("va")
        columns.append(Column(index, channel, (1000 if stated.startswith("k") else 1) if stated else None))
    if not columns:
        raise ValueError(f"none of its columns ({', '.join(names.values())[:80]}) is power: name that one `power`")
    if len(columns) > MAX_CHANNELS - 4:
        raise ValueError(f"it has more than {MAX_CHANNELS - 4} channels")
    return sorted(columns, key=lambda column: (column.channel.role != "grid", column.channel.phase))


def _put_in_order(column: Column) -> None:
    if not all(map(operator.lt, column.t_ms, islice(column.t_ms, 1, None))):
        first_at = dict(zip(reversed(column.t_ms), reversed(column.power_w)))
        clashes = sum(first_at[t_ms] != watts for t_ms, watts in zip(column.t_ms, column.power_w))
        column.t_ms = array("q", sorted(first_at))
        if clashes > max(0.4 * len(first_at), 10) and all(b - a > 1000 for a, b in pairwise(column.t_ms)):
            raise ValueError("different readings share each time: it has no seconds, no AM and PM, or several meters")
        column.power_w = array("d", map(first_at.__getitem__, column.t_ms))


def _leave_out_false_rows(column: Column) -> None:
    first_ms, last_ms = believable_span_ms(column.t_ms[:: len(column.t_ms) // 20_000 + 1].tolist())
    codes = {watts for watts in (min(column.power_w), max(column.power_w)) if watts in ERROR_CODES}
    if codes or column.t_ms[0] < first_ms or column.t_ms[-1] > last_ms:
        sound = [first_ms <= t <= last_ms and watts not in codes for t, watts in zip(column.t_ms, column.power_w)]
        column.t_ms = array("q", compress(column.t_ms, sound))
        column.power_w = array("d", compress(column.power_w, sound))
        column.notes.append(f"Readings left out for an error code or an unset clock: {sound.count(False):,}.")


def _scale_to_watts(column: Column) -> None:
    if column.watts_per_unit not in (None, 1):
        column.power_w = array("d", (watts * column.watts_per_unit for watts in column.power_w))
    extreme_w = max(column.power_w, key=abs, default=0)
    if abs(extreme_w) > MAX_POWER_W:
        raise ValueError(f"{extreme_w:g} W is not a possible reading")


def _check_unit(column: Column) -> None:
    if column.watts_per_unit is not None or column.channel.role != "grid":
        return
    values = column.power_w
    if values[0] > 0 and all(a <= b for a, b in pairwise(values)) and len(set(values)) > 20:
        raise ValueError("its values only rise, like an energy counter: upload it to the service instead")
    if 0 < max(map(abs, values)) < _MIN_BELIEVABLE_PEAK_W:
        raise ValueError(f"its values stay under {_MIN_BELIEVABLE_PEAK_W}: give --unit kW, or --unit W if that is so")


def _totals_of_phases(columns: list[Column]) -> list[Column]:
    """Energy is counted on totals alone, so phases that come without one are added up."""
    totals = []
    for role, name in sorted({(column.channel.role, column.channel.name) for column in columns}):
        phases = [column for column in columns if (column.channel.role, column.channel.name) == (role, name)]
        if all(column.channel.phase for column in phases):
            first = phases[0].channel
            total = Column(-1, Channel(role, 0, name, first.period_ms, first.apparent), 1)
            by_time = [dict(zip(column.t_ms, column.power_w)) for column in phases]
            total.t_ms.extend(t_ms for t_ms in phases[0].t_ms if all(t_ms in phase for phase in by_time))
            total.power_w.extend(sum(phase[t_ms] for phase in by_time) for t_ms in total.t_ms)
            totals.append(total)
    return totals
