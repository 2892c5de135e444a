import pytest

from wattsplit_edge.commands.check import clock_verdicts
from wattsplit_edge.diagnosis import diagnose
from wattsplit_edge.reading import Reading


def timed(watts, period_s=1, **more):
    return [(period_s * index, Reading(one, **more)) for index, one in enumerate(watts)]


@pytest.mark.parametrize(
    ("kind", "role", "readings", "is_problem", "words"),
    [
        ("mqtt", "grid", timed([0.31, 2.3, 0.3]), True, "looks like kW"),
        ("mqtt", "grid", timed([310_000, 305_000]), True, "too much"),
        ("mqtt", "grid", timed(range(3000, 3020)), True, "energy counter"),
        ("shelly", "grid", timed([-310, -2300]), True, "invert"),
        ("shelly", "solar", timed([-900, -910]), True, "should read positive"),
        ("shelly", "grid", timed([90, 91], phases=[(200, 0), (-140, 0), (30, 0)]), True, "L2"),
        ("shelly", "grid", timed([0, 0]), True, "clamp closed"),
        ("linky", "grid", timed([310, 320], apparent=True, import_wh=5), False, "VA"),
        ("mqtt", "grid", timed([310, 320], period_s=300), True, "too slow to split"),
        ("mqtt", "grid", timed([310]), True, "one reading"),
        ("p1", "grid", [], True, "no reading"),
    ],
)
def test_each_mistake_is_named(kind, role, readings, is_problem, words):
    (verdict,) = diagnose(kind, role, readings, 30)
    assert verdict.is_problem == is_problem
    assert words in verdict.text


@pytest.mark.parametrize(("role", "watts"), [("grid", [310, 2300, 305]), ("solar", [0, -2]), ("battery", [-900, -800])])
def test_ordinary_readings_raise_nothing(role, watts):
    assert diagnose("mqtt", role, timed(watts, period_s=5), 30) == []


def test_a_wrong_clock_is_named():
    assert clock_verdicts(2.0) == []
    assert "3,600 s behind" in clock_verdicts(-3600)[0].text
