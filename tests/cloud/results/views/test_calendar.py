from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from wattsplit.core.clock import Clock
from wattsplit.core.span import HOUR_MS, Span
from wattsplit.results.views.periods import choose_period

ANY_EXTENT = Span(0, 1)


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/London", date(2026, 3, 29), 23),
        ("Europe/London", date(2026, 10, 25), 25),
        ("America/Santiago", date(2026, 9, 6), 23),  # its midnight does not exist
        ("Asia/Kolkata", date(2026, 3, 29), 24),
    ],
)
def test_a_day_has_the_hours_that_the_clock_gives_it(zone, day, hours):
    clock = Clock(zone)
    span = choose_period(clock, ANY_EXTENT, "day", day).span
    assert np.diff(clock.edges(span, "hour")).tolist() == [HOUR_MS] * hours
    assert len(clock.edges(span, "quarter_hour")) == 4 * hours + 1


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Lord_Howe", "America/St_Johns"])
def test_the_wall_clock_matches_zoneinfo(zone):
    t_ms = 1_767_225_600_000 + np.arange(0, 365 * 24 * HOUR_MS, HOUR_MS + 7000)
    offsets_ms = [datetime.fromtimestamp(t / 1000, ZoneInfo(zone)).utcoffset().total_seconds() * 1000 for t in t_ms]
    np.testing.assert_array_equal(Clock(zone).wall_ms(t_ms) - t_ms, offsets_ms)


@pytest.mark.parametrize(
    ("kind", "label", "before"),
    [
        ("week", "26 Feb \N{EN DASH} 3 Mar 2024", "19 Feb \N{EN DASH} 25 Feb 2024"),
        ("month", "March 2024", "February 2024"),
        ("year", "2024", "2023"),
    ],
)
def test_periods_follow_the_calendar(kind, label, before):
    period = choose_period(Clock("UTC"), ANY_EXTENT, kind, date(2024, 3, 1))
    earlier = period.neighbour(later=False)
    assert (period.label, earlier.label) == (label, before)
    assert earlier.span.end_ms == period.span.start_ms
    assert earlier.neighbour(later=True) == period
