from dataclasses import replace

import msgspec
import numpy as np
import pytest

from tests.cloud.engine.homes import FAMILY, analyse, grid, of_type
from wattsplit.core.errors import InputError
from wattsplit.core.span import DAY_MS, HOUR_MS, Span
from wattsplit.engine.judge.finding import RULES_VERSION
from wattsplit.engine.model import Checkpoint, HomeModel, Verdict
from wattsplit.engine.pipeline import update
from wattsplit.engine.settings import Settings
from wattsplit.extraction import extract
from wattsplit.results.analysis import Analysis
from wattsplit.simulate import simulate_home

SETTINGS = Settings(timezone="Europe/London")


def feed(recording, every_ms):
    """Models and usages by day, as the service would store them."""
    extent, model, by_day = recording.extent(), HomeModel(), {}
    for now_ms in range(extent.start_ms + every_ms, extent.end_ms + 1, every_ms):
        so_far = recording.between(Span(0, now_ms))
        days = range(extent.start_ms // DAY_MS, (now_ms - 1) // DAY_MS + 1)
        for step in update(so_far.between, days, Span(now_ms - every_ms, now_ms), model, SETTINGS):
            model = msgspec.json.decode(msgspec.json.encode(step.model), type=HomeModel)
            for day_ms in range(*step.usage.span, DAY_MS):
                by_day[day_ms] = step.usage.between(Span(day_ms, day_ms + DAY_MS))
        yield model, by_day


def test_feeding_in_pieces_keeps_ids_and_agrees_with_the_whole():
    home = simulate_home(11, days=8, period_s=10, types=FAMILY)
    steps = list(feed(extract(home.readings(), deltas=False), 6 * HOUR_MS))
    whole = analyse(home.readings())
    for kind in ("fridge", "kettle", "dishwasher"):
        (key,) = {one.id for model, _ in steps for one in model.appliances if one.type == kind}
        days = [usage.energy for usage in steps[-1][1].values()]
        kwh = sum(energy.appliance_kwh[:, energy.appliance_ids == key].sum() for energy in days)
        assert kwh == pytest.approx(of_type(whole, kind)[0].kwh, rel=0.05)


def test_an_appliance_bought_later_appears_within_a_week_and_the_others_keep_their_ids():
    home = simulate_home(1, days=67, period_s=20, types=FAMILY, means=True)
    watts = home.mains_w - home.truth["dishwasher_1"] * (home.t_ms < home.t_ms[0] + 60 * DAY_MS)
    assert (home.truth["dishwasher_1"][60 * 4320 :] > 1000).sum() > 3 * 60  # it is used in that week
    before = analyse([grid(watts[: 60 * 4320], 20)])
    after = analyse([grid(watts, 20)], model=before.model)
    assert not of_type(before, "dishwasher")
    assert of_type(after, "dishwasher")[0].id >= before.model.next_id
    assert all(of_type(after, kind)[0].id == of_type(before, kind)[0].id for kind in ("fridge", "kettle"))


def test_a_new_hour_reads_a_bounded_stretch_however_long_the_history():
    recording = extract([grid(np.tile(np.repeat([100.0, 190.0], [40, 20]), 24 * 200), 60)], deltas=False)
    end_ms, spans = recording.extent().end_ms, []
    days = range(end_ms // DAY_MS - 200, end_ms // DAY_MS)

    def read(span):
        spans.append(span)
        return recording.between(span)

    settled = Checkpoint(end_ms - 20 * DAY_MS)
    for learned_ago_ms, most_days in ((HOUR_MS, 2), (DAY_MS, 30)):
        model = HomeModel(
            "auto", verdict=Verdict(RULES_VERSION), learned_until_ms=end_ms - learned_ago_ms, settled=settled
        )
        spans.clear()
        assert len(list(update(read, days, Span(end_ms - HOUR_MS, end_ms), model, SETTINGS))) == 1
        assert sum(span.length_ms for span in spans) <= most_days * DAY_MS


@pytest.mark.parametrize(
    ("settings", "cause"),
    [(Settings(method="magic"), "unknown method 'magic'"), (Settings(parameters={"t": 1}), "no parameters")],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        list(update(None, [1], None, HomeModel(), settings))


def test_going_back_to_a_method_brings_back_its_appliances():
    recording = extract(simulate_home(11, days=4, period_s=10, types=FAMILY).readings())
    first = Analysis(recording, SETTINGS)
    other = Analysis(recording, Settings("sts-ugsp"), model=first.model)
    stored = msgspec.json.decode(msgspec.json.encode(other.model), type=HomeModel)
    back = Analysis(recording, SETTINGS, model=stored)
    assert not first.roster.appliances.keys() & other.roster.appliances.keys()
    assert {one.id: one.name for one in back.model.appliances} == {one.id: one.name for one in first.model.appliances}


def test_a_short_log_without_gaps_is_fully_covered():
    readings = grid(np.full(200, 100.0))
    assert analyse([replace(readings, t_ms=readings.t_ms + 25_000)]).summary().coverage == 1.0
