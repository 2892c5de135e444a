import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import wattsplit
from wattsplit.commands.cli import main
from wattsplit.simulate import DEMO_SEED, DEMO_TYPES, simulate_home


@pytest.fixture(scope="module")
def home():
    return simulate_home(DEMO_SEED, days=5, period_s=10, types=DEMO_TYPES)


@pytest.fixture(scope="module")
def log(home, tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "mains.csv"
    pd.DataFrame({"timestamp": home.t_ms // 1000, "power": home.mains_w}).to_csv(path, index=False)
    return str(path)


def test_prints_a_table(log, capsys):
    assert main(["analyze", log]) == 0
    table = capsys.readouterr().out
    assert all(name in table for name in ("Fridge or freezer", "Always on", "Other", "Total"))


def test_json_series_and_python_agree(home, log, tmp_path, capsys):
    assert (
        main(["analyze", log, "--json", "--series", str(tmp_path / "s.parquet"), "--report", str(tmp_path / "r.html")])
        == 0
    )
    summary, series = json.loads(capsys.readouterr().out), pd.read_parquet(tmp_path / "s.parquet")
    assert (summary["pending"], summary["coverage"], summary["export_kwh"]) == (False, 1.0, 0.0)
    seconds = np.diff(series["t"], append=series["t"].iloc[-1])
    for one in summary["appliances"]:
        assert series[f"{one['type']}_{one['id']}"] @ seconds / 3.6e6 == pytest.approx(one["kwh"], rel=0.01)
    assert "Fridge or freezer" in (tmp_path / "r.html").read_text()

    index = pd.to_datetime(home.t_ms, unit="ms", utc=True)
    for result in (
        wattsplit.disaggregate(home.t_ms / 1000, home.mains_w),
        wattsplit.disaggregate(pd.Series(home.mains_w, index)),
    ):
        assert [one.kwh for one in result.summary().appliances] == pytest.approx(
            [one["kwh"] for one in summary["appliances"]]
        )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--timezone", "Mars/Olympus"], "Mars/Olympus"),
        (["--series", "/no/such/s.parquet"], "no folder"),
        (["--series", "/"], "is a folder"),
        (["--series", "out", "--report", "out"], "same file"),
        (["--report", None], "overwrite"),
    ],
)
def test_bad_options_get_one_line(log, arguments, cause, capsys):
    assert main(["analyze", log, *(word or log for word in arguments)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize("arguments", [([1.0, 2.0],), ([1.7e9, 1.7e9 + 1], [1.0]), ([], [])])
def test_bad_arrays_are_refused(arguments):
    with pytest.raises(wattsplit.InputError):
        wattsplit.disaggregate(*arguments)


def test_help_loads_no_heavy_library():
    script = "import sys\nfrom wattsplit.commands import cli\n"
    script += "try: cli.main(['-h'])\nfinally: print(*sys.modules, file=sys.stderr)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr.split()
    assert not {"numpy", "polars", "sqlalchemy", "fastapi", "pydantic"} & set(loaded)


def test_a_zone_may_be_typed_in_any_case(log, capsys):
    assert main(["analyze", log, "--timezone", "asia/tokyo", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["start"].endswith("+09:00")
