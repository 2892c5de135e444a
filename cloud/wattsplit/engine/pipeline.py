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
from wattsplit.engine.estimates import can_estimate, coarse_note, estimated, measured_ratings_w
from wattsplit.engine.judge.sitting import Judge
from wattsplit.engine.mains import COARSEST_PERIOD_MS, Mains
from wattsplit.engine.methods import Method, load_method
from wattsplit.engine.model import Checkpoint, HomeModel, Review, Supply, Verdict
from wattsplit.engine.scene import Scene
from wattsplit.engine.settings import DEFAULT_METHOD, Settings
from wattsplit.engine.supply import assess_supply, supply_notes
from wattsplit.engine.teaching.applying import taught_loads
from wattsplit.engine.teaching.lessons import checksum, has_news, heeded, outline, tidied
from wattsplit.engine.teaching.study import studied
from wattsplit.engine.teaching.switches import SwitchReader
from wattsplit.engine.teaching.view import View
from wattsplit.engine.usage import PIECE, RUN, Energy, Usage

_YOUNG_DAYS = 2
_SETTLED_AFTER_DAYS = 3  # by then late batches have come, and the judge of readings has seen what follows
_LATE_DATA_MS = 6 * HOUR_MS
_LABEL_WAITS_MS = 14 * HOUR_MS  # for a run that may still be going on
_NO_PIECES = np.empty(0, PIECE)

Reader = Callable[[Span], Recording]


@dataclass(frozen=True)
class Instalment:
    """A piece of work to store in one go. To stop here and resume later, pass `remaining` as `changed`."""

    model: HomeModel
    usage: Usage | None  # whole UTC days: it replaces all that is stored for its span
    remaining: Span | None


def update(
    read: Reader,
    days: Sequence[int],
    changed: Span | None,
    model: HomeModel,
    settings: Settings,
    ahead: int = 0,
    read_switches: SwitchReader = lambda span: {},
) -> Iterator[Instalment]:
    """Take in new data, new corrections or another method, a few weeks at a time.

    `read` gives the home's merged recording in a span, and `days` lists in order every UTC day with data, counted
    from 1970. `changed` spans the data that arrived since the last update. A new home starts from `HomeModel()`.
    To analyse everything again and keep the appliances' ids, pass the whole history as `changed`.
    `ahead` is how many later steps other threads may work on meanwhile.

    A lesson that is drawn from later days has the earlier ones worked out a second time.
    """
    judge, method = Judge(read, days, model.verdict, settings.trust_sign), load_method(settings)
    changed = judge.reopened(changed)

    def view_around(span: Span) -> View:
        span = span.widened(max(method.CONTEXT_MS, ALWAYS_ON_LOOKBACK_MS))
        return View.of(judge.read(span), read_switches(span) if settings.switched else {}, settings)

    all_days, model = np.asarray(days, np.int64), replace(model, verdict=Verdict())
    while len(all_days):
        for step in _instalments(view_around, all_days, changed, model, method, settings, ahead):
            yield replace(step, model=replace(step.model, verdict=judge.verdict))
            model, changed = step.model, step.remaining
        if changed is None:
            return


