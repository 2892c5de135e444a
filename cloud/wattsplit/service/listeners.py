"""Listening sockets, plain and with TLS."""

import errno
import os
import socket
import ssl
import tempfile
from collections.abc import Sequence
from pathlib import Path

from wattsplit.core.errors import InputError
from wattsplit.service import keys
from wattsplit.service.config import Config
from wattsplit.service.endpoints import LOOPBACK, lan_hosts

Listener = tuple[socket.socket, ssl.SSLContext | None]


def listen(config: Config, protocols: Sequence[str]) -> tuple[Config, dict[str, list[Listener]]]:
    """Bind "http" or "mqtt", and with `lan` their TLS twins. The new settings have the ports that 0 became."""
    listeners: dict[str, list[Listener]] = {}
    ports, context = {}, _tls_context(config) if config.lan else None
    for protocol in protocols:
        wanted = [(protocol, config.http_host if protocol == "http" else LOOPBACK, None)]
        for name, host, tls in [*wanted, (f"{protocol}s", config.lan, context)] if config.lan else wanted:
            sock = _bind(host, getattr(config, f"{name}_port"), f"--{name}-port")
            ports[f"{name}_port"] = sock.getsockname()[1]
            listeners.setdefault(protocol, []).append((sock, tls))
    return config.model_copy(update=ports), listeners


def is_free(host: str, port: int) -> bool:
    try:
        _bind(host, port, "").close()
    except InputError:
        return False
    return True


def _bind(host: str, port: int, option: str) -> socket.socket:
    try:
        sock = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(f"port {port} is already in use: choose another with {option}") from None
        raise InputError(f"cannot listen on {host} port {port}: {os.strerror(error.errno or 0)}") from None
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return sock


def _tls_context(config: Config) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "server.pem")
        path.write_bytes(keys.server_pem(config.data_dir, lan_hosts(config)))
        context.load_cert_chain(path)
    return context
