"""`wattsplit household`: add, list and delete households, upload their logs, and issue codes and tokens."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from wattsplit.commands import Subparsers
from wattsplit.commands._file_options import add_file_options, read_options
from wattsplit.commands._method_options import add_method_options, method_settings
from wattsplit.commands._service_options import add_command, add_port_options, find_household, open_service
from wattsplit.core.errors import InputError

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from wattsplit.service.admin.enrolment import Enroller
    from wattsplit.service.context import Service

_ISSUER = "command line"
_LABELS = {
    "id": "Household",
    "token": "Token (shown only now)",
    "report_url": "Report",
    "agent_config": "Agent config",
    "enrolment_command": "Beside the meter, within a day",
}


def register(subparsers: Subparsers) -> None:
    household = subparsers.add_parser("household", help="add, list and delete households")
    actions = household.add_subparsers(required=True, metavar="ACTION")
    add = add_command(actions, "add", _add, "add a household, and print its token and an enrolment code")
    add.add_argument("name", metavar="NAME")
    add.add_argument("--timezone", default="UTC", metavar="TZ", help="such as Europe/London; default: UTC")
    enrol = add_command(actions, "enrol", _enrol, "issue an enrolment code for another agent")
    enrol.add_argument("--replaces", metavar="AGENT", help="the agent to revoke when the code is used")
    token = add_command(actions, "token", _token, "replace a lost token: revoke all of the household's, and issue one")
    delete = add_command(actions, "delete", _delete, "delete a household and all of its data")
    delete.add_argument("--yes", action="store_true", help="confirm that this cannot be undone")
    method = add_command(actions, "set-method", _set_method, "choose how a household is analysed, history included")
    add_method_options(method)
    upload = add_command(actions, "upload", _upload, "add a meter log to a household's history")
    add_file_options(upload)
    listing = add_command(actions, "list", _list, "list the households and their agents")
    for parser in (enrol, token, delete, method, upload):
        parser.add_argument("household", metavar="HOUSEHOLD", help="its id or its name")
    upload.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="a log, several, a folder, or - for standard input"
    )
    for parser in (add, enrol):
        parser.add_argument("--agent-config", type=Path, metavar="OUT", help="enrol an agent now, and write its config")
        add_port_options(parser)
    for parser in (add, enrol, token, upload, listing):
        parser.add_argument("--json", action="store_true", help="print JSON")


def _add(options: argparse.Namespace) -> None:
    from wattsplit.service.admin.enrolment import report_url
    from wattsplit.store import households, tokens

    with open_service(options, must_exist=False) as service:
        enroller = _enroller(service, options)
        with service.database.write() as db:
            household = households.create(db, options.name, options.timezone)
            _, token = tokens.issue(db, household.id, issued_by=_ISSUER)
            agent = _new_agent(db, enroller, household.id, options.agent_config)
        enroller.tell_broker()
    url = report_url(enroller.endpoints.web_url, household.id, token)
    _show({"id": household.id, "name": household.name, "token": token, "report_url": url, **agent}, options)


def _enrol(options: argparse.Namespace) -> None:
    from wattsplit.store import accesses

    if options.replaces and options.agent_config:
        raise InputError("--replaces works with an enrolment code, not with --agent-config")
    with open_service(options) as service:
        enroller = _enroller(service, options)
        with service.database.write() as db:
            household = find_household(db, options.household)
            agent = _new_agent(db, enroller, household.id, options.agent_config, options.replaces)
            accesses.record(db, household.id, _ISSUER, "let a new agent enrol")
        enroller.tell_broker()
    _show({"id": household.id, **agent}, options)


def _token(options: argparse.Namespace) -> None:
    from wattsplit.service.admin.access import replace_tokens
    from wattsplit.service.admin.enrolment import report_url

    with open_service(options) as service:
        with service.database.write() as db:
            household = find_household(db, options.household)
            _, token = replace_tokens(db, household.id, _ISSUER)
        url = report_url(service.endpoints().web_url, household.id, token)
    _show({"id": household.id, "token": token, "report_url": url}, options)


def _set_method(options: argparse.Namespace) -> None:
    from wattsplit.store import accesses, households

    chosen = method_settings(options, "UTC")
    with open_service(options) as service, service.database.write() as db:
        household = find_household(db, options.household)
        households.change(db, household, method=chosen.method, parameters=chosen.parameters, devices=chosen.devices)
        accesses.record(db, household.id, _ISSUER, f"set the method to {chosen.method}")
    print(f"{household.name} is analysed with {chosen.method} from now on, and so is its history.")


def _upload(options: argparse.Namespace) -> None:
    from wattsplit.core import words
    from wattsplit.core.clock import Clock
    from wattsplit.service.admin import uploading
    from wattsplit.store import accesses

    with open_service(options) as service:
        with service.database.read() as db:
            household = find_household(db, options.household)
        log = uploading.read(service, household, options.files, read_options(options))
        upload, effect = uploading.store(service, household, log)
        if effect.is_stored:
            with service.database.write() as db:
                accesses.record(db, household.id, _ISSUER, f"uploaded {log.name}")
    clock = Clock(household.timezone)
    if options.json:
        start, end = (clock.moment(t_ms).isoformat() for t_ms in upload.span)
        outcome = {"added": effect.added, "replaced": list(map(vars, effect.replaced)), "notes": effect.notes}
        print(json.dumps({"id": upload.id, "start": start, "end": end, "understood": log.understood, **outcome}))
        return
    print(*log.understood, *effect.notes, sep="\n")
    if effect.is_stored:
        days = words.days(clock.moment(upload.span.start_ms).date(), clock.moment(upload.span.end_ms - 1).date())
        print(f"Stored {days} for {household.name}, as upload {upload.id}. The running service analyses it next.")


def _delete(options: argparse.Namespace) -> None:
    from wattsplit.service.admin.enrolment import delete_household

    with open_service(options) as service:
        with service.database.read() as db:
            household = find_household(db, options.household)
        if not options.yes:
            raise InputError(f"deleting {household.name!r} and all of its data cannot be undone: add --yes to do it")
        delete_household(service, household.id)
    print(f"Deleted {household.name}.")


def _list(options: argparse.Namespace) -> None:
    from wattsplit.store import agents, households

    with open_service(options) as service, service.database.read() as db:
        found = [(household, agents.list_for(db, household.id)) for household in households.list_all(db)]
    rows = []
    for household, own in found:
        states = {agent.id: "online" if agent.online else "offline" for agent in own if not agent.revoked_ms}
        rows.append({"id": household.id, "name": household.name, "agents": states})
        if not options.json:
            described = ", ".join(f"agent {key} {state}" for key, state in states.items())
            print(f"{household.id}  {household.name}  ({described or 'no agent'})")
    if options.json:
        print(json.dumps(rows))


def _enroller(service: "Service", options: argparse.Namespace) -> "Enroller":
    """Ports given here are for a service that has not run yet."""
    from wattsplit.service.admin.enrolment import Enroller
    from wattsplit.service.endpoints import Endpoints

    return Enroller(service, Endpoints.of(service.config) if options.http_port or options.mqtt_port else None)


def _new_agent(
    db: "Connection", enroller: "Enroller", household_id: str, path: Path | None, replaces: str | None = None
) -> dict[str, str]:
    if path:
        return {"agent_id": enroller.write_agent_config(db, household_id, path), "agent_config": str(path)}
    enrolment = enroller.issue_code(db, household_id, replaces)
    return {"enrolment_code": enrolment.code, "enrolment_command": enrolment.command}


def _show(result: dict[str, str], options: argparse.Namespace) -> None:
    lines = [f"{label}: {result[key]}" for key, label in _LABELS.items() if key in result]
    print(json.dumps(result) if options.json else "\n".join(lines))
