"""What the wire carries, as arrays. It is all that the engine ever sees, from a file or from an agent."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from wattsplit.core.span import MINUTE_MS, Span
from wattsplit_shared.channel import GRID, WHOLE, Channel
from wattsplit_shared.tables import COLUMNS, COUNTERS, MINUTES, SAMPLES
from wattsplit_shared.wire import Batch

Rows: TypeAlias = NDArray[Any]  # a structured array
ROW_TYPES = {table: np.dtype([(name, np.int64) for name in names]) for table, names in COLUMNS.items()}
_SUMMED = ("import_j", "export_j", "readings")  # the columns of a minute that grow with the time covered


def as_rows(table: int, flat_values: Any) -> Rows:
    return np.ascontiguousarray(flat_values, dtype=np.int64).reshape(-1).view(ROW_TYPES[table])


def rows_between(rows: Rows, span: Span) -> Rows:
    first, last = np.searchsorted(rows["t_ms"], span)
    return rows[first:last]


@dataclass(frozen=True)
class Track:
    """One channel's tables (see `wattsplit_shared.tables`), each in time order."""

    channel: Channel
    tables: dict[int, Rows]

    def __getitem__(self, table: int) -> Rows:
        return self.tables[table] if table in self.tables else np.empty(0, ROW_TYPES[table])


@dataclass(frozen=True)
class Recording:
    """A home's tracks by channel label."""

    tracks: dict[str, Track]

    @classmethod
    def from_batches(cls, batches: Iterable[Batch]) -> "Recording":
        """Join the batches of one stream, given in any order."""
        channels: dict[str, Channel] = {}
        pieces: dict[str, dict[int, list[Sequence[int]]]] = {}
        for batch in batches:
            for channel, tables in batch.channels:
                channels[channel.label] = channel
                for table, values in tables.items():
                    pieces.setdefault(channel.label, {}).setdefault(table, []).append(values)
        return cls(
            {
                label: Track(
                    channels[label],
                    {table: _in_order(as_rows(table, list(chain(*parts)))) for table, parts in tables.items()},
                )
                for label, tables in pieces.items()
            }
        )

    @classmethod
    def join(cls, parts: Iterable["Recording"]) -> "Recording":
        """Put together parts that do not compete: pieces of one source, or different days."""
        return cls({label: _join(tracks) for label, tracks in _by_label(parts).items()})

    @classmethod
    def merge(cls, sources: Iterable["Recording"]) -> "Recording":
        """Put together sources that may overlap, earliest first, so that nothing counts twice."""
        return cls({label: _merge(tracks) for label, tracks in _by_label(sources).items()})

    def between(self, span: Span) -> "Recording":
        return _of_tracks(
            Track(track.channel, {table: rows_between(rows, span) for table, rows in track.tables.items()})
            for track in self.tracks.values()
        )

    def without(self, span: Span) -> "Recording":
        """All but a span of whole minutes."""

        def outside(table: int, rows: Rows) -> Rows:
            return _kept(table, rows, (rows["t_ms"] < span.start_ms) | (rows["t_ms"] >= span.end_ms))

        return _of_tracks(
            Track(track.channel, {table: outside(table, rows) for table, rows in track.tables.items()})
            for track in self.tracks.values()
        )

    def outranked_by(self, better: "Recording") -> "Recording":
        """What still counts: only the time for which the better source has no readings.

        A source's channels make sense only together. So a phase gives way wherever its total does, and every channel
        wherever the grid does.
        """
        tracks = []
        for track in self.tracks.values():
            total = Channel(track.channel.role, WHOLE, track.channel.name).label
            for label in sorted({total, *({GRID} & self.tracks.keys())} & better.tracks.keys()):
                track = _uncovered(track, better.tracks[label][MINUTES])
            tracks.append(track)
        return _of_tracks(tracks)

    def extent(self) -> Span | None:
        """From the first minute with data to the end of the last."""
        times = [track[MINUTES]["t_ms"] for track in self.tracks.values() if len(track[MINUTES])]
        if not times:
            return None
        return Span(int(min(t_ms[0] for t_ms in times)), int(max(t_ms[-1] for t_ms in times)) + MINUTE_MS)


def _of_tracks(tracks: Iterable[Track]) -> Recording:
    return Recording({track.channel.label: track for track in tracks if any(map(len, track.tables.values()))})


def _by_label(recordings: Iterable[Recording]) -> dict[str, list[Track]]:
    tracks: dict[str, list[Track]] = {}
    for recording in recordings:
        for label, track in recording.tracks.items():
            tracks.setdefault(label, []).append(track)
    return tracks


def _in_order(rows: Rows) -> Rows:
    """Sorted by time, with the first row of each time."""
    if (np.diff(rows["t_ms"]) > 0).all():
        return rows
    return rows[np.unique(rows["t_ms"], return_index=True)[1]]


def _stack(table: int, parts: Iterable[Rows]) -> Rows:
    # As plain integers, because numpy compares structured types again for every part.
    return as_rows(table, np.concatenate([np.ascontiguousarray(part).view(np.int64) for part in parts]))


def _join(tracks: list[Track]) -> Track:
    if len(tracks) == 1:
        return tracks[0]
    tables = {table for track in tracks for table in track.tables}
    return Track(
        tracks[-1].channel, {table: _in_order(_stack(table, (track[table] for track in tracks))) for table in tables}
    )


