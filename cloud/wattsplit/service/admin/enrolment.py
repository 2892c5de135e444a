"""Taking on households and agents, for the command line and the API alike."""

import json
import ssl
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

from sqlalchemy import Connection

from wattsplit.core.errors import InputError
from wattsplit.service import keys
from wattsplit.service.broker import mosquitto
from wattsplit.service.context import Service
from wattsplit.service.endpoints import Endpoints
from wattsplit.store import agents, households
from wattsplit.store.database import moment
from wattsplit_shared.enrolment import SERVER_NAME, make_code


@dataclass(frozen=True)
class AgentConfig:
    agent_id: str
    password: str
    host: str | None  # None for the host that the agent called
    port: int
    tls: bool
    ca_pem: str | None
    server_name: str | None


@dataclass(frozen=True)
class Enrolment:
    code: str
    expires: datetime
    address: str
    command: str  # to run beside the meter


def report_url(base_url: str, household_id: str, token: str) -> str:
    return f"{base_url}/households/{household_id}/overview?token={token}"


class Enroller:
    def __init__(self, service: Service, endpoints: Endpoints | None = None) -> None:
        self._service, self.endpoints = service, endpoints or service.endpoints()
        uses_tls = self.endpoints.own_certificate or self.endpoints.agents_broker.tls
        self._authority_pem = keys.authority_pem(service.config.data_dir) if uses_tls else ""
        self._added: list[str] = []
        self._revoked: list[str] = []

    def issue_code(
        self, db: Connection, household_id: str, replaces: str | None = None, *, by_operator: bool = False
    ) -> Enrolment:
        """An operator could use its code itself, so the agent that it enrols is told no results."""
        secret, expires_ms = agents.issue_code(db, household_id, replaces=replaces, sends_only=by_operator)
        authority = ssl.PEM_cert_to_DER_cert(self._authority_pem) if self.endpoints.own_certificate else None
        code, address = make_code(secret, authority), self.endpoints.enrolment_url
        return Enrolment(code, moment(expires_ms), address, f"wattsplit-edge setup {address} {code}")

    def redeem(self, secret: str) -> AgentConfig | None:
        """None if the code is wrong, used or expired."""
        with self._service.database.write() as db:
            if (code := agents.redeem_code(db, secret)) is None:
                return None
            if code.replaces:
                agents.revoke(db, code.household_id, code.replaces)
                self._revoked.append(code.replaces)
            config = self._add_agent(db, code.household_id, host=None, sends_only=code.sends_only)
        self.tell_broker()
        return config

    def write_agent_config(self, db: Connection, household_id: str, path: Path) -> str:
        """Enrol an agent without a code, and return its id."""
        if not path.parent.is_dir() or path.is_dir():
            raise InputError(f"cannot write the agent's config to {path}: it is not a file in a folder that exists")
        config = self._add_agent(db, household_id, host=urlsplit(self.endpoints.enrolment_url).hostname)
        keys.write_private(path, json.dumps(vars(config), indent=2).encode() + b"\n")
        return config.agent_id

    def tell_broker(self) -> None:
        """Call it once the agents that were added are committed."""
        mosquitto.update_agents(self._service, admit=self._added, expel=self._revoked)

    def _add_agent(
        self, db: Connection, household_id: str, *, host: str | None, sends_only: bool = False
    ) -> AgentConfig:
        agent_id, password = agents.create(db, household_id, self._service.mqtt_key, sends_only=sends_only)
        self._added.append(agent_id)
        broker = self.endpoints.agents_broker
        own = broker.tls and not self._service.config.public_authority
        trust = (self._authority_pem, SERVER_NAME) if own else (None, None)
        return AgentConfig(agent_id, password, broker.host or host, broker.port, broker.tls, *trust)


def revoke_agent(service: Service, household_id: str, agent_id: str) -> None:
    with service.database.write() as db:
        agents.revoke(db, household_id, agent_id)
    mosquitto.update_agents(service, expel=[agent_id])


def delete_household(service: Service, household_id: str) -> None:
    with service.database.write() as db:
        agent_ids = [agent.id for agent in agents.list_for(db, household_id)]
        households.remove(db, household_id)
    service.database.purge_log()
    mosquitto.update_agents(service, expel=agent_ids)
