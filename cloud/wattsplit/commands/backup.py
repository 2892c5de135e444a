"""`wattsplit backup`, `restore` and `move`."""

import argparse
from pathlib import Path

from wattsplit.commands import Subparsers
from wattsplit.commands._service_options import add_command, open_service
from wattsplit.core.errors import InputError


def register(subparsers: Subparsers) -> None:
    backup = add_command(subparsers, "backup", _backup, "copy the database and its keys to a file, also while running")
    restore = add_command(subparsers, "restore", _restore, "put a backup in place of the database, also while running")
    for parser in (backup, restore):
        parser.add_argument("file", type=Path, metavar="FILE")
    restore.add_argument("--replace", action="store_true", help="confirm that existing households are replaced")
    move = add_command(subparsers, "move", _move, "copy everything into an empty PostgreSQL database")
    move.add_argument("url", metavar="URL", help="postgresql://USER:PASSWORD@HOST/NAME")


def _backup(options: argparse.Namespace) -> None:
    from wattsplit.service.admin import backups

    with open_service(options) as service:
        count = backups.back_up(service, options.file)
    print(f"Saved {_households(count)} in {options.file}. It holds the service's keys: keep it private.")


def _restore(options: argparse.Namespace) -> None:
    from wattsplit.service.admin import backups
    from wattsplit.service.broker import mosquitto
    from wattsplit.store import households

    with open_service(options, must_exist=False) as service:
        with service.database.read() as db:
            if (count := households.count(db)) and not options.replace:
                raise InputError(f"the database already has {_households(count)}: add --replace to replace it all")
        key = service.mqtt_key
        count = backups.restore(service, options.file)
        if service.mqtt_key != key:
            print("The backup brought its own keys: if the service is running, restart it.")
        elif service.config.broker_url:
            mosquitto.reconcile(service)
    print(f"Restored {_households(count)}. Agents will resend what they still have.")


def _move(options: argparse.Namespace) -> None:
    from wattsplit.service.admin import backups

    with open_service(options) as service:
        count = backups.move(service, options.url)
    print(f"Copied {_households(count)}. Start the service again, with that address as --database-url.")


def _households(count: int) -> str:
    return f"{count} household" + "s" * (count != 1)
