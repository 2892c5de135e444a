"""`wattsplit reanalyze`: work out the results again from the stored facts."""

import argparse

from wattsplit.commands import Subparsers
from wattsplit.commands._service_options import add_command, find_household, open_service


def register(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "reanalyze", _run, "analyse stored data again, keeping names and corrections")
    parser.add_argument("households", nargs="*", metavar="HOUSEHOLD", help="ids or names; default: all")


def _run(options: argparse.Namespace) -> None:
    from wattsplit.store import backlog, households, vitals

    with open_service(options) as service:
        with service.database.read() as db:
            chosen = [find_household(db, name) for name in options.households] or households.list_all(db)
            has_workers = vitals.alive(db)["worker"]
        for household in chosen:
            with service.database.write() as db:
                backlog.reanalyse(db, household.id)
        if not has_workers:
            from wattsplit.service.worker.job import catch_up

            catch_up(service.database)
    print(f"Households {'handed to the running workers' if has_workers else 'analysed again'}: {len(chosen)}")