def _merge(tracks: list[Track]) -> Track:
    """Each minute goes to the source that covers most of it; others add only the parts that it lacks."""
    if len(tracks) == 1:
        return tracks[0]
    minutes = _stack(MINUTES, (track[MINUTES] for track in tracks))
    lengths = [len(track[MINUTES]) for track in tracks]
    source = np.repeat(np.arange(len(tracks)), lengths)
    # A minute held from a slow log's row is covered, yet says less than a minute that has readings of its own.
    order = np.lexsort((source, -minutes["covered_ms"], minutes["readings"] == 0, minutes["t_ms"]))
    minutes = minutes[order]
    is_owner = np.diff(minutes["t_ms"], prepend=-1) > 0
    owned, owner_of = minutes[is_owner], np.cumsum(is_owner) - 1
    counts = is_owner.copy()
    for rival in np.flatnonzero(~is_owner & (owned["covered_ms"][owner_of] < MINUTE_MS)):
        counts[rival] = _add_missing_part(owned[owner_of[rival]], minutes[rival])

    counts_by_row = counts[np.argsort(order)]
    counts_by_track = np.split(counts_by_row, np.cumsum(lengths)[:-1])
    owned_ms = np.ascontiguousarray(owned["t_ms"])  # or each search would copy it
    tables = {MINUTES: owned}
    for table in {table for track in tracks for table in track.tables} - {MINUTES}:
        parts = []
        for track, its_counts in zip(tracks, counts_by_track, strict=True):
            minute_ms = track[table]["t_ms"] // MINUTE_MS * MINUTE_MS
            keep = _is_among(minute_ms, track[MINUTES]["t_ms"][its_counts]) | ~_is_among(minute_ms, owned_ms)
            parts.append(track[table] if table == COUNTERS else _kept(table, track[table], keep))
        tables[table] = _in_order(_stack(table, parts))
    return Track(min((track.channel for track in tracks), key=lambda channel: channel.period_ms), tables)


def _is_among(t_ms: NDArray[np.int64], sorted_ms: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Unlike `np.isin`, it costs next to nothing when a few times are sought among years of minutes."""
    return np.searchsorted(sorted_ms, t_ms, side="right") > np.searchsorted(sorted_ms, t_ms)


def _kept(table: int, rows: Rows, keep: NDArray[np.bool_]) -> Rows:
    if table == SAMPLES:
        rows = rows.copy()
        rows["starts"][1:] |= ~keep[:-1]
    return rows[keep]


def _uncovered(track: Track, taken: Rows) -> Track:
    """The track outside the time that the minutes in `taken` cover."""
    if not len(taken):
        return track
    from_ms = taken["t_ms"] + taken["offset_ms"]
    until_ms = from_ms + taken["covered_ms"]
    tables = {}
    for table in track.tables.keys() - {MINUTES}:
        t_ms = track[table]["t_ms"]
        row = np.searchsorted(from_ms, t_ms, side="right") - 1
        tables[table] = _kept(table, track[table], (row < 0) | (t_ms >= until_ms[row]))

    # A minute that both have keeps its part before or after the taken part, whichever is longer.
    minutes = track[MINUTES].copy()
    _, own, rival = np.intersect1d(minutes["t_ms"], taken["t_ms"], assume_unique=True, return_indices=True)
    shared = minutes[own]
    start_ms = shared["t_ms"] + shared["offset_ms"]
    before_ms = np.clip(from_ms[rival] - start_ms, 0, shared["covered_ms"])
    after_ms = np.clip(start_ms + shared["covered_ms"] - until_ms[rival], 0, shared["covered_ms"])
    left_ms = np.maximum(before_ms, after_ms)
    # Where both sources read the same meter, the energy that is left is exactly the difference.
    adds_up = left_ms + taken["covered_ms"][rival] == shared["covered_ms"]
    lowest_j, highest_j = (shared[column] * left_ms / 10_000 for column in ("min_dw", "max_dw"))
    left_j = {column: shared[column] - taken[column][rival] for column in ("import_j", "export_j")}
    net_j = left_j["import_j"] - left_j["export_j"]
    is_same_meter = adds_up & (net_j >= lowest_j - 1) & (net_j <= highest_j + 1) & (np.minimum(*left_j.values()) >= 0)
    for column in _SUMMED:
        by_time = np.rint(shared[column] * left_ms / shared["covered_ms"])
        shared[column] = np.where(is_same_meter, left_j.get(column, by_time), by_time)
    shared["offset_ms"] += np.where(after_ms > before_ms, shared["covered_ms"] - after_ms, 0)
    shared["covered_ms"] = left_ms
    minutes[own] = shared
    return Track(track.channel, {**tables, MINUTES: minutes[minutes["covered_ms"] > 0]})


def _add_missing_part(owner: Any, rival: Any) -> bool:
    """Add to the owner's row, in place, the share of the rival's that lies before or after it."""
    owner_end_ms, rival_end_ms = owner["offset_ms"] + owner["covered_ms"], rival["offset_ms"] + rival["covered_ms"]
    overlap_ms = max(min(owner_end_ms, rival_end_ms) - max(owner["offset_ms"], rival["offset_ms"]), 0)
    extra_ms = min(rival["covered_ms"] - overlap_ms, MINUTE_MS - owner["covered_ms"])
    if extra_ms <= 0 or rival["offset_ms"] == owner["offset_ms"]:
        return False
    for column in _SUMMED:
        owner[column] += round(rival[column] * extra_ms / rival["covered_ms"])
    owner["covered_ms"] += extra_ms
    owner["offset_ms"] = min(owner["offset_ms"], rival["offset_ms"])
    owner["min_dw"], owner["max_dw"] = min(owner["min_dw"], rival["min_dw"]), max(owner["max_dw"], rival["max_dw"])
    return True
