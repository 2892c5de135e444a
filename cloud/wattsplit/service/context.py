"""What every process and command of the service starts from."""

from dataclasses import dataclass

from wattsplit.service.config import Config
from wattsplit.store import properties
from wattsplit.store.database import Database


@dataclass
class Service:
    config: Config
    database: Database

    @classmethod
    def open(cls, config: Config) -> "Service":
        config.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = Database.open(config.database)
        with database.write() as db:
            if properties.epoch(db) is None:
                properties.start_epoch(db)
        return cls(config, database)

    def publish(self, agent_id: str, kind: str, payload: bytes) -> None:
        """Send to an agent, if the broker is there."""

    def close(self) -> None:
        self.database.close()
