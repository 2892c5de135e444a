"""Keeping a home's conclusions up to date, at a cost that depends on what is new and not on the length of history."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wattsplit.core.recording import Recording, Rows
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS, Span
from wattsplit.engine.accounting import ALWAYS_ON_LOOKBACK_MS, account
from wattsplit.engine.judge.sitting import Judge
from wattsplit.engine.lessons import apply_lessons, take_lessons
from wattsplit.engine.mains import Mains
from wattsplit.engine.methods import Method, load_method
from wattsplit.engine.model import Checkpoint, HomeModel, Supply, Verdict
from wattsplit.engine.settings import DEFAULT_METHOD, Settings
from wattsplit.engine.submeters import list_submeters, submeter_loads
from wattsplit.engine.supply import assess_supply, supply_notes
from wattsplit.engine.usage import PIECE, RUN, Energy, Usage

COARSEST_PERIOD_MS = 150_000
_YOUNG_DAYS = 2
_SETTLED_AFTER_DAYS = 3  # by then late batches have come, and the judge of readings has seen what follows
_LATE_DATA_MS = 6 * HOUR_MS

Reader = Callable[[Span], Recording]


@dataclass(frozen=True)
class Instalment:
    """A piece of work to store in one go. To stop here and resume later, pass `remaining` as `changed`."""

    model: HomeModel
    usage: Usage | None  # whole UTC days: it replaces all that is stored for its span
    remaining: Span | None


def update(
    read: Reader, days: Sequence[int], changed: Span | None, model: HomeModel, settings: Settings, ahead: int = 0
) -> Iterator[Instalment]:
    """Take in new data, new corrections or another method, a few weeks at a time.

    `read` gives the home's merged recording in a span, and `days` lists in order every UTC day with data, counted
    from 1970. `changed` spans the data that arrived since the last update. A new home starts from `HomeModel()`.
    To analyse everything again and keep the appliances' ids, pass the whole history as `changed`.
    `ahead` is how many later steps other threads may work on meanwhile.
    """
    judge = Judge(read, days, model.verdict)
    changed = judge.reopened(changed)
    for step in _instalments(judge.read, days, changed, replace(model, verdict=Verdict()), settings, ahead):
        yield replace(step, model=replace(step.model, verdict=judge.verdict))


def _instalments(
    read: Reader, days: Sequence[int], changed: Span | None, model: HomeModel, settings: Settings, ahead: int
) -> Iterator[Instalment]:
    method = load_method(settings)
    all_days = np.asarray(days, np.int64)
    if not len(all_days):
        return
    if model.method != settings.method:
        model, changed = model.for_method(settings.method), _span_of(all_days)

    def mains_around(span: Span) -> Mains:
        recording = read(span.widened(max(method.CONTEXT_MS, ALWAYS_ON_LOOKBACK_MS)))
        return Mains(recording, filter_noise=settings.method == DEFAULT_METHOD)

    def find_runs(span: Span) -> tuple[Rows, int]:
        runs, _ = _assign(mains_around(span.rounded_out(DAY_MS)), model, method, settings)
        return runs[(runs["start_ms"] >= span.start_ms) & (runs["start_ms"] < span.end_ms)], int(all_days[-1]) * DAY_MS

    before, model = model, take_lessons(find_runs, model, settings)
    if model.lessons != before.lessons:
        changed = _span_of(all_days)
    stale = days_in(all_days, changed and changed.widened(method.CONTEXT_MS))
    if changed is None or not len(stale):
        yield Instalment(model, None, None)
        return

    if not _learning_is_due(all_days, changed, model):
        yield Instalment(model, _usage(mains_around(_span_of(stale)), _span_of(stale), model, method, settings), None)
        return
    if changed.start_ms < model.settled.until_ms or model.settled.until_ms > all_days[-1] * DAY_MS:
        model = replace(model, settled=Checkpoint())
    model = replace(model, data_until_ms=_span_of(all_days).end_ms)
    windows = _windows(all_days, model.settled.until_ms, method.LEARNING_DAYS)
    stretches = (mains_around(window.seen) for window in windows)
    settled, usages = model.settled, []
    for window, (mains, supply) in zip(
        windows, _prepared_ahead(stretches, settled.supply, method, settings, ahead), strict=True
    ):
        model = _learn(mains, replace(model, supply=supply), method, settings)
        memory = model.memory if _can_be_split(mains) else model.settled.memory
        model = replace(model, settled=Checkpoint(window.own.end_ms, supply, memory))
        usages.append(_usage(mains, window.own, model, method, settings))
        if window.is_settled:
            settled = model.settled
            yield Instalment(model, usages.pop(), Span(window.own.end_ms, model.data_until_ms))
    yield Instalment(replace(model, settled=settled), Usage.join(usages), None)


def _prepared_ahead(
    stretches: Iterable[Mains], supply: Supply, method: Method, settings: Settings, ahead: int
) -> Iterator[tuple[Mains, Supply]]:
    waiting: deque[tuple[Mains, Supply, Future[object] | None]] = deque()
    prepare = getattr(method, "prepare", None) if ahead else None

    def next_ready() -> tuple[Mains, Supply]:
        mains, its_supply, work = waiting.popleft()
        if work:
            work.result()
        return mains, its_supply

    with ThreadPoolExecutor(max(ahead, 1)) as pool:
        for mains in stretches:
            supply = assess_supply(mains, supply)
            work = pool.submit(prepare, mains, supply, settings) if prepare and _can_be_split(mains) else None
            waiting.append((mains, supply, work))
            if len(waiting) > ahead:
                yield next_ready()
        while waiting:
            yield next_ready()


def _can_be_split(mains: Mains) -> bool:
    return len(mains.minutes) > 0 and mains.period_ms <= COARSEST_PERIOD_MS


def _span_of(days: np.ndarray) -> Span:
    return Span(int(days[0]) * DAY_MS, (int(days[-1]) + 1) * DAY_MS)


def days_in(days: Sequence[int] | np.ndarray, span: Span | None) -> np.ndarray:
    """Those of the UTC days that the span touches."""
    days = np.asarray(days, np.int64)
    return days[((days + 1) * DAY_MS > span.start_ms) & (days * DAY_MS < span.end_ms)] if span else days[:0]


def _learning_is_due(days: np.ndarray, changed: Span, model: HomeModel) -> bool:
    """Once a day, more often while a home is new, and whenever older data arrives."""
    age_ms = model.learned_until_ms - int(days[0]) * DAY_MS
    return (
        len(days) <= _YOUNG_DAYS
        or changed.end_ms - model.learned_until_ms >= min(DAY_MS, age_ms // 8)
        or changed.start_ms < model.learned_until_ms - _LATE_DATA_MS
    )


class _Window(NamedTuple):
    seen: Span  # what it learns from
    own: Span  # what it gives the results of
    is_settled: bool


def _windows(days: np.ndarray, from_ms: int, size: int) -> list[_Window]:
    """Runs of `size` days with data, one after another. The last reaches back, to be as long as the others.

    They lie in the same places however the data arrived, so the same data gives the same results.
    """
    windows = []
    for first in range(np.searchsorted(days, from_ms // DAY_MS), len(days), size):
        end = min(first + size, len(days))
        seen, own = _span_of(days[max(end - size, 0) : end]), _span_of(days[first:end])
        windows.append(_Window(seen, own, end + _SETTLED_AFTER_DAYS < len(days)))
    return windows


def _learn(mains: Mains, model: HomeModel, method: Method, settings: Settings) -> HomeModel:
    if not len(mains.minutes):
        return replace(model, notes=("There are no readings of the grid, which everything else is measured against.",))
    until_ms = int(mains.minutes["t_ms"][-1]) + MINUTE_MS
    model = replace(model, notes=(), learned_until_ms=until_ms)
    if _can_be_split(mains):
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


def _assign(mains: Mains, model: HomeModel, method: Method, settings: Settings) -> tuple[Rows, Rows]:
    if not _can_be_split(mains):
        return np.empty(0, RUN), np.empty(0, PIECE)
    return method.assign(mains, model, settings)


def _usage(mains: Mains, span: Span, model: HomeModel, method: Method, settings: Settings) -> Usage:
    runs, pieces = apply_lessons(*_assign(mains, model, method, settings), model.lessons)
    if not len(mains.minutes):
        return Usage(span, runs, pieces, Energy.join([]))
    metered_runs, metered_pieces = submeter_loads(mains, model)
    return account(mains, np.append(runs, metered_runs), np.append(pieces, metered_pieces), model.supply, span)
