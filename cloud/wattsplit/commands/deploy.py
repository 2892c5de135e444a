"""`wattsplit prepare-fleet`: the secrets that PostgreSQL and Mosquitto need before their first start."""

import argparse
from pathlib import Path

from wattsplit.commands import Subparsers
from wattsplit.commands._service_options import add_command, read_config


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "prepare-fleet", _run, "make a fleet's secrets and certificates, if it lacks them")
    parser.add_argument("--broker-dir", type=Path, required=True, metavar="DIR", help="Mosquitto's working folder")
    parser.add_argument("--postgres-dir", type=Path, metavar="DIR", help="where PostgreSQL finds its `password`")


def _run(options: argparse.Namespace) -> None:
    from wattsplit.service import keys
    from wattsplit.service.broker import mosquitto
    from wattsplit.service.link import SERVICE_USER
    from wattsplit.store import agents

    config = read_config(options)
    for folder in filter(None, (config.data_dir, options.broker_dir, options.postgres_dir)):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    password = agents.password_for(keys.mqtt_key(config.data_dir), SERVICE_USER)
    # A restore may have brought other keys, so the certificate and the service's login are written every time.
    hosts = [config.host_name] if config.host_name else []
    keys.write_private(options.broker_dir / "server.pem", keys.server_pem(config.data_dir, hosts))
    mosquitto.write_security_file(options.broker_dir / "dynamic-security.json", password)
    if options.postgres_dir:
        path = options.postgres_dir / "password"
        keys.write_private(config.data_dir / "pgpass", b"*:*:*:*:" + keys.read_or_make(path, keys.new_secret) + b"\n")
        path.chmod(0o644)  # PostgreSQL runs as another user; the folder keeps others out
    print("The fleet's secrets are in place.")
