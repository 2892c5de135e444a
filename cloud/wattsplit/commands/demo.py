"""`wattsplit demo`: the whole service, with a simulated home or with the user's own log."""

import argparse

from wattsplit.commands import Subparsers
from wattsplit.commands._file_options import add_file_options, read_options


def register(subparsers: Subparsers) -> None:
    summary = "run the service on a simulated home, or on your own log, and keep nothing afterwards"
    parser = subparsers.add_parser("demo", help=summary, description=summary)
    parser.add_argument("files", nargs="*", metavar="FILE", help="a meter log; default: two simulated weeks")
    add_file_options(parser)
    parser.add_argument("--http-port", type=int, metavar="N", help="default: 8000, or else any free port")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    from wattsplit.commands.running import demo

    meter = demo.logged_meter(options.files, read_options(options)) if options.files else demo.simulated_meter()
    demo.run(meter, options.http_port)
