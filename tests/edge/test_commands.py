"""The commands as a user runs them, against the real service."""

import json
import os
import signal
import stat
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from benchmarks.board import enrol
from benchmarks.stack import run_wattsplit, wait_for
from tests.edge.rigs import AGENT_ID, HomeBroker, web_device
from tests.reference import free_port, program
from wattsplit.service import keys
from wattsplit.service.admin.enrolment import Enroller, revoke_agent
from wattsplit.service.config import Config
from wattsplit.service.context import Service
from wattsplit_edge import replay_file, systemd
from wattsplit_edge.cli import main

EDGE = [sys.executable, "-m", "wattsplit_edge"]


def edge(config, *arguments, stdin=""):
    command = [*EDGE, *map(str, arguments), "--config", str(config)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)


def one_line_error(done):
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    return done.stderr


def log_text(hours, first_s=1_750_000_020):
    """1 kW on average."""
    return "".join(f"{first_s + t_s},{500 + 1000 * (t_s // 600 % 2)}\n" for t_s in range(0, 3600 * hours, 5))


def changed(config, folder, **settings):
    path = folder / "changed.json"
    path.write_text(json.dumps(json.loads(config.read_text()) | settings))
    return path


@contextmanager
def running(config):
    with subprocess.Popen([*EDGE, "run", "--config", str(config)], stdin=subprocess.PIPE, text=True) as agent:
        try:
            yield agent
        finally:
            agent.kill()


@pytest.fixture(scope="module")
def home(lan, tmp_path_factory):
    config = tmp_path_factory.mktemp("home") / "agent.json"
    return enrol(*lan, config), config


def test_setup_needs_the_right_service_and_an_unused_code(lan, tmp_path):
    service, address = lan
    added = run_wattsplit("household", "add", "Setup", "--data-dir", service.data_dir, "--json", check=True)
    code, config = json.loads(added.stdout)["enrolment_code"], tmp_path / "new/agent.json"
    other_authority = code[:-1] + ("1" if code[-1] == "0" else "0")
    assert "not the service that made this code" in one_line_error(edge(config, "setup", address, other_authority))
    assert "cannot trust" in one_line_error(edge(config, "setup", address, code[:19]))
    assert "cannot reach" in one_line_error(edge(config, "setup", f"127.0.0.1:{free_port()}", code))
    assert "unknown key" in one_line_error(edge(config, "setup", address, code, "--meter", "p1", "prot=/dev/x"))
    assert list(config.parent.iterdir()) == []

    meters = ["--meter", "p1", "/dev/ttyUSB0", "--meter", "shelly", "127.0.0.1", "channel=1", "role=solar"]
    assert edge(config, "setup", address.removeprefix("https://"), code.upper(), *meters).returncode == 0
    written = json.loads(config.read_text())
    assert stat.S_IMODE(config.stat().st_mode) == 0o600
    assert written["tls"]
    assert written["meters"][1] == {"type": "shelly", "host": "127.0.0.1", "channel": 1, "role": "solar"}
    assert "used or expired" in one_line_error(edge(config, "setup", address, code))
    assert json.loads(config.read_text()) == written


def test_replay_beside_run_counts_nothing_twice(lan, home, tmp_path):
    (service, _), (household, config), log = lan, home, tmp_path / "log.csv"
    log.write_text("timestamp,power\n" + log_text(4))
    with running(config) as agent:
        agent.stdin.write(log_text(6))
        agent.stdin.flush()
        wait_for(lambda: service.get(household, "agents")["items"][0]["online"])
        assert "another agent is running" in one_line_error(edge(config, "run"))
        assert [edge(config, "replay", log).returncode for _ in range(2)] == [0, 0]
        assert service.get(household, "agents")["items"][0]["online"]
        assert "not running" not in edge(config, "status").stdout
        agent.stdin.close()
        assert agent.wait(60) == 0
    assert service.settled_summary(household)["total_kwh"] == pytest.approx(6, abs=0.002)
    wait_for(lambda: not service.get(household, "agents")["items"][0]["online"])
    status = json.loads(edge(config, "status", "--json").stdout)
    assert (status["running"], status["backlog_batches"]) == (False, 0)
    assert status["acknowledged_ms"] == pytest.approx(1000 * time.time(), abs=200_000)


