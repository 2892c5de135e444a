"""Seeded meter readings for the tests of extraction and of the published methods."""

import numpy as np

from tests.reference import reference_path
from wattsplit.core.readings import Readings
from wattsplit.files import read_columns
from wattsplit_shared.channel import Channel
from wattsplit_shared.extractor import Extractor

START_MS = 1_700_006_400_000  # a midnight, UTC


def awkward(seed, count=1500, period_ms=3000, least_spacing_ms=100):
    """Signed power with steps, spikes and noise of every size, at an uneven pace, with gaps."""
    rng = np.random.default_rng(seed)
    spacing_ms = np.maximum(rng.normal(period_ms, period_ms / 3, count), least_spacing_ms)
    spacing_ms[rng.random(count) < 0.01] = max(3 * period_ms, 60_000) * rng.choice([1.0, 1.01, 40.0])
    steps_w = (rng.random(count) < 0.06) * rng.choice([25, 80, 2000], count) * rng.normal(size=count)
    noise_w = np.repeat(rng.choice([0.5, 4, 15], count), 100)[:count] * rng.normal(size=count)
    power_w = (np.cumsum(steps_w) + noise_w + (rng.random(count) < 0.01) * 900).round(1)
    t_ms = START_MS + np.cumsum(spacing_ms.astype(np.int64))
    return Readings(Channel(period_ms=period_ms), t_ms, power_w, rng.normal(0, 50, count).round(1))


def steady(power_w, period_ms=3000, start_ms=START_MS, **channel):
    t_ms = start_ms + period_ms * np.arange(len(power_w))
    return Readings(Channel(period_ms=period_ms, **channel), t_ms, np.asarray(power_w, float))


def part(readings, rows):
    return Readings(readings.channel, readings.t_ms[rows], readings.power_w[rows])


def cycling(days, watts, every_s, for_s, period_s=10, first_s=100):
    t_s = np.arange(0, days * 86_400, period_s) - first_s
    return watts * ((t_s >= 0) & (t_s % every_s < for_s)).astype(float)


def real(name, rows):
    t_ms, columns = read_columns(reference_path(f"homes/{name}/data.parquet"))
    known = np.flatnonzero(~np.isnan(columns["mains"]))[:rows]
    return Readings(Channel(period_ms=int(np.median(np.diff(t_ms)))), t_ms[known], columns["mains"][known])


def streamed(readings, take_every=10**9):
    """What an agent's extractor hands over, take by take."""
    extractor, takes = Extractor(readings.channel), []
    reactive_var = np.zeros(len(readings.t_ms)) if readings.reactive_var is None else readings.reactive_var
    for i, reading in enumerate(
        zip(readings.t_ms.tolist(), readings.power_w.tolist(), reactive_var.tolist(), strict=True)
    ):
        extractor.add(*reading)
        if i % take_every == take_every - 1:
            takes.append(extractor.take())
    extractor.finish()
    return [*takes, extractor.take()]


def joined(takes):
    """Flat lists of integers by table."""
    tables = {}
    for take in takes:
        for table, values in take.items():
            tables.setdefault(table, []).extend(values)
    return tables


def flat(track):
    return {table: rows.view(np.int64).tolist() for table, rows in track.tables.items() if len(rows)}
