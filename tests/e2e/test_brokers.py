"""The same rules on both stacks: `serve --lan` with its embedded broker, and the compose file's fleet on Mosquitto."""

import json
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import httpx2
import pytest

from benchmarks.fleet import COMPOSE, Fleet
from benchmarks.load import as_batches, signed, simulated_recording
from benchmarks.stack import Serve, Web, free_port, run_wattsplit, wait_for
from tests.e2e.mqtt import Peer
from tests.reference import ROOT, program
from tests.stack import bearer
from wattsplit_shared import enrolment, topics

KINDS = [value for name, value in vars(topics).items() if name.isupper() and str(value).startswith(("up/", "down/"))]
BATCH = next(as_batches(simulated_recording(1, 0.01)))


@dataclass
class Stack:
    web: Web
    folder: Path
    https_url: str
    http: httpx2.Client  # with an operator's token, and trusting only the service's authority

    def add_household(self):
        """With the token that its invitation gives."""
        added = self.http.post("/operator/households", json={"name": "Home"}).json()
        secret = added["invitation"]["url"].partition("secret=")[2]
        return added | self.http.post("/invitations/accept", json={"secret": secret}).json()

    def add(self):
        """A household, and the config of an agent that has enrolled over TLS."""
        household = self.add_household()
        config = self.http.post("/enrol", json={"secret": enrolment.split_code(household["enrolment"]["code"])[0]})
        return household, config.json() | {"host": "127.0.0.1"}

    def logs(self):
        return "".join(path.read_text() for path in self.folder.rglob("*log"))


