"""Files that survive a power cut, with what both CPython and MicroPython have."""

import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_fsync = getattr(os, "fsync", None)  # a board's file system commits when the file is closed


def write(path: str, mode: str, data: bytes) -> None:
    with open(path, mode) as file:
        file.write(data)
        file.flush()
        if _fsync:
            _fsync(file.fileno())


def sync_folder(path: str) -> None:
    """Make a new file's name as durable as its contents."""
    if _fsync:
        unix: "Any" = os
        descriptor = unix.open(path, unix.O_RDONLY)
        try:
            _fsync(descriptor)
        finally:
            unix.close(descriptor)


def save_json(path: str, value: "dict[str, Any]") -> None:
    write(path + ".new", "wb", json.dumps(value).encode())
    os.rename(path + ".new", path)


def load_json(path: str) -> "dict[str, Any]":
    """Empty if the file is missing or damaged."""
    try:
        with open(path) as file:
            value = json.load(file)
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}
