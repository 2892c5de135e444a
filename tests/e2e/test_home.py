"""A home's log through the real agent, broker and service."""

import json
import subprocess
import sys

import httpx2
import numpy as np
import polars as pl
import pytest

from benchmarks.replay import replay_command
from benchmarks.stack import WATTSPLIT, Process, Serve, run_wattsplit, wait_for
from tests.reference import ROOT, reference_path
from wattsplit.simulate import simulate_home


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    with Serve(tmp_path_factory.mktemp("serve")) as running:
        yield running


def simulated_log(days):
    home = simulate_home(4, days=days)
    return pl.DataFrame({"timestamp": home.t_ms // 1000, "power": home.mains_w.round(1)})


def kwh_of(log):
    """Each reading holds until the next, or for one period before a gap."""
    spacing_s = np.diff(log["timestamp"].to_numpy())
    held_s = np.append(np.where(spacing_s > 60, np.median(spacing_s), spacing_s), np.median(spacing_s))
    return float(log["power"].to_numpy() @ held_s) / 3.6e6


def replay(log, household, path):
    log.write_csv(path)
    subprocess.run(replay_command(path, household), check=True)


@pytest.mark.parametrize("name", ["redd_1", "refit_2"])
def test_a_real_home_end_to_end(serve, tmp_path, name):
    log = (
        pl.read_parquet(reference_path(f"homes/{name}/data.parquet")).select(timestamp="t", power="mains").drop_nulls()
    )
    household = serve.add_household(name)
    replay(log, household, tmp_path / "log.csv")

    summary = serve.settled_summary(household)
    parts_kwh = summary["always_on_kwh"] + summary["other_kwh"] + sum(one["kwh"] for one in summary["appliances"])
    assert summary["total_kwh"] == pytest.approx(kwh_of(log), rel=0.005)
    assert parts_kwh == pytest.approx(summary["total_kwh"], abs=2e-6)
    fridge = next(one for one in summary["appliances"] if one["type"] == "fridge")
    assert fridge["name"] in httpx2.get(household["report_url"], trust_env=False).text


def test_the_service_gives_what_analyze_gives_and_counts_nothing_twice(serve, tmp_path):
    log, household = simulated_log(2), serve.add_household()
    replay(log, household, tmp_path / "log.csv")
    summary = serve.settled_summary(household)
    assert summary == json.loads(run_wattsplit("analyze", tmp_path / "log.csv", "--json").stdout)

    for again in (log, log[10_007:30_001]):
        replay(again, household, tmp_path / "again.csv")
    assert serve.settled_summary(household)["total_kwh"] == pytest.approx(summary["total_kwh"], abs=1e-4)
    assert not serve.get(household, "agents")["items"][0]["online"]  # the replay is over


def test_a_wrong_token_and_a_second_service_are_refused_in_one_line(serve):
    answer = httpx2.get(f"{serve.url}/api/v1/me", headers={"Authorization": "Bearer hunter2"}, trust_env=False)
    assert answer.json()["error"]["message"] in serve.log()
    assert "hunter2" not in serve.log()
    second = run_wattsplit("serve", "--data-dir", serve.data_dir, "--http-port", 0, "--mqtt-port", 0)
    assert (second.returncode, second.stderr) == (
        1,
        f"wattsplit: another wattsplit is already serving {serve.data_dir}\n",
    )
    assert serve.is_ready()


def test_killing_the_service_in_mid_stream_loses_and_doubles_nothing(serve):
    log, household = simulated_log(1), serve.add_household()
    lines = log.write_csv(include_header=False).encode().splitlines(keepends=True)
    command = [sys.executable, "-m", "wattsplit_edge", "run", "--config", household["agent_config"]]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as agent:
        agent.stdin.writelines(lines[:15_000])
        wait_for(lambda: serve.get(household, "agents")["items"][0]["last_batch"])
        _, *children = serve.family()
        serve.kill()
        agent.stdin.writelines(lines[15_000:])
        wait_for(lambda: all(not child.is_running() or child.status() == "zombie" for child in children))
        serve.start()
    assert agent.returncode == 0
    assert serve.settled_summary(household)["total_kwh"] == pytest.approx(kwh_of(log), abs=0.001)


@pytest.mark.parametrize(
    "files", [[], [ROOT / "tests/samples/files/shelly_pro3em_emdata.csv"]], ids=["simulated", "log"]
)
def test_the_demo_prints_a_report_that_opens(tmp_path, files):
    with Process([*WATTSPLIT, "demo", *files, "--http-port", 0], tmp_path / "out") as demo:
        wait_for(lambda: "Ctrl+C" in demo.log() or demo.process.poll())
        url = demo.log().partition("Report: ")[2].split()[0]
        page = httpx2.get(url, trust_env=False, timeout=60).raise_for_status().text
        assert ("simulated" in demo.log()) == ("Simulated home" in page) == ("Kettle" in page) == (not files)
        family = demo.family()
    assert demo.process.returncode == 0
    assert not any(member.is_running() for member in family)


def test_the_demo_names_what_is_wrong_with_a_file(tmp_path):
    (tmp_path / "empty.csv").touch()
    (tmp_path / "poem.csv").write_text("Tyger Tyger, burning bright\nIn the forests, of the night\n")
    for name in ("absent.csv", "empty.csv", "poem.csv"):
        result = run_wattsplit("demo", tmp_path / name)
        assert (result.returncode, result.stderr.count("\n")) == (1, 1)
        assert name in result.stderr


def test_after_a_restore_of_the_running_service_the_agent_resends_what_was_lost(serve, tmp_path):
    log, household = simulated_log(0.1), serve.add_household()
    run_wattsplit("backup", tmp_path / "backup", "--data-dir", serve.data_dir, check=True)
    command = [sys.executable, "-m", "wattsplit_edge", "run", "--config", household["agent_config"]]
    replay(log[: len(log) // 2], household, tmp_path / "log.csv")
    subprocess.run(command, input=log[len(log) // 2 :].write_csv(), text=True, check=True)
    total_kwh = serve.settled_summary(household)["total_kwh"]
    assert total_kwh == pytest.approx(kwh_of(log), rel=0.01)

    run_wattsplit("restore", tmp_path / "backup", "--replace", "--data-dir", serve.data_dir, check=True)
    assert serve.settled_summary(household)["total_kwh"] == 0
    subprocess.run(command, input="", text=True, check=True)
    assert serve.settled_summary(household)["total_kwh"] == total_kwh
