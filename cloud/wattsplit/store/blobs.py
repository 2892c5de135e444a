"""A day's arrays as bytes, without loss. The first byte of each blob is its format's version."""

import zlib

import msgspec
import numpy as np

from wattsplit.core.recording import Recording, Rows, Track, as_rows
from wattsplit.engine.usage import QUARTER, Energy
from wattsplit_shared.channel import Channel

_VERSION = b"\x01"
_WIDTHS = np.array([1, 2, 4, 8])
_LIMITS = 2 ** (8 * _WIDTHS[:-1] - 1)


def pack_recording(recording: Recording) -> bytes:
    tracks = [
        (vars(track.channel), {table: _pack_table(rows) for table, rows in track.tables.items() if len(rows)})
        for track in recording.tracks.values()
    ]
    return _VERSION + zlib.compress(msgspec.msgpack.encode(tracks), 3)


def unpack_recording(blob: bytes) -> Recording:
    tracks = [
        Track(Channel(**channel), {table: _unpack_table(table, columns) for table, columns in tables.items()})
        for channel, tables in msgspec.msgpack.decode(zlib.decompress(_body(blob)))
    ]
    return Recording({track.channel.label: track for track in tracks})


def pack_energy(energy: Energy) -> bytes:
    """Not compressed, because a page may read years of it."""
    used = energy.appliance_kwh.any(axis=0)
    arrays = (energy.quarters, energy.appliance_ids[used], energy.appliance_kwh[:, used])
    return _VERSION + msgspec.msgpack.encode([array.tobytes() for array in arrays])


def unpack_energy(blob: bytes) -> Energy:
    quarters, ids, kwh = msgspec.msgpack.decode(_body(blob))
    quarters, ids = np.frombuffer(quarters, QUARTER), np.frombuffer(ids, np.int64)
    return Energy(quarters, ids, np.frombuffer(kwh).reshape(len(quarters), len(ids)))


def pack_rows(rows: Rows) -> bytes:
    """Runs or pieces. Like bytes are put together, which makes them both smaller and quicker to inflate."""
    planes = np.frombuffer(rows.tobytes(), np.uint8).reshape(-1, rows.itemsize).T
    return _VERSION + zlib.compress(planes.tobytes(), 1)


def unpack_rows(blobs: list[bytes], row_type: np.dtype) -> Rows:
    planes = [np.frombuffer(zlib.decompress(_body(blob)), np.uint8).reshape(row_type.itemsize, -1) for blob in blobs]
    return np.ascontiguousarray(np.hstack(planes).T).reshape(-1).view(row_type) if planes else np.empty(0, row_type)


def _body(blob: bytes) -> memoryview:
    if blob[:1] != _VERSION:
        raise ValueError(f"stored data has format {blob[0]}, which a later release of wattsplit wrote")
    return memoryview(blob)[1:]


def _pack_table(rows: Rows) -> list[tuple[int, int, bytes]]:
    """For each column: its first value, and its differences in the narrowest integers that hold them."""
    values = np.ascontiguousarray(rows).view(np.int64).reshape(len(rows), -1).T
    steps = np.diff(values, prepend=values[:, :1])
    widths = _WIDTHS[np.searchsorted(_LIMITS, np.abs(steps).max(axis=1), side="right")].tolist()
    return [
        (first, width, column.astype(f"<i{width}").tobytes())
        for first, width, column in zip(values[:, 0].tolist(), widths, steps, strict=True)
    ]


def _unpack_table(table: int, columns: list[tuple[int, int, bytes]]) -> Rows:
    steps = np.array([np.frombuffer(data, f"<i{width}") for _, width, data in columns], np.int64)
    steps[:, 0] = [first for first, _, _ in columns]
    return as_rows(table, steps.cumsum(axis=1).T)
