import numpy as np
import pytest

from tests import naive_spectral
from tests.signals import awkward, flat, joined, part, real, steady, streamed
from wattsplit import extraction
from wattsplit.core.errors import InputError
from wattsplit.engine.settings import Settings
from wattsplit.engine.tuning import check_streamable, extract_for
from wattsplit.extraction import extract
from wattsplit_shared.channel import longest_silence_ms
from wattsplit_shared.tables import EIGEN_DELTAS, MEAN_DELTAS, MINUTES, SAMPLES


def assert_same_events_as_dense_eigh(readings, **parameters):
    track = extract_for([readings], Settings("sc-ev", parameters=parameters)).tracks["grid"]
    power_dw, silence_ms = np.rint(10 * readings.power_w).astype(int), longest_silence_ms(readings.channel.period_ms)
    mean_events, eigen_events = naive_spectral.deltas(readings.t_ms, power_dw, silence_ms, **parameters)
    assert len(mean_events) > 20
    assert track[MEAN_DELTAS].tolist() == mean_events
    assert track[EIGEN_DELTAS].tolist() == eigen_events


@pytest.mark.parametrize("chunk", [1, 97, 1 << 18])
@pytest.mark.parametrize("period_ms", [200, 3000, 60_000])
def test_compiled_extraction_gives_what_the_agent_sends_however_it_is_cut(period_ms, chunk, monkeypatch):
    monkeypatch.setattr(extraction, "_CHUNK_READINGS", chunk)
    readings = awkward(period_ms + chunk, period_ms=period_ms)
    assert flat(extract([readings]).tracks["grid"]) == joined(streamed(readings))


def test_64_bits_are_enough_at_the_limits_of_power():
    rng = np.random.default_rng(0)
    readings = steady(np.repeat(rng.choice([-9.9e6, 9.9e6], 200), 10) + rng.uniform(-25, 25, 2000).round(1))
    assert flat(extract([readings]).tracks["grid"]) == joined(streamed(readings))


@pytest.mark.parametrize("seed", range(4))
def test_deltas_match_the_naive_twin(seed):
    assert_same_events_as_dense_eigh(awkward(seed, 4000, least_spacing_ms=500))


@pytest.mark.parametrize("parameters", [{"window": 40, "clusters": 6}, {"sigma": 60, "k": 0.01}, {"clusters": 2}])
def test_deltas_match_the_naive_twin_with_other_parameters(parameters):
    assert_same_events_as_dense_eigh(awkward(9, 3000, least_spacing_ms=500), **parameters)


@pytest.mark.parametrize("name", ["redd_1", "refit_2", "ampds_1"])
def test_deltas_match_the_naive_twin_in_real_homes(name):
    assert_same_events_as_dense_eigh(real(name, 25_000))


def test_other_methods_skip_the_deltas(monkeypatch):
    monkeypatch.setattr(extraction, "_extract_deltas", None)
    assert set(extract_for([awkward(0)], Settings()).tracks["grid"].tables) == {SAMPLES, MINUTES}


def test_a_low_threshold_and_wide_margins_reach_extraction():
    readings = steady([100] * 20 + [110] * 20)
    assert not len(extract_for([readings], Settings("sts-ugsp")).tracks["grid"][SAMPLES])
    tuned = extract_for([readings], Settings("sts-ugsp", parameters={"t": 10, "t1": 8})).tracks["grid"]
    assert tuned[SAMPLES]["t_ms"].tolist() == readings.t_ms[12:29].tolist()


def test_a_single_reading_is_one_period_of_energy():
    assert extract([part(steady([500, 0]), slice(1))]).tracks["grid"][MINUTES]["import_j"].tolist() == [1500]


@pytest.mark.parametrize(
    "parameters", [{"window": 30}, {"clusters": 3}, {"sigma": 5}, {"k": 0.01}, {"t": 10}, {"t0": 4}]
)
def test_the_service_refuses_what_only_extraction_can_honour(parameters):
    check_streamable(Settings(parameters={"window": 25, "sigma": 15, "k": 0.1, "t": 20, "t1": 3, "rho": 1}))
    with pytest.raises(InputError, match=f"^{next(iter(parameters))} = .* needs the raw readings"):
        check_streamable(Settings(parameters=parameters))
