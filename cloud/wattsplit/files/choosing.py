"""Loading the chosen columns, and choosing again where their values show the names to be misleading."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from wattsplit.core.errors import InputError
from wattsplit.files import limits
from wattsplit.files.holding import with_holding
from wattsplit.files.options import Ambiguous, ReadOptions
from wattsplit.files.pace import sample_at
from wattsplit.files.selection import (
    MAIN_FLOWS,
    Pick,
    continuations,
    listed,
    name_by_file,
    names_of,
    number_phases_from_one,
    select,
)
from wattsplit.files.sheet import Column, RelabelledError, Sheet
from wattsplit.files.trace import LoggedSeries
from wattsplit.files.units import Kind, Unit
from wattsplit.files.vocabulary import Flow
from wattsplit.files.watts import gather, judge, to_watts, without_error_codes

_MOST_RIVALS = 12
_SAME_TOTAL = 0.02
_LEAST_SHARE_OF_THE_HOME = 0.6
_LEAST_MOVES = 10
_MOMENTS_TO_COMPARE = 5000


def choose(sheets: list[Sheet], options: ReadOptions, unit: Unit | None, notes: list[str]) -> list[Pick]:
    """The picks, with their columns loaded."""
    while True:
        columns = [column for sheet in sheets for column in sheet.columns]
        name_by_file(columns)
        number_phases_from_one(columns)
        with suppress(RelabelledError):
            picks = _choose(columns, options, unit, notes)
            check_values_read(sheets)
            return picks


def check_values_read(sheets: list[Sheet]) -> None:
    limits.check_limit(sum(sheet.values_read for sheet in sheets), limits.MAX_VALUES, "the log", "values")


def _choose(columns: list[Column], options: ReadOptions, unit: Unit | None, notes: list[str]) -> list[Pick]:
    while True:
        try:
            picks = select(columns, options.columns, unit)
        except Ambiguous as doubt:
            names = {name for choice in map(str, doubt.choices) for name in (choice, choice.partition("=")[2])}
            rivals = [column for column in columns if column.name in names]
            if options.columns or not (needless := _needless(rivals)):
                raise
        else:
            chosen = [column for pick in picks for column in pick.columns]
            counters = [] if options.columns or unit else _counters_to_check_by(picks, columns)
            _load(chosen + counters)
            needless = [column for column in chosen if np.isnan(column.sheet.trace(column).values).all()]
            left = [column for column in columns if column not in needless and column.meaning.kind != Kind.OTHER]
            if needless and (not left or (options.columns and needless == chosen)):
                raise InputError(f"{needless[0].sheet.table.file} has no numbers in {listed(needless)}")
            if not needless and any(_is_only_a_part(picks[0], counter, notes) for counter in counters):
                needless = picks[0].columns
            if not needless:
                for pick in [] if options.columns else picks:
                    _continue(pick, [column for column in columns if all(column not in one.columns for one in picks)])
                return picks if options.columns else picks + _other_tariffs(picks, columns, notes)
        columns = [column for column in columns if column not in needless]


def _load(columns: list[Column]) -> None:
    sheets = list(dict.fromkeys(column.sheet for column in columns))
    for sheet in sheets:
        sheet.load([column for column in columns if column.sheet is sheet])
        check_values_read(sheets)


def _needless(rivals: list[Column]) -> list[Column]:
    """Rivals that are empty or never move, or that have another's energy in fewer rows."""
    if len(rivals) > _MOST_RIVALS:
        return []
    _load(rivals)
    known = {column: (values := column.sheet.trace(column).values)[~np.isnan(values)] for column in rivals}

    def is_needless(column: Column) -> bool:
        own, kind = known[column], column.meaning.kind
        if not own.any() or (kind != Kind.POWER and len(own) > _LEAST_MOVES and not np.ptp(own)):
            return True
        finer = (known[one] for one in rivals if one.meaning == column.meaning and len(known[one]) > 1.5 * len(own))
        return kind == Kind.ENERGY and any(abs(one.sum() / own.sum() - 1) < _SAME_TOTAL for one in finer)

    needless = list(filter(is_needless, rivals))
    return needless if len(needless) < len(rivals) else []


