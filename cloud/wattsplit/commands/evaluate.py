"""`wattsplit evaluate`: a method, or another tool's predictions, against a file's sub-meter columns."""

import argparse
import json
import sys
from pathlib import Path

from wattsplit.commands import Subparsers
from wattsplit.commands._file_options import add_file_options, read_options
from wattsplit.commands._method_options import add_method_options, method_settings, named_number
from wattsplit.core.errors import InputError
from wattsplit.core.extras import require_extra
from wattsplit.engine.settings import DEFAULT_METHOD


def register(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("evaluate", help="score a method, or another tool's predictions, against sub-meters")
    parser.add_argument("file", metavar="FILE", help="a table of times, the mains, and a column for each sub-meter")
    parser.add_argument("--mains", metavar="COLUMN", help="the whole house, unless it is called mains or aggregate")
    parser.add_argument(
        "--appliance", action="append", default=[], metavar="COLUMN", help="score only this sub-meter; may be repeated"
    )
    parser.add_argument("--days", type=float, metavar="N", help="use only the first N days")
    parser.add_argument("--predictions", metavar="FILE", help="score this table of times and watts, and run no method")
    parser.add_argument(
        "--labels",
        choices=("submeters", "names"),
        help="how loads find their appliance (default: names for declared devices, and for predictions that are "
        "named like the sub-meters; else submeters)",
    )
    parser.add_argument(
        "--on", action="append", default=[], metavar="COLUMN=WATTS", help="the power above which an appliance is on"
    )
    parser.add_argument(
        "--tolerance",
        type=float,
        metavar="SECONDS",
        help="how far from a true event a found one may be (default: two sample periods, and 30 at least)",
    )
    parser.add_argument("--plots", type=Path, metavar="FOLDER", help="write power.png and energy.png here")
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")
    add_file_options(parser)
    add_method_options(parser)
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    from wattsplit.files import ReadOptions, read_columns
    from wattsplit.results.evaluation.home import MeteredHome, found_loads, predicted_loads
    from wattsplit.results.evaluation.labelling import label_by_name
    from wattsplit.results.evaluation.scoring import evaluate

    if options.plots:
        require_extra("plots", "--plots")
    if options.predictions and (options.method != DEFAULT_METHOD or options.parameters or options.devices):
        raise InputError("--predictions runs no method, so leave out --method, --set and --devices")
    settings = method_settings(options, options.timezone or "UTC")
    on_w = dict(named_number(text, "--on", "fridge=50") for text in options.on)
    reading = read_options(options)
    home = MeteredHome.from_columns(
        *read_columns(options.file, reading), mains=options.mains, appliances=options.appliance, days=options.days
    )
    if options.predictions:
        in_watts = ReadOptions(unit="W", timezone=reading.timezone, day_first=reading.day_first)
        loads = predicted_loads(home, *read_columns(options.predictions, in_watts))
        by_name = any(label_by_name(loads, home.submeters_w).values())
    else:
        loads, by_name = found_loads(home, settings), bool(settings.devices)
    evaluation = evaluate(
        home,
        loads,
        by_name=options.labels == "names" if options.labels else by_name,
        on_w=on_w,
        tolerance_s=options.tolerance,
    )
    print(json.dumps(evaluation.as_json(), indent=2) if options.json else evaluation.as_text())
    if options.plots:
        from wattsplit.results.evaluation.plots import write_plots

        print("Wrote", *write_plots(evaluation, options.plots, settings.timezone), file=sys.stderr)
