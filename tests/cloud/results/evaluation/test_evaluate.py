import json

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from tests.signals import START_MS, cycling
from wattsplit.commands.cli import main
from wattsplit.engine.steps import Steps
from wattsplit.results.evaluation.home import MeteredHome
from wattsplit.results.evaluation.labelling import label_by_name
from wattsplit.results.evaluation.metrics import Truth
from wattsplit.results.evaluation.scoring import evaluate


@pytest.fixture
def table():
    fridge_w, kettle_w = cycling(2, 120, 3000, 900), cycling(2, 2000, 21_130, 180, first_s=700)
    t_s = START_MS // 1000 + 10 * np.arange(len(fridge_w))
    columns = {"Aggregate": 80 + fridge_w + kettle_w, "fridge": fridge_w, "kettle": kettle_w, "spare": 0 * fridge_w}
    return pl.DataFrame({"timestamp": t_s, **columns})


@pytest.fixture
def run(table, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.write_csv("home.csv")

    def run(*arguments):
        code, printed = main(["evaluate", "home.csv", *arguments]), capsys.readouterr()
        return printed.err if code else json.loads(printed.out) if "--json" in arguments else printed.out

    return run


def test_a_worked_example():
    t_ms = 60_000 * np.arange(10)
    true_w, found_w = np.array([[0, 1, 1, 0, 0, 0, 1, 1, 0, 0], [0, 1, 1, 0, 0, 0, 0, 0, 0, 0.5]]) * 600
    home = MeteredHome(t_ms, true_w + 160, {"heater": true_w})
    whole = evaluate(home, {"heater_1": Steps(t_ms, found_w)}, by_name=True).as_json()
    expected = {"precision": 2 / 3, "recall": 0.5, "f_measure": 4 / 7, "acc": 1 - 2.5 / 8, "mae_w": 150, "sae": 1.5 / 4}
    assert whole["mean"] == pytest.approx(expected | {"sample_f1": 4 / 7})
    assert whole["mean_nothing"] == pytest.approx(
        dict.fromkeys(whole["mean"], 0) | {"acc": 0.5, "mae_w": 240, "sae": 1}
    )
    assert whole["percent_noisy"] == pytest.approx(40)


def test_unknown_readings_and_gaps_count_in_no_measure():
    t_ms, true_w = 10_000 * np.array([0, 1, 2, 3, 4, 9000]), np.array([0, 500, 0, np.nan, 0, 0])
    home = MeteredHome(t_ms, np.full(6, 600.0), {"a": true_w})
    result = evaluate(home, {"a": Steps(t_ms, np.nan_to_num(true_w, nan=500))}, by_name=True).appliances["a"]
    assert (result.scores.acc, result.scores.events, result.nothing.mae_w) == (1, (2, 2, 2), 100)


@pytest.mark.parametrize("seed", range(8))
def test_events_are_paired_as_a_maximum_matching_pairs_them(seed):
    t_ms = 1000 * np.arange(600)
    true_w, found_w = 100.0 * (np.cumsum(np.random.default_rng(seed).random((2, 600)) < 0.2, axis=1) % 2)
    hits = 0
    for sign in (100, -100):
        near = np.abs(t_ms[1:][np.diff(true_w) == sign][:, None] - t_ms[1:][np.diff(found_w) == sign]) <= 8000
        hits += (maximum_bipartite_matching(csr_array(near)) >= 0).sum()
    assert Truth(t_ms, np.ones(600), true_w, 8000, None).count_events(Steps(t_ms, found_w)).hits == hits


def test_names_are_matched_exactly_before_they_are_matched_by_type():
    labels = label_by_name(
        ["sockets_2", "sockets_7", "washing_machine_3", "unknown_1"], ["sockets", "sockets_2", "Washing Machine"]
    )
    assert labels == {"sockets": ["sockets_7"], "sockets_2": ["sockets_2"], "Washing Machine": ["washing_machine_3"]}


@pytest.mark.parametrize("method", ["sts-ugsp", "sc-m", "sc-ev"])
def test_a_method_is_scored_with_labels_from_the_sub_meters(run, method):
    scores = run("--method", method, "--json")
    assert (scores["labels"], scores["unused"]) == ("submeters", ["spare"])
    assert scores["mean"]["f_measure"] > 0.9


def test_the_default_method_runs_and_the_table_and_plots_are_written(run, tmp_path):
    lines = run("--plots", "plots", "--days", "1.5", "--appliance", "Kettle").splitlines()
    assert [line.split()[0] for line in lines[:3]] == ["Appliance", "kettle", "Mean"]
    assert "(0.50)" in lines[1]
    assert [(tmp_path / "plots" / name).read_bytes()[1:4] for name in ("power.png", "energy.png")] == [b"PNG"] * 2


def test_declared_devices_count_under_their_names(run, tmp_path):
    (tmp_path / "devices.csv").write_text("Name;Min W;Max W\nFridge;90,5;150\nToaster;1800;2200\nTotal;;\n")
    scores = run("--method", "sc-ev", "--devices", "devices.csv", "--json")
    assert [round(row["f_measure"]) for row in scores["appliances"]] == [1, 0]


def test_predictions_count_by_name_if_they_have_names(run, table):
    table.select("timestamp", fridge_1="kettle", kettle_2="fridge", other="Aggregate").write_parquet("swapped.parquet")
    assert run("--predictions", "swapped.parquet", "--json")["mean"]["f_measure"] < 0.1
    assert run("--predictions", "swapped.parquet", "--labels", "submeters", "--json")["mean"]["acc"] == 1


@pytest.mark.parametrize(
    ("arguments", "content", "cause"),
    [
        ("--mains house", "", "no column 'house'"),
        ("--appliance spare", "", "no sub-meter ever switches"),
        ("--on oven=50", "", "'oven'"),
        ("--method sts-ugsp --set rho", "", "--set 'rho'"),
        ("--method sts-ugsp --predictions x.csv", "", "runs no method"),
        ("--predictions x.csv", "timestamp,fridge\n1500000000,5\n1500000010,0\n", "no rows in the time"),
        ("--method sc-m --devices x.csv", "name,watts\nfridge,90\n", "no column min_w"),
        ("--method sc-m --devices x.csv", "name,min_w,max_w\nfridge,90,\n", "'fridge'"),
        ("--method sc-m --devices x.csv", "name,min_w,max_w\nfridge,90,lots\n", "x.csv"),
        ("--method sc-m --devices x.csv", "name,min_w,max_w\n", "x.csv"),
        ("--method sc-m --devices none.csv", "", "none.csv"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(run, tmp_path, arguments, content, cause):
    (tmp_path / "x.csv").write_text(content)
    error = run(*arguments.split())
    assert error.startswith("wattsplit: ")
    assert cause in error
    assert error.count("\n") == 1
