"""The `wattsplit` command. Each module in `commands` adds its own subcommands, and imports the rest only to run."""

import argparse
import importlib
import os
import pkgutil
import sys
from collections.abc import Sequence

from wattsplit import commands
from wattsplit.errors import InputError
from wattsplit_shared import VERSION


def main(arguments: Sequence[str] | None = None) -> int:
    # Our matrices are small. More threads only spin, and take a core from other work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    parser = argparse.ArgumentParser(prog="wattsplit", description="What each appliance uses, from one meter.")
    parser.add_argument("--version", action="version", version=f"wattsplit {VERSION}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in pkgutil.iter_modules(commands.__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"{commands.__name__}.{module.name}").register(subparsers)
    options = parser.parse_args(arguments)
    try:
        return options.run(options) or 0
    except (InputError, OSError) as error:
        print(f"wattsplit: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
