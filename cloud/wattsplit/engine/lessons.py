"""Corrections that move runs, applied to the run in question and to its like, whatever the method."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wattsplit.core.arrays import Floats
from wattsplit.core.recording import Rows
from wattsplit.core.span import HOUR_MS, MINUTE_MS, Span
from wattsplit.engine.model import CONFIDENT, HomeModel, Lesson
from wattsplit.engine.settings import Correction, Settings

# Runs are alike within these widths, in the logarithms of watts and seconds.
_WIDTHS = np.array([0.07, 1.0])
_TYPICAL = 0.75  # a run this near its appliance's middle stands for all of that appliance's runs of its size
_LABEL_WAITS_MS = 14 * HOUR_MS  # for a run that may still be going on

# The runs that start in a span, and the time up to which there is data.
RunFinder = Callable[[Span], tuple[Rows, int]]


def take_lessons(find_runs: RunFinder, model: HomeModel, settings: Settings) -> HomeModel:
    """Turn corrections into lessons. A label whose run has not arrived or ended yet is tried again next time."""
    known = {lesson.correction_id: lesson for lesson in model.lessons}
    corrections = [correction for correction in settings.corrections if correction.teaches]
    lessons = (known.get(correction.id) or _lesson(correction, find_runs, model) for correction in corrections)
    return replace(model, lessons=tuple(filter(None, lessons)), taught=tuple(one.id for one in corrections))


def _lesson(correction: Correction, find_runs: RunFinder, model: HomeModel) -> Lesson | None:
    span = Span(correction.start_ms or 0, correction.end_ms or 0)
    watts, splits = correction.watts or 0.0, correction.kind == "split"
    lesson = Lesson(correction.id, correction.destination_id, *span, watts, correction.appliance_id, splits)
    if correction.kind != "label":
        return lesson
    runs, data_until_ms = find_runs(span.widened(MINUTE_MS))
    if not len(runs):
        return replace(lesson, watts=0.0) if data_until_ms > span.end_ms + _LABEL_WAITS_MS else None
    run = runs[np.argmin(np.abs(runs["watts"] - correction.watts)) if correction.watts else np.argmax(runs["watts"])]
    lesson = replace(lesson, start_ms=int(run["start_ms"]), end_ms=int(run["end_ms"]), watts=float(run["watts"]))
    owner = next((appliance for appliance in model.appliances if appliance.id == run["appliance_id"]), None)
    if owner and correction.target_id is None and (owner.type == correction.type or owner.confidence < CONFIDENT):
        return replace(lesson, identifies_id=owner.id)
    return replace(lesson, source_id=owner.id if owner else None)


def apply_lessons(runs: Rows, pieces: Rows, lessons: tuple[Lesson, ...]) -> tuple[Rows, Rows]:
    """Give each run to the nearest lesson that claims it. Runs and pieces with an id below 1 are then dropped."""
    new_ids, nearest = runs["appliance_id"].copy(), np.full(len(runs), np.inf)
    signatures = _signature(runs["watts"], runs["end_ms"] - runs["start_ms"])
    for lesson in lessons:
        if lesson.watts and lesson.identifies_id is None and len(runs):
            distance = _claim(lesson, runs, signatures)
            claimed = np.isfinite(distance) & (distance <= nearest)
            new_ids[claimed], nearest[claimed] = lesson.appliance_id, distance[claimed]
    runs, pieces, moved = runs.copy(), pieces.copy(), np.flatnonzero(new_ids != runs["appliance_id"])
    pieces = pieces[np.argsort(pieces["start_ms"])] if len(moved) else pieces
    old_ids, start_ms = pieces["appliance_id"].copy(), pieces["start_ms"].copy()
    for run, new_id in zip(runs[moved], new_ids[moved], strict=True):
        during = slice(*np.searchsorted(start_ms, [run["start_ms"], run["end_ms"]]))
        pieces["appliance_id"][during][old_ids[during] == run["appliance_id"]] = new_id
    runs["appliance_id"] = new_ids
    return runs[new_ids > 0], pieces[pieces["appliance_id"] > 0]


def _signature(watts: Floats, duration_ms: np.ndarray) -> Floats:
    return np.column_stack([np.log(np.maximum(watts, 0) + 80), np.log(duration_ms / 1000 + 30)]) / _WIDTHS


def _claim(lesson: Lesson, runs: Rows, signatures: Floats) -> Floats:
    """Each run's distance from the lesson's, or infinity where the lesson does not apply."""
    example = _signature(np.array([lesson.watts]), np.array([lesson.end_ms - lesson.start_ms]))[0]
    distance = np.linalg.norm(signatures - example, axis=1)
    owners, same_size = np.maximum(runs["appliance_id"], 0), np.abs(signatures[:, 0] - example[0]) < 1.5
    claimed = (distance < 1.5) & (owners == 0)
    usual = {
        key: np.median(signatures[same_size & (owners == key)], axis=0) for key in np.unique(owners[same_size]) if key
    }
    source = lesson.source_id if lesson.source_id in usual else None
    for key, middle in usual.items():
        own = same_size & (owners == key)
        if key == source and not lesson.splits and np.linalg.norm(middle - example) < _TYPICAL:
            claimed |= own
        elif key == source or source is None:
            claimed |= own & (distance < 1.5) & (distance < np.linalg.norm(signatures - middle, axis=1))
    overlap_ms = np.minimum(runs["end_ms"], lesson.end_ms) - np.maximum(runs["start_ms"], lesson.start_ms)
    itself = same_size & (
        2 * overlap_ms > np.maximum(runs["end_ms"] - runs["start_ms"], lesson.end_ms - lesson.start_ms)
    )
    return np.where(itself, -1.0, np.where(claimed, distance, np.inf))
