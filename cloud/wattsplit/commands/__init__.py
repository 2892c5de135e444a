"""Subcommands. A module's `register(subparsers)` adds parsers whose default `run` takes the parsed options."""

import argparse
from typing import TypeAlias

Subparsers: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
