"""Keeping Mosquitto's dynamic-security plugin in step with the agents in the database.

Each agent has a role of its own, because Mosquitto 2.0 has no `%u` in these rules. The agent and its guest share it.
"""

import base64
import hashlib
import json
import logging
import queue
import secrets
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wattsplit.service import keys
from wattsplit.service.context import Service
from wattsplit.service.link import SERVICE_USER
from wattsplit.store import agents, tokens
from wattsplit_shared import topics

log = logging.getLogger(__name__)

_CONTROL = "$CONTROL/dynamic-security/v1"
_AGENT_MARK = "wattsplit agent"
_ACCESS_KINDS = ("publishClientSend", "publishClientReceive", "subscribe")
_WAIT_S = 5
_ANSWER_WAIT_S = 60
_COMMANDS_AT_ONCE = 20  # Mosquitto rewrites its file for each command, and serves nobody meanwhile
_HASH_ITERATIONS = 101  # the plugin's own number; these passwords are random

Command = dict[str, Any]


def write_security_file(path: Path, service_password: str, agent_passwords: Mapping[str, str] | None = None) -> None:
    """Put the service, and any agents, into the plugin's file. All that no role allows is denied."""
    agent_passwords = agent_passwords or {}
    everything, control = f"{topics.ROOT}/#", f"{_CONTROL}/#"
    service_role = _role(SERVICE_USER, [everything, control], [everything, control, f"$share/ingest/{everything}"])
    clients = [_client(SERVICE_USER) | _hashed(service_password)]
    for agent_id, password in agent_passwords.items():
        clients += [client | _hashed(password) for client in _agent_clients(agent_id)]
    before = json.loads(path.read_bytes()) if path.exists() else {}
    roles = [*before.get("roles", []), service_role, *map(_agent_role, agent_passwords)]
    content = before | {
        "defaultACLAccess": {**dict.fromkeys(_ACCESS_KINDS, False), "unsubscribe": True},
        "clients": list({client["username"]: client for client in [*before.get("clients", []), *clients]}.values()),
        "roles": list({role["rolename"]: role for role in roles}.values()),
    }
    keys.write_private(path, json.dumps(content).encode())


def update_agents(service: Service, *, admit: Collection[str] = (), expel: Collection[str] = ()) -> None:
    """Call it after the commit. If the broker is away, `reconcile` makes up for it. The embedded one needs nothing."""
    if service.config.broker_url and (admit or expel):
        with _control(service) as run:
            _apply(run, service.mqtt_key, list(admit), list(expel))


def reconcile(service: Service) -> None:
    with _control(service) as run:
        # The broker is read first: an agent is in the database before it is in the broker.
        clients = run([{"command": "listClients", "verbose": True}])[0]["data"]["clients"]
        known = {client["username"] for client in clients if client.get("textname") == _AGENT_MARK}
        with service.database.read() as db:
            digests = agents.digests(db)
        key = service.mqtt_key
        missing = [name for name in digests if not known.issuperset(_user_names(name))]
        admit = [name for name in missing if tokens.digest(agents.password_for(key, name)) == digests[name]]
        if len(admit) < len(missing):
            log.warning("%d agents were enrolled with another mqtt.key, and cannot connect", len(missing) - len(admit))
        known_agents = {name.removesuffix(topics.GUEST_SUFFIX) for name in known}
        _apply(run, key, admit, list(known_agents - digests.keys()))


def _apply(run: Callable[[list[Command]], list[Command]], key: bytes, admit: list[str], expel: list[str]) -> None:
    commands: list[Command] = []
    for name in expel:  # deleting a client disconnects it
        commands += [{"command": "deleteClient", "username": user} for user in _user_names(name)]
        commands.append({"command": "deleteRole", "rolename": name})
    for name in admit:
        creation = {"command": "createClient", "password": agents.password_for(key, name)}
        commands += [{"command": "createRole", **_agent_role(name)}, *(creation | one for one in _agent_clients(name))]
    for first in range(0, len(commands), _COMMANDS_AT_ONCE):
        for response in run(commands[first : first + _COMMANDS_AT_ONCE]):
            # Another process may have been first.
            if not response.get("error", "already exists").endswith(("already exists", "not found")):
                log.warning("the broker refused %s: %s", response["command"], response["error"])


@contextmanager
def _control(service: Service) -> Iterator[Callable[[list[Command]], list[Command]]]:
    answers: queue.Queue[bytes] = queue.Queue()
    link = service.new_link()
    link.subscribe(f"{_CONTROL}/response", lambda _, payload: answers.put(payload))

    def run(commands: list[Command]) -> list[Command]:
        if not link.ready.wait(_WAIT_S):
            raise queue.Empty
        link.publish(_CONTROL, json.dumps({"commands": commands}).encode())
        return json.loads(answers.get(timeout=_ANSWER_WAIT_S))["responses"]

    link.start()
    try:
        yield run
    except queue.Empty:
        log.warning("the broker's dynamic-security plugin does not answer; ingest will bring it up to date")
    finally:
        link.stop()


def _role(name: str, publish: list[str], subscribe: list[str]) -> Command:
    rules = {"publishClientSend": publish, "subscribePattern": subscribe, "publishClientReceive": subscribe}
    acls = [{"acltype": kind, "topic": topic, "allow": True} for kind, filters in rules.items() for topic in filters]
    return {"rolename": name, "acls": acls}


def _agent_role(agent_id: str) -> Command:
    return _role(agent_id, [topics.topic(agent_id, "up/#")], [topics.topic(agent_id, "down/#")])


def _client(name: str) -> Command:
    return {"username": name, "roles": [{"rolename": name}]}


def _user_names(agent_id: str) -> tuple[str, str]:
    return agent_id, agent_id + topics.GUEST_SUFFIX


def _agent_clients(agent_id: str) -> list[Command]:
    return [_client(agent_id) | {"username": user, "textname": _AGENT_MARK} for user in _user_names(agent_id)]


def _hashed(password: str) -> Command:
    salt = secrets.token_bytes(12)
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, _HASH_ITERATIONS)
    encoded = {"password": base64.b64encode(digest).decode(), "salt": base64.b64encode(salt).decode()}
    return {**encoded, "iterations": _HASH_ITERATIONS}