@pytest.fixture(scope="module", params=["embedded", "mosquitto"])
def stack(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack")
    with ExitStack() as running:
        if request.param == "embedded":
            https_port, environment = free_port(), None
            web = Serve(folder, "--lan", "127.0.0.1", "--https-port", https_port, "--mqtts-port", 0)
            processes = [running.enter_context(web)]
        else:
            program("mosquitto")
            fleet = Fleet(folder, request.getfixturevalue("postgres").new_database())
            fleet.service.close()
            https_port, environment, web = fleet.https_port, fleet.environment, fleet.web
            parts = (fleet.broker, fleet.role("ingest", 1), fleet.role("ingest", 2), fleet.role("worker"), fleet.api())
            processes = [running.enter_context(part) for part in parts]
        operator = run_wattsplit("operator", "add", "--json", "--data-dir", folder / "data", env=environment)
        trust = ssl.create_default_context(cadata=httpx2.get(f"{web.url}/api/v1/authority.pem", trust_env=False).text)
        url, headers = f"https://127.0.0.1:{https_port}", bearer(json.loads(operator.stdout)["token"])
        with httpx2.Client(
            base_url=f"{url}/api/v1", headers=headers, verify=trust, trust_env=False, timeout=60
        ) as http:
            yield Stack(web, folder, url, http)
    assert [process.process.returncode for process in processes] == [0] * len(processes)  # a clean shutdown
    assert "Traceback" not in Stack(web, folder, url, http).logs()


def test_the_real_agent_enrols_with_a_code_and_delivers_over_tls(stack, tmp_path):
    household = stack.add_household()
    (tmp_path / "log.csv").write_text("".join(f"{1_700_000_000 + second},1000\n" for second in range(3600)))
    setup = ["setup", stack.https_url, household["enrolment"]["code"], "--meter", "stdin"]
    for arguments in (setup, ["replay", tmp_path / "log.csv"]):
        command = [sys.executable, "-m", "wattsplit_edge", *arguments, "--config", tmp_path / "agent.json"]
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    config = json.loads((tmp_path / "agent.json").read_text())
    assert config["tls"]
    assert stack.web.settled_summary(household)["total_kwh"] == pytest.approx(1)
    assert not any(secret in stack.logs() for secret in (config["password"], household["token"]))


def test_only_enrolled_agents_are_admitted_and_a_stranger_displaces_nobody(stack):
    (_, config), (_, other) = stack.add(), stack.add()
    with Peer(config) as genuine:
        strangers = (
            {"agent_id": None},
            {"password": "wrong"},
            {"password": other["password"]},
            {"agent_id": "wattsplit"},
            {"agent_id": "wattsplit", "user_suffix": topics.GUEST_SUFFIX},
        )
        for changes in strangers:
            with Peer(config, **changes) as stranger:
                assert not stranger.admitted
        with socket.create_connection(("127.0.0.1", config["port"])) as rubbish:
            rubbish.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert genuine.round_trip() == []


def test_an_agent_is_displaced_neither_by_another_with_its_client_id_nor_by_its_own_guest(stack):
    (_, config), (_, other) = stack.add(), stack.add()
    with Peer(config) as agent, Peer(config, client_id=f"{agent.id}-1", user_suffix=topics.GUEST_SUFFIX) as guest:
        for client_id in (agent.id, f"{agent.id}-1", agent.id + topics.GUEST_SUFFIX):
            with Peer(other, client_id=client_id):
                pass
        assert guest.subscribe(topics.topic(agent.id, "down/#"))
        assert not guest.subscribe(topics.topic(other["agent_id"], "down/#"))
        assert agent.round_trip() == []


def test_every_topic_of_another_household_is_closed(stack):
    (household, config), (_, other_config) = stack.add(), stack.add()
    with Peer(config) as owner, Peer(other_config) as other:
        owner.round_trip()
        for wanted in ("#", "$SYS/#", "$CONTROL/#", topics.topic("+", "down/#"), topics.topic(other.id, "up/#")):
            assert not other.subscribe(wanted)
        for kind in KINDS:
            assert not other.subscribe(topics.topic(owner.id, kind))
            assert not other.subscribe("$share/ingest/" + topics.topic(owner.id, kind))
            payload = signed(BATCH, owner.id) if kind == topics.BATCH else b'{"version": "forged"}'
            other.send(kind, payload, as_agent=owner.id)
        other.send(topics.BATCH, signed(BATCH, owner.id))
        guest = {"client_id": f"{other.id}-2", "user_suffix": topics.GUEST_SUFFIX}
        with Peer(other_config, **guest, will_topic=topics.topic(owner.id, topics.RELAY)) as dying:
            if dying.admitted:
                dying.client.socket().shutdown(socket.SHUT_RDWR)
        assert all(other.id in topic for topic, _ in other.round_trip())
        assert owner.round_trip() == []
    (agent,) = stack.web.get(household, "agents")["items"]
    assert (agent["version"], agent["last_batch"]) == (None, None)


@pytest.mark.parametrize("what", ["agent", "household"])
def test_revoking_or_deleting_disconnects_for_good(stack, what):
    household, config = stack.add()
    path = f"/households/{household['id']}" + f"/agents/{config['agent_id']}" * (what == "agent")
    with Peer(config) as agent, Peer(config, client_id=f"{agent.id}-1", user_suffix=topics.GUEST_SUFFIX) as guest:
        agent.round_trip()
        stack.http.delete(path, headers=bearer(household["token"])).raise_for_status()
        assert agent.is_expelled()
        assert guest.is_expelled()
    with Peer(config) as again:
        assert not again.admitted


def test_malformed_and_oversized_payloads_are_logged_and_block_nothing(stack):
    household, config = stack.add()
    with Peer(config, will_topic=topics.topic(config["agent_id"], topics.HEALTH)) as agent:
        for kind in KINDS:
            agent.send(kind, b"\x00junk")
        agent.send(topics.BATCH, signed(BATCH, agent.id))
        wait_for(lambda: stack.web.get(household, "summary")["total_kwh"])
        agent.client.publish(topics.topic(agent.id, topics.BATCH), bytes(300_000))
        assert agent.is_expelled()
    wait_for(lambda: not stack.web.get(household, "agents")["items"][0]["online"])
    assert f"agent {agent.id}: a batch was set aside: the payload is not a wattsplit batch" in stack.logs()
    wait_for(lambda: "wattsplit_batches_set_aside_total 0" not in stack.http.get(f"{stack.https_url}/metrics").text)


def test_the_compose_file_is_valid_and_nothing_in_it_runs_as_root():
    subprocess.run([program("docker-compose"), "config", "--quiet"], cwd=ROOT, check=True)
    assert {service["user"] for service in COMPOSE["services"].values()} == {"10001:10001", "postgres"}
