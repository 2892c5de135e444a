"""What every process and command of the service starts from."""

from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote, urlsplit

import msgspec
from filelock import FileLock
from sqlalchemy.exc import OperationalError

from wattsplit.core.errors import InputError
from wattsplit.service import keys
from wattsplit.service.config import Config
from wattsplit.service.endpoints import Endpoints
from wattsplit.service.link import SERVICE_USER, Link
from wattsplit.store import agents, properties
from wattsplit.store.access_record import AccessRecord
from wattsplit.store.database import Database, first_line


@dataclass
class Service:
    config: Config
    database: Database
    link: Link | None = None  # set by the processes that talk to agents

    @classmethod
    def open(cls, config: Config) -> Self:
        config.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite fails at once, and does not wait, when two processes both switch a new file to its log mode.
        with FileLock(config.data_dir / "open.lock"):
            if not config.database_url:
                config.sqlite_path.touch(mode=0o600)
            database = Database.open(config.database)
        with database.exclusive() as db:
            if properties.epoch(db) is None:
                properties.start_epoch(db)
        service = cls(config, database)
        service.access_record.follow()
        return service

    @property
    def access_record(self) -> AccessRecord:
        return AccessRecord(self.config.data_dir, self.database)

    @property
    def mqtt_key(self) -> bytes:
        return keys.mqtt_key(self.config.data_dir)

    @property
    def broker_login(self) -> tuple[str, str]:
        url = urlsplit(self.config.broker_url)
        user = unquote(url.username or SERVICE_USER)
        return user, unquote(url.password) if url.password else agents.password_for(self.mqtt_key, user)

    def endpoints(self) -> Endpoints:
        """Those of the service as it last ran, or else as the settings say."""
        with self.database.read() as db:
            recorded = properties.get(db, properties.ENDPOINTS)
        return msgspec.convert(recorded, Endpoints) if recorded else Endpoints.of(self.config)

    def record_endpoints(self) -> None:
        with self.database.write() as db:
            properties.put(db, properties.ENDPOINTS, msgspec.to_builtins(Endpoints.of(self.config)))

    def new_link(self) -> Link:
        """Not connected yet."""
        address = (Endpoints.of(self.config) if self.config.broker_url else self.endpoints()).own_broker
        own_authority = address.tls and not self.config.public_authority
        return Link(address, *self.broker_login, keys.authority_pem(self.config.data_dir) if own_authority else None)

    def publish(self, agent_id: str, kind: str, payload: bytes) -> None:
        """Send to an agent, if the broker is there."""
        if self.link:
            self.link.send(agent_id, kind, payload)

    def close(self) -> None:
        if self.link:
            self.link.stop()
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self.close()
        if isinstance(error, OperationalError):
            raise InputError(f"the database failed: {first_line(error)}") from None
