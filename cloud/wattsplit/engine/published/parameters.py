"""The ranges of the methods' parameters."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from wattsplit.core.errors import InputError
from wattsplit.engine.settings import Settings


class Range(NamedTuple):
    low: float
    high: float
    whole: bool = False


def check_parameters(settings: Settings, ranges: Mapping[str, Range]) -> None:
    for name, value in settings.parameters.items():
        if name not in ranges:
            raise InputError(f"{settings.method} has no parameter {name!r}: use one of {', '.join(ranges)}")
        low, high, whole = ranges[name]
        is_number = isinstance(value, int | float | np.integer | np.floating)
        if not is_number or not low <= value <= high or (whole and value % 1):
            kind = "a whole number" if whole else "a number"
            raise InputError(
                f"{name} = {value!r} is out of range: {settings.method} needs {kind} from {low:g} to {high:g}"
            )
