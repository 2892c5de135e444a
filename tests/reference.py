"""Finding what tests need from outside the project."""

import os

import pytest

from benchmarks.stack import REFERENCE, ROOT, find_program, free_port

__all__ = ["ROOT", "free_port", "program", "reference_path"]


def reference_path(relative):
    """A file of the reference material beside the project. The test is skipped without it."""
    path = REFERENCE / relative
    if not path.exists():
        pytest.skip(f"the reference material ../shared/{relative} is absent")
    return path


def program(name):
    """An installed program. Without it the test is skipped, except in CI, where it fails."""
    try:
        return find_program(name)
    except SystemExit as missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(missing))
