"""Corrections that move runs."""

from dataclasses import replace


def take_lessons(read, lessons, model, settings):
    return replace(model, taught=tuple(lesson.id for lesson in lessons))
