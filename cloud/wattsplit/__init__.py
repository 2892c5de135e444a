"""What each appliance uses, from one whole-house meter. docs/python.md describes this API.

`disaggregate` finds a home's appliances, `evaluate` scores methods against sub-meters, and `papers` has the
published methods step by step.
"""

import importlib
from typing import TYPE_CHECKING, Any

from wattsplit.core.errors import InputError
from wattsplit.engine.settings import Correction, Device
from wattsplit_shared import VERSION as __version__

if TYPE_CHECKING:
    from wattsplit import files, papers
    from wattsplit.python_api.comparison import evaluate
    from wattsplit.python_api.disaggregation import disaggregate
    from wattsplit.python_api.result import Result

__all__ = ["Correction", "Device", "InputError", "Result", "__version__", "disaggregate", "evaluate", "files", "papers"]

_DEFINED_IN = {"Result": "result", "disaggregate": "disaggregation", "evaluate": "comparison"}


def __getattr__(name: str) -> Any:
    """Import what needs numpy only when it is asked for, so that the command line starts at once."""
    if name in _DEFINED_IN:
        return getattr(importlib.import_module(f"wattsplit.python_api.{_DEFINED_IN[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"wattsplit.{name}")
    raise AttributeError(f"module 'wattsplit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
