"""A CSV file as people save it: its separator, where its rows begin, and how it spells numbers."""

import csv
import math
import re
from datetime import UTC

from wattsplit_edge.timestamps import find_day_first, parse_time_ms

_SEPARATORS = ";\t,| "
_UNIT_CELL = re.compile(r"[(\[]?(|-|s|ms|utc|v|a|k?w|k?wh|k?va)[)\]]?", re.IGNORECASE)
_MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none", "unavailable", "unknown", "?", "-"}
_DECIMAL_COMMA = re.compile(r"-?[\d.\s]*,\d+")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([,.\s']\d{3})+([,.]\d+)?")
_DOUBTFUL_COMMA = re.compile(r"-?[1-9]\d{0,2},\d{3}")


def cells_of(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line.strip("\r\n")], delimiter=separator, skipinitialspace=True))]


def is_time(cell: str) -> bool:
    """A date counts, with or without its time of day, and whichever way round it is."""
    dated = f"{cell} 00:00" if re.fullmatch(r"\d+[-/.]\d+[-/.]\d+", cell) else re.sub(r"(?<=\d),(?=\d)", ".", cell)
    try:
        parse_time_ms(dated, UTC, day_first=find_day_first([cell]) is not False)
    except (ValueError, OverflowError):
        return False
    return True


def find_layout(head: list[str]) -> tuple[str, int, list[str]]:
    """The separator, the first line with a reading, and the header above it, if any."""
    if not "".join(head).strip():
        raise ValueError("it is empty")
    if "\0" in head[0]:
        raise ValueError("it is not UTF-8 text: save it as CSV (UTF-8)")
    for start, line in enumerate(head):
        for separator in _SEPARATORS:
            cells = cells_of(line, separator) if separator in line else []
            times = [index for index, cell in enumerate(cells) if is_time(cell)]
            if times and any(re.match(r"[-+]?\.?\d", cell) for index, cell in enumerate(cells) if index != times[0]):
                if separator == " " and ":" in line:
                    continue
                above = [cells_of(one, separator) for one in head[:start] if one.strip(" \r\n" + separator)]
                named = [row for row in above if len(row) > 1 and not any(map(is_time, row))]
                if len(named) > 1 and all(map(_UNIT_CELL.fullmatch, named[-1])):
                    units = [unit.strip("()[]- ") for unit in named[-1]]
                    return separator, start, [f"{name} {unit}".strip() for name, unit in zip(named[-2], units)]
                return separator, start, named[-1] if named else []
    example = next((line.strip() for line in head[1:] if line.strip()[:1].isdigit()), None)
    if len(head) == 1:
        raise ValueError("it has no rows of `timestamp,power` under its first line")
    found = f", such as {example[:50]!r}," if example else ""
    raise ValueError(f"its rows{found} are not `timestamp,power`, with Unix times or dates like 2025-06-17 10:00:00")


def parse_number(text: str, decimal_comma: bool) -> float:
    text = text.strip()
    if text.lower() in _MISSING:
        return math.nan
    if not decimal_comma and _DOUBTFUL_COMMA.fullmatch(text):
        raise ValueError(f"the comma in {text} may mark thousands or decimals: save the numbers without it")
    decimal_comma = decimal_comma or bool(_DECIMAL_COMMA.fullmatch(text) and text.count(",") == 1)
    ungrouped = re.sub(r"[.\s']" if decimal_comma else r"[,\s']", "", text) if _GROUPED.fullmatch(text) else text
    try:
        return float(ungrouped.replace(",", "."))
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a plain number of watts") from None


def has_decimal_comma(cell: str) -> bool:
    return bool(_DECIMAL_COMMA.fullmatch(cell)) and not _DOUBTFUL_COMMA.fullmatch(cell)
