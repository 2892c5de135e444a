"""The service's settings. Each comes from an option, or else from the variable `WATTSPLIT_<NAME>`."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from wattsplit.core.errors import InputError

Port = Annotated[int, Field(ge=0, le=65535)]
_PREFIX = "WATTSPLIT_"


def _default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "wattsplit"


class Config(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True)

    data_dir: Path = Field(default_factory=_default_data_dir)
    database_url: str = Field(default="", repr=False)  # SQLite in `data_dir` by default
    broker_url: str = Field(default="", repr=False)  # a Mosquitto; the embedded broker by default

    http_port: Port = 8000
    mqtt_port: Port = 1883
    lan: str = ""  # the address on which to listen with TLS, besides loopback
    https_port: Port = 8443
    mqtts_port: Port = 8883
    host_name: str = ""  # what other machines call this one; its address by default
    http_host: str = "127.0.0.1"  # of the listener without TLS
    public_url: str = Field(default="", pattern=r"^(https?://[^?#\s]+)?$")  # its path is a proxy's prefix
    public_broker_url: str = ""  # where agents reach the broker
    public_authority: bool = False  # whether the broker's certificate is from an authority that systems trust
    trusted_proxies: str = "127.0.0.1"

    analysis_interval_s: int = Field(default=3600, ge=0)  # the longest that live data waits while nobody is looking
    retention_days: int = Field(default=0, ge=0)  # 0 keeps everything
    pulse_file: Path | None = None  # touched with each heartbeat, for a container's health check
    notify_channels: dict[str, str] = Field(default={}, repr=False)  # by name, Apprise URLs with `{address}`
    requests_per_minute: int = Field(default=6000, gt=0)  # for each token
    messages_per_minute: int = Field(default=120_000, gt=0)  # for each agent

    @classmethod
    def load(cls, **options: Any) -> "Config":
        """Options that are None, or that are not settings, are left out."""
        try:
            return cls(
                **{key: value for key, value in options.items() if key in cls.model_fields and value is not None}
            )
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f"the setting {problem['loc'][0]} is wrong: {problem['msg']}") from None

    def as_environment(self) -> dict[str, str]:
        """For a child process. Unlike its command line, its environment is hidden from other users."""
        settings = self.model_dump(mode="json", exclude_none=True).items()
        return {
            _PREFIX + key.upper(): value if isinstance(value, str) else json.dumps(value) for key, value in settings
        }

    @property
    def sqlite_path(self) -> Path:
        return self.data_dir.resolve() / "wattsplit.db"

    @property
    def database(self) -> str:
        return self.database_url or f"sqlite:///{self.sqlite_path}"
