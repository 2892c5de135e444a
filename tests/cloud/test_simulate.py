import numpy as np
import polars as pl
import pytest

from tests.reference import reference_path
from wattsplit.core.errors import InputError
from wattsplit.simulate import simulate_home
from wattsplit.simulate.catalogue import MODELS


def test_a_seed_gives_one_home_and_another_load_leaves_the_rest_alone():
    small, large = (simulate_home(3, days=2, types=types) for types in (("fridge",), ("fridge", "kettle")))
    np.testing.assert_array_equal(small.truth["fridge_1"], large.truth["fridge_1"])
    np.testing.assert_allclose(large.mains_w - small.mains_w, large.truth["kettle_1"], atol=0.11)


@pytest.mark.parametrize("mains_v", [120, 230])
def test_every_kind_draws_power_and_the_phases_add_up(mains_v):
    home = simulate_home(1, days=10, period_s=10, types=list(MODELS), mains_v=mains_v, phases=3, solar_kw=3, means=True)
    assert all(watts.min() >= 0 and watts.max() > 10 for watts in home.truth.values())
    np.testing.assert_allclose(sum(home.phases_w), home.mains_w, atol=0.01)
    assert [one.channel.label for one in home.readings()] == ["grid", "grid.l1", "grid.l2", "grid.l3", "solar"]


def test_an_unknown_kind_is_named():
    with pytest.raises(InputError, match="no sauna"):
        simulate_home(1, types=["sauna"])


@pytest.mark.parametrize("kind", ["fridge", "kettle", "microwave", "toaster", "dishwasher", "washing_machine"])
def test_running_power_is_like_that_of_recorded_appliances(kind):
    def running_w(watts):
        return np.percentile(watts[watts > 0.3 * np.percentile(watts[watts > 30], 97)], 60)

    devices = pl.read_parquet(reference_path(f"traces/{kind}.parquet")).partition_by("device")
    recorded_w = np.median([running_w(device["watts"].to_numpy()) for device in devices])
    simulated_w = [
        running_w(simulate_home(seed, days=7, period_s=10, types=[kind]).truth[f"{kind}_1"]) for seed in range(15)
    ]
    assert 0.9 * min(simulated_w) < recorded_w < 1.1 * max(simulated_w)
