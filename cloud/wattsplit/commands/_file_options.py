"""The options of every command that reads a log."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wattsplit.files import ReadOptions


def add_file_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the file", "Needed only where the file leaves something open.")
    group.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="[ROLE=]NAME[:UNIT]",
        help="a column to read, by name or number; may be repeated. Roles: grid (the default), import, export, "
        "consumption, solar, battery, charge, discharge, l1, l2, l3, reactive, submeter, time",
    )
    group.add_argument("--unit", help="W, kW, VA, kVA, Wh or kWh")
    group.add_argument("--timezone", metavar="ZONE", help="the home's time zone, such as Europe/London")
    order = group.add_mutually_exclusive_group()
    order.add_argument("--day-first", action="store_const", const=True, help="03/04/2025 is 3 April")
    order.add_argument(
        "--month-first", action="store_const", const=False, dest="day_first", help="03/04/2025 is 4 March"
    )


def read_options(namespace: argparse.Namespace) -> "ReadOptions":
    from wattsplit.files import ReadOptions

    return ReadOptions(tuple(namespace.column), namespace.unit, namespace.timezone, namespace.day_first)
