"""Options that the service's commands share. Each can also be a variable, such as WATTSPLIT_DATA_DIR."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from wattsplit.commands import Subparsers
from wattsplit.core.errors import InputError

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from wattsplit.service.config import Config
    from wattsplit.service.context import Service
    from wattsplit.store.households import Household


def add_command(
    subparsers: Subparsers, name: str, run: Callable[[argparse.Namespace], int | None], summary: str
) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    parser.add_argument("--data-dir", type=Path, metavar="DIR", help="default: ~/.local/share/wattsplit")
    parser.add_argument("--database-url", metavar="URL", help="postgresql://...; default: SQLite in the data folder")
    parser.add_argument("--broker-url", metavar="URL", help="mqtt://... of a Mosquitto; default: the embedded broker")
    return parser


def add_port_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--http-port", type=int, metavar="N", help="on loopback; default: 8000")
    parser.add_argument("--mqtt-port", type=int, metavar="N", help="on loopback; default: 1883")


def read_config(options: argparse.Namespace) -> "Config":
    from wattsplit.service.config import Config

    return Config.load(**vars(options))


def open_service(options: argparse.Namespace, *, must_exist: bool = True) -> "Service":
    from wattsplit.service.context import Service

    config = read_config(options)
    if must_exist and not config.database_url and not config.sqlite_path.exists():
        raise InputError(f"there is no database in {config.data_dir}: give the service's folder with --data-dir")
    return Service.open(config)


def find_household(db: "Connection", id_or_name: str) -> "Household":
    from wattsplit.store import households

    found = [household for household in households.list_all(db) if id_or_name in (household.id, household.name)]
    if len(found) != 1:
        problem = "several households are named" if found else "there is no household"
        raise InputError(f"{problem} {id_or_name!r}: `wattsplit household list` shows their ids")
    return found[0]
