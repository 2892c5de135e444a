"""Each log goes through the readers of both `analyze` and `replay`."""

import time

import numpy as np
import pytest

from tests.cloud.files.logs import home, only, read, write
from wattsplit.core.errors import InputError
from wattsplit_edge.errors import AgentError
from wattsplit_edge.replay_file import ReplayFile
from wattsplit_shared.channel import longest_silence_ms

T, LOAD, SUN = home(days=4)
OUTAGE = (T[0] + 40_100 < T) & (T[0] + 70_000 > T)  # it begins while the kettle is on


def with_analyze(path):
    readings = only(read(path))
    return readings.t_ms, readings.power_w, readings.channel.period_ms


def with_replay(path):
    log = ReplayFile(path)
    t_ms, watts = (np.concatenate(parts) for parts in zip(*(grid for (grid,) in log.blocks()), strict=True))
    return t_ms, watts, log.channels[0].period_ms


@pytest.fixture
def as_file(tmp_path):
    def write_log(t, watts, stray_line=""):
        path = write(tmp_path / "a.csv", {"timestamp": t, "power": watts})
        lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join([*lines[:9000], stray_line, *lines[9000:]]))
        return path

    return write_log


@pytest.fixture(params=[with_analyze, with_replay])
def read_back(request, as_file):
    return lambda t, watts: request.param(as_file(t, watts))


def wh_of(t_ms, watts, period_ms):
    steps_ms = np.diff(t_ms, append=t_ms[-1] + period_ms)
    return np.where(steps_ms > longest_silence_ms(period_ms), period_ms, steps_ms) @ watts / 3.6e6


def changes(watts, least_w):
    return np.r_[True, np.abs(np.diff(watts))[:-1] >= least_w, True]


@pytest.mark.parametrize("jitter_s", [0.4, 3, 4.9])
@pytest.mark.parametrize("dropouts", [0, 400, 2000])
def test_a_regular_log_is_never_filled_however_it_jitters(read_back, jitter_s, dropouts):
    rng = np.random.default_rng(dropouts)
    kept = ~OUTAGE
    for start in rng.integers(0, len(T), dropouts):
        kept[start : start + rng.integers(7, 15)] = False
    t = (T + rng.uniform(-jitter_s, jitter_s, len(T))).round(3)
    t_ms, _, _ = read_back(t[kept], (LOAD + rng.normal(0, 1, len(T)))[kept])
    assert len(t_ms) == kept.sum()


@pytest.mark.parametrize("least_w", [1, 30])
def test_a_change_only_log_holds_its_values_but_not_through_an_outage(as_file, least_w):
    kept = changes(LOAD, least_w)
    assert wh_of(*with_analyze(as_file(T[kept], LOAD[kept]))) == pytest.approx(LOAD.sum() / 360, rel=0.005)
    kept &= ~OUTAGE
    assert wh_of(*with_analyze(as_file(T[kept], LOAD[kept]))) == pytest.approx(LOAD[~OUTAGE].sum() / 360, rel=0.01)
    with pytest.raises(AgentError, match=r"only when the value changes.*household upload"):
        with_replay(as_file(T[kept], LOAD[kept]))


@pytest.mark.parametrize(("outages", "least_rows", "most_rows"), [(30, 60, 300), (150, 18, 60), (300, 10, 25)])
def test_many_short_outages_of_a_change_only_log_are_not_filled(as_file, outages, least_rows, most_rows):
    rng, logged = np.random.default_rng(outages), np.ones(len(T), bool)
    for start in rng.integers(0, len(T), outages):
        logged[start : start + rng.integers(least_rows, most_rows)] = False
    kept = logged & changes(LOAD, 1)
    assert wh_of(*with_analyze(as_file(T[kept], LOAD[kept]))) == pytest.approx(LOAD[logged].sum() / 360, rel=0.02)


def test_quiet_nights_are_no_outages(as_file):
    load = np.where(SUN > 0, LOAD, 120)
    kept = changes(load, 30)
    assert wh_of(*with_analyze(as_file(T[kept], load[kept]))) == pytest.approx(load.sum() / 360, rel=0.005)


def test_replay_refuses_a_pace_that_it_would_take_for_gaps(as_file):
    kept = (T[20_000] > T) | (T % 120 == 0)
    with pytest.raises(AgentError, match="slower pace"):
        with_replay(as_file(T[kept], LOAD[kept]))


@pytest.mark.parametrize("code", [-9999, 65_535, 2**32 - 1, np.inf])
def test_error_codes_are_no_readings(read_back, code):
    _, watts, _ = read_back(T, np.where(OUTAGE, code, LOAD))
    np.testing.assert_array_equal(watts, LOAD[~OUTAGE])


@pytest.mark.parametrize("unset_s", [946_684_800, 1_577_836_800, 2_085_978_496])
def test_rows_from_an_unset_clock_are_left_out(read_back, unset_s):
    t_ms, _, _ = read_back(np.r_[unset_s + np.arange(30), T[30:]], LOAD)
    np.testing.assert_array_equal(t_ms, T[30:] * 1000)


@pytest.mark.parametrize(("unset_s", "rows"), [(946_684_800, slice(9000)), (1_577_836_800, slice(5000, 12_000))])
def test_a_long_stretch_from_an_unset_clock_is_left_out(read_back, unset_s, rows):
    t = T.copy()
    t[rows] += unset_s - t[rows][0]
    np.testing.assert_array_equal(read_back(t, LOAD)[0], T[t == T] * 1000)


@pytest.mark.parametrize("rows", [slice(None), slice(30_000, None)])
def test_readings_in_the_future_are_refused(read_back, rows):
    t = T.copy()
    t[rows] += int(time.time()) + 5 * 86_400 - T[0]
    with pytest.raises((InputError, AgentError), match="into the future"):
        read_back(t, LOAD)


@pytest.mark.parametrize("line", ['ERROR: no "meter, retrying', "17501,", "1750120001,ERR", "1750120001,1,2", ",,,"])
def test_a_stray_line_costs_no_other(as_file, line):
    _, watts, _ = with_analyze(as_file(T, LOAD, line + "\n"))
    np.testing.assert_array_equal(watts, LOAD)


def test_a_counter_needs_two_readings(tmp_path):
    with pytest.raises(InputError, match="one reading"):
        read(write(tmp_path / "a.csv", {"timestamp": T[:1], "kWh counter": [5000]}))
