"""Sending a file. It is its own spool, so batches stay in memory, and `run` may use the same config meanwhile."""

import secrets
import threading
import time
from argparse import Namespace
from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from wattsplit_edge import config, replay_file
from wattsplit_edge.errors import AgentError
from wattsplit_edge.log import Trouble
from wattsplit_edge.outbox import Outbox
from wattsplit_edge.paho_link import PahoLink
from wattsplit_edge.recorder import new_stream
from wattsplit_edge.runner import steady_ms
from wattsplit_edge.uplink import Uplink
from wattsplit_shared import wire
from wattsplit_shared.extractor import Extractor
from wattsplit_shared.tables import COLUMNS

_WINDOW = 16
_LONGEST_WAIT_MS = 2000
_BLOCK_READINGS = 2000
_BATCH_INTEGERS = 16_000  # about 20 kB


def run(options: Namespace) -> None:
    settings = config.load(options.config)
    columns = replay_file.read(options.file, _zone(options.timezone), options.unit)
    outbox, news, stream = Outbox(), threading.Event(), new_stream() | wire.REPLAY_MARK
    link = PahoLink(settings, news.set, client_suffix="-" + secrets.token_hex(3))
    uplink = Uplink(link, outbox, _WINDOW, _LONGEST_WAIT_MS)
    uplink.trouble = Trouble(quiet=True)
    payloads = batches(columns, settings.agent_id, stream)
    delivered, progress_s = 0, time.monotonic()
    try:
        while True:
            news.clear()
            uplink.tick(steady_ms())
            if uplink.refused:
                raise AgentError(uplink.trouble.message)
            payload = next(payloads, None)
            if payload:
                outbox.put(stream, outbox.end, payload)
            elif not outbox.pending:
                break
            if payload or outbox.end - outbox.backlog() != delivered:
                delivered, progress_s = outbox.end - outbox.backlog(), time.monotonic()
            elif time.monotonic() - progress_s > options.timeout:
                cause = uplink.trouble.message or "the service does not acknowledge"
                raise AgentError(f"{cause}; gave up after {options.timeout:g} s, and it is safe to replay again")
            else:
                news.wait(0.05)
    finally:
        uplink.close()
    first, last = (datetime.fromtimestamp(columns[0].t_ms[at] / 1000, UTC) for at in (0, -1))
    labels = ", ".join(column.channel.label for column in columns)
    print(
        f"The service has stored {len(columns[0].t_ms):,} readings of {labels}, one every "
        f"{columns[0].channel.period_ms / 1000:g} s, from {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} UTC."
    )
    for note in dict.fromkeys(note for column in columns for note in column.notes):
        print(note)


def batches(columns: list[replay_file.Column], agent_id: str, stream: int) -> Iterator[bytes]:
    """All channels side by side, oldest first."""
    extractors = [Extractor(column.channel) for column in columns]
    positions, sequence = [0] * len(columns), 0
    block = max(_BLOCK_READINGS // len(columns), 1)
    while True:
        ahead_ms = [one.t_ms[at + block] for one, at in zip(columns, positions) if at + block < len(one.t_ms)]
        for index, (column, extractor) in enumerate(zip(columns, extractors)):
            span = slice(positions[index], bisect_left(column.t_ms, min(ahead_ms)) if ahead_ms else len(column.t_ms))
            positions[index] = span.stop
            extractor.add_many(column.t_ms[span].tolist(), column.power_w[span].tolist())
            if not ahead_ms:
                extractor.finish()
        if not ahead_ms or sum(extractor.size() for extractor in extractors) >= _BATCH_INTEGERS:
            channels = [(extractor.channel, tables) for extractor in extractors if (tables := extractor.take())]
            for payload in _encoded(wire.Batch(agent_id, stream, sequence, channels)):
                yield payload
                sequence += 1
        if not ahead_ms:
            return


def _encoded(batch: wire.Batch) -> Iterator[bytes]:
    """The batch, in halves if it is over the limit, as wild readings at a slow pace can make it."""
    payload = wire.encode(batch)
    if len(payload) <= wire.MAX_BATCH_BYTES:
        yield payload
        return
    for half in (0, 1):
        channels = []
        for channel, tables in batch.channels:
            halves = {}
            for table, values in tables.items():
                width = len(COLUMNS[table])
                middle = len(values) // width // 2 * width
                halves[table] = values[middle:] if half else values[:middle]
            channels.append((channel, {table: values for table, values in halves.items() if len(values)}))
        for payload in _encoded(wire.Batch(batch.agent_id, batch.stream, batch.sequence, channels)):
            yield payload
            batch.sequence += 1


def _zone(name: str | None) -> tzinfo:
    try:
        return ZoneInfo(name) if name else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError):
        for zone in available_timezones():
            if zone.casefold() == str(name).casefold():
                return ZoneInfo(zone)
        raise AgentError(f"unknown time zone {name!r}: use a name such as Europe/Amsterdam") from None
