"""Where people and agents reach the service. A running service records it, for commands and other processes."""

import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

import ifaddr

from wattsplit.core.errors import InputError
from wattsplit.service.config import Config

LOOPBACK = "127.0.0.1"
_EVERY_ADDRESS = ("0.0.0.0", "::")
_BROKER_PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class BrokerAddress:
    host: str | None  # None for the host of the web service
    port: int
    tls: bool

    @classmethod
    def parse(cls, url: str) -> "BrokerAddress":
        try:
            parts = urlsplit(url)
            return cls(parts.hostname, parts.port or _BROKER_PORTS[parts.scheme], parts.scheme == "mqtts")
        except (KeyError, ValueError):
            raise InputError("a broker's address looks like mqtt://HOST:PORT or mqtts://HOST:PORT") from None


@dataclass(frozen=True)
class Endpoints:
    web_url: str
    enrolment_url: str
    own_certificate: bool  # whether `enrolment_url` shows a certificate of the service's own authority
    agents_broker: BrokerAddress
    own_broker: BrokerAddress  # for the service's processes

    @classmethod
    def of(cls, config: Config) -> "Endpoints":
        own = BrokerAddress.parse(config.broker_url or f"mqtt://{LOOPBACK}:{config.mqtt_port}")
        agents = BrokerAddress(None, config.mqtts_port, True) if config.lan and not config.broker_url else own
        if config.public_broker_url:
            agents = BrokerAddress.parse(config.public_broker_url)
        public_url = config.public_url.rstrip("/")
        direct_url = public_url or f"http://{LOOPBACK}:{config.http_port}"
        if config.lan:
            host = lan_hosts(config)[0]
            direct_url = f"https://{f'[{host}]' if ':' in host else host}:{config.https_port}"
        return cls(public_url or direct_url, direct_url, bool(config.lan), agents, own)


def lan_hosts(config: Config) -> list[str]:
    """What other machines may call this one, the likeliest first."""
    addresses = [config.lan]
    if config.lan in _EVERY_ADDRESS:
        found = [str(address.ip) for adapter in ifaddr.get_adapters() for address in adapter.ips if address.is_IPv4]
        # 172.x is most often a container bridge.
        addresses = sorted(found, key=lambda ip: (ip.startswith(("127.", "169.254.")), ip.startswith("172.")))
    return [host for host in (config.host_name, *addresses, f"{socket.gethostname()}.local") if host]