def test_replay_does_not_report_as_stored_what_the_service_set_aside(home, tmp_path, monkeypatch, capsys):
    (tmp_path / "log.csv").write_text(log_text(1, first_s=int(time.time()) + 800 * 86_400))
    monkeypatch.setattr(replay_file, "time", SimpleNamespace(time=lambda: 0))  # a Pi that has not learned the date
    assert main(["replay", str(tmp_path / "log.csv"), "--config", str(home[1])]) == 1
    printed = capsys.readouterr()
    assert "did not store all" in printed.err
    assert not printed.out


def test_a_killed_agent_is_reported_offline_and_its_spool_is_sent_later(lan, tmp_path):
    service, config = lan[0], tmp_path / "agent.json"
    household = enrol(*lan, config)
    with running(changed(config, tmp_path, port=free_port())) as agent:
        agent.stdin.write(log_text(2))
        agent.stdin.flush()
        wait_for(lambda: json.loads(edge(config, "status", "--json").stdout)["backlog_batches"] == 23)
        agent.send_signal(signal.SIGTERM)
        assert agent.wait(60) == 0
    with running(config):
        wait_for(lambda: service.settled_summary(household)["total_kwh"] == pytest.approx(2, abs=0.002), pause_s=0.3)
    wait_for(lambda: not service.get(household, "agents")["items"][0]["online"])


def test_enrolling_again_shows_the_old_backlog_and_delivers_it(lan, tmp_path, capsys):
    (service, address), config = lan, tmp_path / "agent.json"
    household = enrol(*lan, config)
    old_id = json.loads(config.read_text())["agent_id"]
    with Service.open(Config(data_dir=service.data_dir)) as opened:
        enroller = Enroller(opened)
        with opened.database.write() as db:
            code = enroller.issue_code(db, household["id"], old_id).code
        revoke_agent(opened, household["id"], old_id)
    assert "24 batches wait in the spool" in edge(config, "run", stdin=log_text(2)).stderr

    assert main(["setup", address, code, "--config", str(config)]) == 0
    assert f"24 batches of the earlier agent {old_id}" in capsys.readouterr().out
    assert main(["status", "--config", str(config)]) == 0
    assert "Backlog               24 batches" in capsys.readouterr().out
    assert edge(config, "run").returncode == 0
    assert service.settled_summary(household)["total_kwh"] == pytest.approx(2, abs=0.002)
    assert main(["status", "--json", "--config", str(config)]) == 0
    assert json.loads(capsys.readouterr().out)["backlog_batches"] == 0


def test_replay_fails_in_one_line(home, tmp_path):
    config, log = home[1], tmp_path / "log.csv"
    assert "No such file" in one_line_error(edge(config, "replay", log))
    log.write_text(log_text(1))
    stranger = keys.authority_pem(tmp_path)
    for settings, cause in [
        ({"password": "wrong"}, "refused the agent's id or password"),
        ({"ca_pem": stranger}, "wrong certificate"),
        ({"server_name": "elsewhere.internal"}, "wrong certificate"),
    ]:
        assert cause in one_line_error(edge(changed(config, tmp_path, **settings), "replay", log))
    closed = changed(config, tmp_path, port=free_port())
    assert "cannot reach the broker" in one_line_error(edge(closed, "replay", log, "--timeout", 1))


