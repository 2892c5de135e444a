"""Listening sockets, and the web server on them."""

import asyncio
import errno
import gc
import os
import socket
import ssl
import tempfile
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import uvicorn

from wattsplit.errors import InputError
from wattsplit.service import keys
from wattsplit.service.config import Config
from wattsplit.service.context import Service
from wattsplit.service.endpoints import LOOPBACK, lan_hosts

_GRACE_S = 3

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


def serve_web(
    service: Service, listeners: Sequence[Listener], stop: threading.Event, on_ready: Callable[[], object]
) -> None:
    """Until `stop` is set."""
    from wattsplit.api.app import create_app

    app, servers = create_app(service), []
    app.state.stopping = stop
    for _, context in listeners:
        # No access log: a report's address has a token in it.
        settings = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            lifespan="off",
            ws="none",
            forwarded_allow_ips=service.config.trusted_proxies,
            timeout_graceful_shutdown=_GRACE_S,
        )
        settings.load()
        settings.ssl = context
        servers.append(uvicorn.Server(settings))

    gc.freeze()  # or each full collection would walk all that was imported, and hold up a request

    async def run() -> None:
        await asyncio.gather(*(server.serve([sock]) for server, (sock, _) in zip(servers, listeners, strict=True)))

    # Outside the main thread, uvicorn leaves the signals to us.
    thread = threading.Thread(target=lambda: asyncio.run(run()), name="web", daemon=True)
    thread.start()
    try:
        on_ready()
        stop.wait()
    finally:
        for server in servers:
            server.should_exit = True
        thread.join(2 * _GRACE_S)
