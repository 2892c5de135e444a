"""The options that choose a method, shared by every command that analyses."""

import argparse
import math
from pathlib import Path

from wattsplit.core.errors import InputError
from wattsplit.engine.settings import DEFAULT_METHOD, METHODS, Device, Settings


def add_method_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("method")
    group.add_argument(
        "--method", default=DEFAULT_METHOD, metavar="M", help=f"one of {', '.join(METHODS)} (default: %(default)s)"
    )
    group.add_argument(
        "--set",
        dest="parameters",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a parameter of a published method, such as rho=0.02; may be repeated",
    )
    group.add_argument(
        "--devices", type=Path, metavar="FILE", help="for sc-m and sc-ev: a table with the columns name, min_w, max_w"
    )


def method_settings(options: argparse.Namespace, timezone: str) -> Settings:
    """The settings, once the method has accepted them."""
    from wattsplit.engine.methods import checked_settings

    devices: tuple[Device, ...] = ()
    if options.devices:
        from wattsplit.commands._device_file import read_devices

        devices = read_devices(options.devices)
    parameters = dict(named_number(text, "--set", "rho=0.02") for text in options.parameters)
    return checked_settings(options.method, timezone, parameters, devices)


def named_number(text: str, option: str, example: str) -> tuple[str, float]:
    name, _, spelled = text.rpartition("=")
    try:
        value = float(spelled)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{option} {text!r}: write a name and a number, such as {option} {example}")
    return name.strip().lower(), value