def _counters_to_check_by(picks: list[Pick], columns: list[Column]) -> list[Column]:
    """Where a lone power is not called the grid, it may be a plug's, and the home's energy then shows that."""
    lead = picks[0].meaning
    homes = [pick for pick in picks if pick.meaning.flow in MAIN_FLOWS and pick.meaning.kind != Kind.REACTIVE]
    if len(homes) > 1 or lead.kind == Kind.ENERGY or lead.flow in (Flow.GRID, Flow.IMPORT):
        return []
    return [one for one in columns if one.meaning.kind == Kind.ENERGY and one.meaning.flow in MAIN_FLOWS][:_MOST_RIVALS]


def _is_only_a_part(power: Pick, counter: Column, notes: list[str]) -> bool:
    # The first rows clear most logs, at little cost.
    for rows in (slice(_MOMENTS_TO_COMPARE), slice(None)):
        if (share := _share(power, Pick([counter], counter.meaning), rows)) >= _LEAST_SHARE_OF_THE_HOME:
            return False
    if np.isnan(share):
        return False
    cause = f"{power.name!r} has only {share:.0%} of the energy that {counter.name!r} counts"
    if counter.meaning.rest and counter.meaning.flow == Flow.PLAIN:
        raise Ambiguous(f"{cause}, so either may be the whole home", "column", names_of([counter, *power.columns]))
    notes.append(f"{cause}, so it is not the whole home.")
    return True


def _share(power: Pick, energy: Pick, rows: slice) -> float:
    """Of the energy in the time that both have. NaN if that cannot be told."""
    try:
        part, whole = _in_watts(power, rows), _in_watts(energy, rows)
    except InputError:
        return np.nan
    span_ms = max(part.t_ms[0], whole.t_ms[0]), min(part.t_ms[-1], whole.t_ms[-1])
    if np.count_nonzero(whole.values[slice(*np.searchsorted(whole.t_ms, span_ms))] > 0) < _LEAST_MOVES:
        return np.nan
    t_ms = np.linspace(*span_ms, _MOMENTS_TO_COMPARE, dtype=np.int64)
    part_w, whole_w = sample_at(part, t_ms), sample_at(whole, t_ms)
    both = ~np.isnan(part_w + whole_w)
    exports = (part_w < 0).mean() > 0.01  # which no plug does
    return part_w[both].sum() / whole_w[both].sum() if whole_w[both].sum() > 0 and not exports else np.nan


def _in_watts(pick: Pick, rows: slice) -> LoggedSeries:
    trace = gather(pick, None, [])
    trace = without_error_codes(replace(trace, t_ms=trace.t_ms[rows], values=trace.values[rows]), pick.name, [])
    if np.isnan(trace.values).all():
        raise InputError(f"{pick.name!r} has no numbers")
    return with_holding(to_watts(trace, judge([pick], [trace], told=False, main=None), pick.name, []), pick.name, [])


def _other_tariffs(picks: list[Pick], columns: list[Column], notes: list[str]) -> list[Pick]:
    """Beside tariffs, more energy in the same direction is a tariff of a name unknown to us, unless it is their sum."""
    found = []
    for flow in (Flow.IMPORT, Flow.EXPORT, Flow.CONSUMPTION):
        tariffs = [pick for pick in picks if (pick.meaning.flow, pick.meaning.kind) == (flow, Kind.ENERGY)]
        if not tariffs or not all(pick.meaning.part for pick in tariffs):
            continue
        lead = tariffs[0].meaning
        for column in [one for one in columns if all(one not in pick.columns for pick in picks)][:_MOST_RIVALS]:
            own = column.meaning
            if (own.flow, own.unit, own.phase, own.part) == (flow, lead.unit, 0, "") and {*own.rest} > {*lead.rest}:
                _load([column])
                pick = Pick([column], replace(own, part=column.name))
                with suppress(InputError):
                    own_wh, *others_wh = (_in_watts(one, slice(None)).cells_wh or 0 for one in (pick, *tariffs))
                    if abs(own_wh - sum(others_wh)) > _SAME_TOTAL * abs(own_wh):
                        notes.append(f"{column.name!r} is taken as another tariff.")
                        found.append(pick)
    return found


def _continue(pick: Pick, unused: list[Column]) -> None:
    """Add what could be the same meter, if it only has times at which the series so far has none."""
    for column in continuations(pick, unused):
        column.sheet.load([column])
        own = column.sheet.trace(column)
        first_ms, last_ms = own.t_ms.min(), own.t_ms.max()
        others_ms = [one.sheet.trace(one).t_ms for one in pick.columns]
        if not np.isnan(own.values).all() and all(first_ms >= t.max() or last_ms <= t.min() for t in others_ms):
            pick.columns.append(column)