def test_check_passes_a_good_meter_and_names_what_is_wrong(home, tmp_path):
    def answer(path, _):
        return (200, {"active_power_w": 300 + time.time() % 1}, {})

    with web_device(answer) as host:
        meters = [{"type": "homewizard", "host": host, "period_s": 0.1}]
        good = edge(changed(home[1], tmp_path, meters=meters), "check", "--seconds", 1.5)
    assert (good.returncode, good.stdout.splitlines()[-1]) == (0, "Found no problem.")
    assert " grid     30" in good.stdout
    bad = edge(changed(home[1], tmp_path, port=free_port()), "check", stdin="-0.31\n-0.32\n")
    assert bad.returncode == 1
    assert all(cause in bad.stdout for cause in ("cannot reach the broker", "looks like kW", "turn the clamp"))


def test_the_service_reaches_home_assistant_again_after_it_restarts(lan, tmp_path):
    config = tmp_path / "agent.json"
    with HomeBroker(tmp_path) as broker, broker.client("homeassistant/device/#") as (home_assistant, inbox):
        enrol(*lan, config, "--home-assistant", f"mqtt://127.0.0.1:{broker.port}")
        with running(config):
            topic, discovery = inbox.get(timeout=60)
            assert json.loads(discovery)["components"]
            while not inbox.empty():
                inbox.get()
            wait_for(lambda: home_assistant.publish("homeassistant/status", "online") and not inbox.empty(), pause_s=1)
            assert inbox.get()[0] == topic


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("{", "not valid JSON"),
        ("[]", "JSON object"),
        ({"password": None}, 'lacks "password"'),
        ({"port": "1883"}, "whole number"),
        ({"meter": []}, 'unknown key "meter"'),
        ({"adopt": ["../x"]}, "agent to adopt"),
        ({"ca_pem": "x"}, "not a certificate"),
        ({"meters": [{"type": "p2"}]}, "one of p1"),
        ({"meters": [{"type": "p1"}]}, 'lacks "port"'),
        ({"meters": [{"type": "stdin", "role": "wind"}]}, "unknown channel role"),
        ({"meters": [{"type": "stdin"}, {"type": "sml", "port": "x"}]}, "both measure grid"),
        ({"home_assistant": {"port": 1}}, 'lacks "host"'),
    ],
)
def test_a_bad_config_names_its_fault(tmp_path, capsys, settings, cause):
    good, config = {"agent_id": AGENT_ID, "password": "p"}, tmp_path / "agent.json"
    config.write_text(settings if isinstance(settings, str) else json.dumps(good | settings))
    assert main(["status", "--config", str(config)]) == 1
    assert cause in capsys.readouterr().err


def test_setup_installs_a_valid_unit(tmp_path, monkeypatch):
    config, systemctl = tmp_path / "agent.json", tmp_path / "systemctl"
    config.write_text(json.dumps({"agent_id": AGENT_ID, "password": "p"}))
    systemctl.write_text(f'#!/bin/sh\necho "$1" >> {tmp_path}/calls\n')
    systemctl.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(systemd, "UNIT_FOLDER", tmp_path)
    monkeypatch.setattr(systemd, "check_installable", lambda: None)
    assert main(["setup", "--config", str(config), "--systemd"]) == 1
    assert main(["setup", "--config", str(config), "--systemd", "--meter", "p1", "/dev/ttyUSB0"]) == 0
    assert (tmp_path / "calls").read_text().split() == ["daemon-reload", "enable", "restart"]
    unit = tmp_path / systemd.UNIT_NAME
    assert f"LoadCredential=agent.json:{config}\n" in unit.read_text()
    verified = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, systemd.UNIT_NAME in verified.stderr) == (0, False), verified.stderr


def test_the_agent_imports_nothing_of_the_clouds():
    code = (
        "import importlib, pkgutil, sys, wattsplit_edge as edge\n"
        "for module in pkgutil.walk_packages(edge.__path__, 'wattsplit_edge.'):\n"
        "    if '.board.' not in module.name and '__main__' not in module.name: importlib.import_module(module.name)\n"
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "wattsplit_edge.meters.sml" in loaded
    assert not loaded & {"numpy", "wattsplit", "polars", "pydantic"}
