"""Keeping a home's conclusions up to date, at a cost that depends on what is new and not on the length of history."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wattsplit.engine.accounting import ALWAYS_ON_LOOKBACK_MS, account
from wattsplit.engine.mains import Mains
from wattsplit.engine.methods import Method, load_method
from wattsplit.engine.model import HomeModel
from wattsplit.engine.settings import Settings
from wattsplit.engine.submeters import list_submeters, submeter_loads
from wattsplit.engine.supply import assess_supply, supply_notes
from wattsplit.engine.usage import PIECE, RUN, Energy, Usage
from wattsplit.recording import Recording
from wattsplit.span import DAY_MS, HOUR_MS, MINUTE_MS, Span

COARSEST_PERIOD_MS = 150_000
_DAYS_AT_ONCE = 28
_LATE_DATA_MS = 6 * HOUR_MS

Reader = Callable[[Span], Recording]


@dataclass(frozen=True)
class Update:
    model: HomeModel
    # Each covers whole UTC days, and replaces all that is stored for its span. They are worked out as they are read.
    usages: Iterator[Usage]


def update(read: Reader, days: Sequence[int], changed: Span | None, model: HomeModel, settings: Settings) -> Update:
    """Take in new data, new corrections or another method.

    `read` gives the home's merged recording in a span, and `days` lists in order every UTC day with data, counted
    from 1970. `changed` spans the data that arrived since the last update. A new home starts from `HomeModel()`.
    To analyse everything again and keep the appliances' ids, pass the whole history as `changed`.
    """
    method = load_method(settings)
    all_days = np.asarray(days, np.int64)
    if not len(all_days):
        return Update(model, iter(()))
    whole = _span_of(all_days)
    if model.method != settings.method:
        model, changed = HomeModel(settings.method, next_id=model.next_id), whole

    stale_days = all_days[:0]
    if changed:
        stale_days = _days_in(all_days, changed.widened(method.CONTEXT_MS))
        for window in _learning_windows(all_days, changed, model, method):
            model = _learn(Mains(read(_span_of(window))), model, method, settings)
            stale_days = np.union1d(stale_days, window)
        # Old data that arrives late must not leave the model as the home was then.
        if model.learned_until_ms < whole.end_ms - 3 * DAY_MS:
            model = _learn(Mains(read(_span_of(all_days[-method.LEARNING_DAYS :]))), model, method, settings)

    lessons = [correction for correction in settings.corrections if correction.teaches]
    if tuple(lesson.id for lesson in lessons) != model.taught or model.memory.get("awaited_lessons"):
        from wattsplit.engine.auto.lessons import take_lessons

        taught = take_lessons(read, lessons, model, settings)
        if taught.memory.get("lessons") != model.memory.get("lessons"):
            stale_days = all_days
        model = taught
    return Update(model, (_usage(read, chunk, model, method, settings) for chunk in _chunks(all_days, stale_days)))


def _span_of(days: np.ndarray) -> Span:
    return Span(int(days[0]) * DAY_MS, (int(days[-1]) + 1) * DAY_MS)


def _days_in(days: np.ndarray, span: Span) -> np.ndarray:
    return days[((days + 1) * DAY_MS > span.start_ms) & (days * DAY_MS < span.end_ms)]


def _learning_windows(days: np.ndarray, changed: Span, model: HomeModel, method: Method) -> list[np.ndarray]:
    """Learn once a day, and more often while a home is new. Every window is as long as the data allows."""
    age_ms = model.learned_until_ms - int(days[0]) * DAY_MS
    due = changed.end_ms - model.learned_until_ms >= min(DAY_MS, age_ms // 8) or (len(days) <= 3 and age_ms > 0)
    if not due and changed.start_ms > model.learned_until_ms - _LATE_DATA_MS:
        return []
    new = np.searchsorted(days, _days_in(days, changed))
    if not len(new):
        return []
    size = method.LEARNING_DAYS
    ends = {min(max(end, size), len(days)) for end in (*range(new[0] + size, new[-1] + 1, size), new[-1] + 1)}
    return [days[max(end - size, 0) : end] for end in sorted(ends)]


def _learn(mains: Mains, model: HomeModel, method: Method, settings: Settings) -> HomeModel:
    if not len(mains.minutes):
        return replace(model, notes=("There are no readings of the grid, which everything else is measured against.",))
    until_ms = int(mains.minutes["t_ms"][-1]) + MINUTE_MS
    model = replace(model, notes=(), supply=assess_supply(mains, model.supply), learned_until_ms=until_ms)
    if mains.period_ms <= COARSEST_PERIOD_MS:
        model = method.learn(mains, model, settings)
    else:
        model = replace(model, notes=(_too_coarse_note(mains.period_ms),))
    notes = [*model.notes, *supply_notes(model.supply)]
    if mains.grid.channel.apparent:
        source = "comes from its counter" if (mains.power_factor != 1).any() else "is overstated by the power factor"
        notes.append(f"The meter gives apparent power (VA), so appliances' watts are approximate. Energy {source}.")
    return list_submeters(mains, replace(model, notes=tuple(notes)))


def _too_coarse_note(period_ms: int) -> str:
    return (
        f"Readings {period_ms / MINUTE_MS:.0f} minutes apart are too coarse to tell appliances apart, so there are "
        "only totals and always-on. A reading every 60 seconds would do, and one every 10 seconds or less is best."
    )


def _chunks(days: np.ndarray, stale_days: np.ndarray) -> Iterator[np.ndarray]:
    for group in np.split(stale_days, np.flatnonzero(np.diff(np.searchsorted(days, stale_days)) > 1) + 1):
        for first in range(0, len(group), _DAYS_AT_ONCE):
            yield group[first : first + _DAYS_AT_ONCE]


def _usage(read: Reader, days: np.ndarray, model: HomeModel, method: Method, settings: Settings) -> Usage:
    span = _span_of(days)
    mains = Mains(read(span.widened(max(method.CONTEXT_MS, ALWAYS_ON_LOOKBACK_MS))))
    runs, pieces = np.empty(0, RUN), np.empty(0, PIECE)
    if not len(mains.minutes):
        return Usage(span, runs, pieces, Energy.join([]))
    if mains.period_ms <= COARSEST_PERIOD_MS:
        runs, pieces = method.assign(mains, model, settings)
    metered_runs, metered_pieces = submeter_loads(mains, model)
    return account(mains, np.append(runs, metered_runs), np.append(pieces, metered_pieces), model.supply, span)
