"""Numbered records in append-only files. Nothing is rewritten, which spares SD cards and flash.

A file is named after its first record's number, with the format's version as its suffix. A record is a CRC-32, a
length and the data, so one that a power cut tore is recognised, and the next starts a new file.
"""

import binascii
import os
import struct

from wattsplit_edge import disk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO

_SUFFIX = ".v1"
_FRAME = "<II"
_FRAME_BYTES = 8
_MAX_RECORD_BYTES = 70_000
BLOCK_BYTES = 4096


class Segments:
    def __init__(self, folder: str, segment_bytes: int) -> None:
        """Opening writes nothing, so `status` may look while the agent runs."""
        self._folder = folder
        self._segment_bytes = segment_bytes
        names = [name[: -len(_SUFFIX)] for name in os.listdir(folder) if name.endswith(_SUFFIX)]
        self.firsts = sorted(int(name) for name in names if name.isdigit())
        self._sizes = [os.stat(self._path(first))[6] for first in self.firsts]
        self.end = 0
        self._intact = False  # whether the last file ends with a whole record
        self._cursor = (-1, 0, 0)  # file, number and offset of the record after the one last read
        if self.firsts:
            self._find_end()

    def disk_bytes(self) -> int:
        return sum(-(-size // BLOCK_BYTES) * BLOCK_BYTES for size in self._sizes)

    def append(self, number: int, data: bytes) -> None:
        record = struct.pack(_FRAME, binascii.crc32(data), len(data)) + data
        fresh = not (self._intact and number == self.end and self._sizes[-1] + len(record) <= self._segment_bytes)
        if fresh and self.firsts[-1:] != [number]:
            self.firsts.append(number)
            self._sizes.append(0)
        self._intact = False
        disk.write(self._path(self.firsts[-1]), "wb" if fresh else "ab", record)
        if fresh:
            disk.sync_folder(self._folder)
        self._sizes[-1] = len(record) + (0 if fresh else self._sizes[-1])
        self.end, self._intact = number + 1, True

    def abandon(self, number: int) -> None:
        """Remove the file that a failed `append` began."""
        if self.firsts[-1:] == [number]:
            self._remove(-1)

    def read(self, number: int) -> "bytes | None":
        """None if the record is missing or damaged."""
        earlier = [first for first in self.firsts if first <= number]
        if not earlier:
            return None
        first = earlier[-1]
        _, at, offset = self._cursor if self._cursor[0] == first and self._cursor[1] <= number else (0, first, 0)
        try:
            with open(self._path(first), "rb") as file:
                file.seek(offset)
                for _ in range(number - at):
                    _read_record(file)
                data = _read_record(file)
                self._cursor = (first, number + 1, file.tell())
                return data
        except EOFError:
            return None
        except OSError as error:
            if error.errno not in (2, 5):  # ENOENT, EIO: anything else may pass, and must not cost a batch
                raise
            return None

    def drop_oldest(self) -> None:
        self._remove(0)

    def _remove(self, index: int) -> None:
        self._sizes.pop(index)
        self._intact = self._intact and bool(self._sizes)
        try:
            os.remove(self._path(self.firsts.pop(index)))
        except OSError:
            pass

    def _path(self, first: int) -> str:
        return f"{self._folder}/{first:010d}{_SUFFIX}"

    def _find_end(self) -> None:
        number = self.end = self.firsts[-1]
        with open(self._path(number), "rb") as file:
            try:
                while True:
                    number += 1
                    if _read_record(file) is not None:
                        self.end, self._intact = number, file.tell() == self._sizes[-1]
            except EOFError:
                pass


def _read_record(file: "BinaryIO") -> "bytes | None":
    frame = file.read(_FRAME_BYTES)
    if len(frame) < _FRAME_BYTES:
        raise EOFError
    crc, length = struct.unpack(_FRAME, frame)
    if not 0 < length <= _MAX_RECORD_BYTES:
        raise EOFError
    data = file.read(length)
    return data if binascii.crc32(data) == crc else None
