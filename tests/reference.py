"""Finding what tests need from outside the project."""

import os
import shutil
import socket
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
_PROGRAM_FOLDERS = [ROOT / ".tools/bin", "/usr/sbin", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)]


def reference_path(relative):
    """A file of the reference material beside the project. The test is skipped without it."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"the reference material ../shared/{relative} is absent")
    return path


def program(name):
    """An installed program. Without it the test is skipped, except in CI, where it fails."""
    path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, _PROGRAM_FOLDERS)]))
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
