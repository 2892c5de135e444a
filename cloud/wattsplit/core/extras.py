"""The libraries that are too large to install for everyone. The names are those of the extras in pyproject.toml."""

from importlib.util import find_spec
from typing import Literal

from wattsplit.core.errors import InputError

_IMPORTS_OF = {"hdf5": ("h5py", "hdf5plugin"), "plots": ("matplotlib",)}


def require_extra(extra: Literal["hdf5", "plots"], needed_by: str) -> None:
    """Raise an InputError that says what to install, unless it is installed."""
    if not all(map(find_spec, _IMPORTS_OF[extra])):
        raise InputError(f'{needed_by} needs an optional part of wattsplit: pip install "wattsplit[{extra}]"')