def _instalments(
    view_around: Callable[[Span], View],
    days: np.ndarray,
    changed: Span | None,
    model: HomeModel,
    method: Method,
    settings: Settings,
    ahead: int,
) -> Iterator[Instalment]:
    if model.method != settings.method:
        model, changed = model.for_method(settings.method), _span_of(days)
    before, model = model, replace(tidied(model, settings), taught=tuple(one.id for one in heeded(settings)))
    if is_taught := model.taught != before.taught:
        model = replace(model, review=Review(model.review.applied, is_due=True))
        changed = _hull(changed, _to_study(before.taught, settings, _span_of(days)))
    stale = days_in(days, changed and changed.widened(method.CONTEXT_MS))
    if changed is None or not len(stale):
        yield Instalment(model, None, None)
        return

    if not (is_taught or _learning_is_due(days, changed, model) or _awaits_a_run(changed, model, settings)):
        view = view_around(_span_of(stale))
        # Estimates need their whole window.
        if not (has_news(view, model, settings) or view.mains.is_coarse.any()):
            yield Instalment(
                model, _usage(view, _look(view.mains, model, method, settings), _span_of(stale), model, settings), None
            )
            return
    if changed.start_ms < model.settled.until_ms or model.settled.until_ms > days[-1] * DAY_MS:
        model = replace(model, settled=Checkpoint())
    model = replace(model, data_until_ms=_span_of(days).end_ms)
    windows = _windows(days, model.settled.until_ms, method.LEARNING_DAYS)
    if windows[0].is_first:  # days may have been removed
        still_there = tuple(one for one in model.estimated_uses if one.window_ms // DAY_MS in days)
        model = replace(model, estimated_uses=still_there)
    views = _prepared_ahead(
        (view_around(window.seen) for window in windows), model.settled.supply, method, settings, ahead
    )
    settled, usages = model.settled, []
    for window, (view, supply) in zip(windows, views, strict=True):
        model, scene, estimates = _learn_window(view, window, replace(model, supply=supply), method, settings)
        memory = model.memory if _can_be_split(view.mains) else model.settled.memory
        model = replace(model, settled=Checkpoint(window.own.end_ms, supply, memory))
        usages.append(_usage(view, scene, window.own, model, settings, estimates))
        if window.is_settled:
            settled = model.settled
            yield Instalment(model, usages.pop(), Span(window.own.end_ms, model.data_until_ms))
    review = model.review
    repeats = review.is_due and not review.is_repeat and review.applied != _checksum(model)
    model = replace(model, settled=settled, review=Review(review.applied, is_repeat=repeats))
    yield Instalment(model, Usage.join(usages), _span_of(days) if repeats else None)


def _to_study(taught: tuple[int, ...], settings: Settings, history: Span) -> Span:
    """New labels are studied where they lie. Any other change in the corrections concerns the whole history."""
    corrections = heeded(settings)
    new = [one for one in corrections if one.id not in taught and one.teaches]
    if not new or any(one.kind != "label" for one in new) or not set(taught) <= {one.id for one in corrections}:
        return history
    return Span(min(history.end_ms - 1, *(one.start_ms or 0 for one in new)), history.end_ms)


def _hull(first: Span | None, second: Span) -> Span:
    return Span(min(first.start_ms, second.start_ms), max(first.end_ms, second.end_ms)) if first else second


def _awaits_a_run(changed: Span, model: HomeModel, settings: Settings) -> bool:
    """Whether a label's run may be in the new data: it had not arrived, or not ended, when the label was made."""
    found = {lesson.correction_id for lesson in model.lessons if lesson.watts}
    waiting = (one for one in settings.corrections if one.kind == "label" and one.id not in found)
    return any(
        (one.start_ms or 0) < changed.end_ms and changed.start_ms < (one.end_ms or 0) + _LABEL_WAITS_MS
        for one in waiting
    )


def _learn_window(
    view: View, window: "_Window", model: HomeModel, method: Method, settings: Settings
) -> tuple[HomeModel, Scene, Rows]:
    """The model, what the method found, and the pieces that were estimated from coarse readings."""

    def learn_and_look(mains: Mains, model: HomeModel) -> tuple[HomeModel, Scene]:
        model = _learn(mains, model, method, settings)
        return model, _look(mains, model, method, settings)

    before, (model, scene) = model, learn_and_look(view.mains, model)
    model = studied(view, scene, window.own, window.is_first, model, settings, learn_and_look)
    estimates = _NO_PIECES
    if settings.method == DEFAULT_METHOD:
        model, estimates = estimated(view.mains, window.own, model, settings)
    review, is_news = model.review, (outline(model), _hints(model)) != (outline(before), _hints(before))
    is_due = review.is_due or window.is_first or window.is_settled or is_news
    review = Review(_checksum(model) if window.is_first else review.applied, is_due, review.is_repeat)
    return replace(model, review=review), scene, estimates


def _hints(model: HomeModel) -> tuple[float, ...]:
    """What fine readings tell the estimates for earlier, coarse ones."""
    return measured_ratings_w(model) if model.estimated_uses else ()


def _checksum(model: HomeModel) -> int:
    return checksum(model) + round(sum(_hints(model)))


def _prepared_ahead(
    views: Iterable[View], supply: Supply, method: Method, settings: Settings, ahead: int
) -> Iterator[tuple[View, Supply]]:
    waiting: deque[tuple[View, Supply, Future[object] | None]] = deque()
    prepare = getattr(method, "prepare", None) if ahead else None

    def next_ready() -> tuple[View, Supply]:
        view, its_supply, work = waiting.popleft()
        if work:
            work.result()
        return view, its_supply

    with ThreadPoolExecutor(max(ahead, 1)) as pool:
        for view in views:
            mains = view.mains
            supply = assess_supply(mains, supply)
            work = pool.submit(prepare, mains.fine, supply, settings) if prepare and _can_be_split(mains) else None
            waiting.append((view, supply, work))
            if len(waiting) > ahead:
                yield next_ready()
        while waiting:
            yield next_ready()


def _can_be_split(mains: Mains) -> bool:
    return not mains.is_coarse.all() and mains.fine.period_ms <= COARSEST_PERIOD_MS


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
    is_first: bool
    is_settled: bool


def _windows(days: np.ndarray, from_ms: int, size: int) -> list[_Window]:
    """Runs of `size` days with data, one after another. The last reaches back, to be as long as the others.

    They lie in the same places however the data arrived, so the same data gives the same results.
    """
    windows = []
    for first in range(np.searchsorted(days, from_ms // DAY_MS), len(days), size):
        end = min(first + size, len(days))
        seen, own = _span_of(days[max(end - size, 0) : end]), _span_of(days[first:end])
        windows.append(_Window(seen, own, first == 0, end + _SETTLED_AFTER_DAYS < len(days)))
    return windows


def _learn(mains: Mains, model: HomeModel, method: Method, settings: Settings) -> HomeModel:
    if not len(mains.minutes):
        note = "The latest days have no usable readings of the grid, which everything else is measured against."
        return replace(model, notes=(note,))
    until_ms = int(mains.minutes["t_ms"][-1]) + MINUTE_MS
    model = replace(model, notes=(), learned_until_ms=until_ms)
    if _can_be_split(mains):
        model = method.learn(mains.fine, model, settings)
    else:
        is_estimated = settings.method == DEFAULT_METHOD and can_estimate(mains)
        model = replace(model, notes=(coarse_note(mains.period_ms, is_estimated),))
    notes = [*model.notes, *supply_notes(model.supply)]
    if mains.grid.channel.apparent:
        source = "comes from its counter" if (mains.power_factor != 1).any() else "is overstated by the power factor"
        notes.append(f"The meter gives apparent power (VA), so appliances' watts are approximate. Energy {source}.")
    return replace(model, notes=tuple(notes))


def _look(mains: Mains, model: HomeModel, method: Method, settings: Settings) -> Scene:
    if not _can_be_split(mains):
        return Scene.of_runs(mains, np.empty(0, RUN), np.empty(0, PIECE))
    if look := getattr(method, "look", None):
        return look(mains.fine, model, settings)
    return Scene.of_runs(mains, *method.assign(mains.fine, model, settings))


def _usage(
    view: View, scene: Scene, span: Span, model: HomeModel, settings: Settings, estimates: Rows = _NO_PIECES
) -> Usage:
    if not len(view.mains.minutes):
        return Usage(span, scene.runs, scene.pieces, Energy.join([]))
    runs, pieces = taught_loads(view, scene, model, settings)
    return account(view.mains, runs, np.append(pieces, estimates), model.supply, span)
