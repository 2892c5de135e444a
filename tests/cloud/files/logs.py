"""A made-up home, and ways to write it down and to measure what was read."""

import numpy as np
import pandas as pd

from tests.reference import ROOT
from wattsplit.extraction import extract
from wattsplit.files import ReadOptions, read_log
from wattsplit_shared.tables import MINUTES

SAMPLES = ROOT / "tests/samples"
START_S = 1_750_118_400  # 2025-06-17 00:00 UTC


def home(days=2, period_s=10, start_s=START_S):
    """Times, consumption and solar generation."""
    t = start_s + np.arange(0, int(days * 86_400), period_s)
    noise = np.random.default_rng(5).integers(-2, 3, len(t))
    load = 120.0 + noise + 90 * (t % 3000 < 1200) + 2000 * (t % 20_000 < 300)
    return t, load, np.round(3000 * np.maximum(-np.cos(t % 86_400 / 86_400 * 2 * np.pi), 0))


def stamps(t, zone="UTC", spelling="%Y-%m-%d %H:%M:%S"):
    return pd.to_datetime(t, unit="s", utc=True).tz_convert(zone).strftime(spelling)


def write(path, columns, **csv):
    pd.DataFrame(columns).to_csv(path, index=False, **csv)
    return path


def read(*paths, **options):
    return read_log(paths, ReadOptions(**options))


def wh(watts, period_s=10):
    return np.sum(watts) * period_s / 3600


def net_wh(log, label="grid"):
    minutes = extract(log.series).tracks[label][MINUTES]
    return (minutes["import_j"].sum() - minutes["export_j"].sum()) / 3600


def kwh_in_and_out(log):
    minutes = extract((one for one in log.series if one.channel.label == "grid"), deltas=False).tracks["grid"][MINUTES]
    return minutes["import_j"].sum() / 3.6e6, minutes["export_j"].sum() / 3.6e6


def read_lines(folder, lines, **options):
    (folder / "log.csv").write_text("\n".join(lines) + "\n")
    return read(folder / "log.csv", **options)


def told(log):
    return " ".join(log.understood)


def only(log, label="grid"):
    (readings,) = [one for one in log.series if one.channel.label == label]
    return readings
