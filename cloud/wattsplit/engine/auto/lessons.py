"""Corrections that move runs."""

from dataclasses import replace


def take_lessons(read, model, settings):
    return replace(model, taught=tuple(lesson.id for lesson in settings.corrections if lesson.teaches))
