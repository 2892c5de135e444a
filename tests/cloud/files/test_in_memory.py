import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from wattsplit import InputError
from wattsplit.files import from_arrays

ZONE = "America/Chicago"
WALL = pd.date_range("2025-07-01 10:00", periods=30, freq="10s")
ZONED = WALL.tz_localize(ZONE)
FIRST_MS = 1_751_382_000_000  # 15:00 UTC
WATTS = np.arange(100.0, 130.0)


@pytest.fixture(autouse=True)
def machine_in_another_zone(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        yield
    time.tzset()


def times_of(t, watts=WATTS, **options):
    return from_arrays(t, watts, **options).series[0].t_ms.tolist()


@pytest.mark.parametrize(
    "t",
    [
        WALL,
        WALL.to_numpy(),
        pd.Series(WALL),
        pl.Series(WALL),
        list(WALL),
        WALL.to_pydatetime().tolist(),
        WALL.astype(str),
        WALL[::-1],
    ],
)
def test_times_without_a_zone_are_in_the_one_given_and_else_in_utc(t):
    assert times_of(t, timezone=ZONE) == list(range(FIRST_MS, FIRST_MS + 300_000, 10_000))
    assert times_of(t)[0] == FIRST_MS - 5 * 3_600_000


@pytest.mark.parametrize("t", [ZONED, pd.Series(ZONED), pl.Series(ZONED), pa.array(ZONED), list(ZONED.to_pydatetime())])
def test_times_with_a_zone_keep_their_moment(t):
    assert times_of(t)[0] == times_of(t, timezone=ZoneInfo("Europe/Berlin"))[0] == FIRST_MS
    assert from_arrays(t, WATTS).timezone == ZONE


def test_unix_seconds_are_in_no_zone_and_the_callers_arrays_are_left_alone():
    t = WALL.to_numpy().astype("M8[ms]")
    assert times_of(FIRST_MS / 1000 + np.arange(30), timezone=ZONE)[0] == times_of(t, timezone=ZONE)[0] == FIRST_MS
    assert (t == WALL).all()


def test_missing_times_and_values_are_left_out():
    t = [None, pd.NaT, *WALL[2:]]
    assert times_of(t, [1, 2, None, *WATTS[3:]], timezone=ZONE)[0] == FIRST_MS + 30_000


def test_the_repeated_hour_is_told_apart_and_the_skipped_one_refused():
    autumn = pd.date_range("2025-11-02 00:00", periods=240, freq="min", tz=ZONE)
    assert times_of(autumn.tz_localize(None), np.arange(240), timezone=ZONE) == autumn.as_unit("ms").asi8.tolist()
    with pytest.raises(InputError, match="end of summer time"):
        times_of(autumn.tz_localize(None), np.arange(240))
    with pytest.raises(InputError, match="America/Chicago skipped") as refusal:
        times_of([datetime(2025, 3, 9, 2) + timedelta(minutes=n) for n in range(30)], timezone=ZONE)
    assert "--" not in str(refusal.value)


@pytest.mark.parametrize(
    ("t", "cause"),
    [
        (FIRST_MS + np.arange(30), "not milliseconds"),
        (np.zeros((30, 2)), "one row"),
        ([object()] * 30, "one row"),
        (["soon"] * 30, "'t'"),
    ],
)
def test_what_is_no_time_is_refused(t, cause):
    with pytest.raises(InputError, match=cause):
        times_of(t)
