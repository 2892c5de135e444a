"""`wattsplit operator`: tokens for whoever runs a fleet."""

import argparse
import json

from wattsplit.commands import Subparsers
from wattsplit.commands._service_options import add_command, open_service


def register(subparsers: Subparsers) -> None:
    operator = subparsers.add_parser("operator", help="issue, list and revoke operators' tokens")
    actions = operator.add_subparsers(required=True, metavar="ACTION")
    add = add_command(actions, "add", _add, "issue an operator's token")
    add.add_argument("name", nargs="?", default="operator", metavar="NAME", help="households see it in their log")
    add.add_argument("--json", action="store_true", help="print JSON")
    add_command(actions, "list", _list, "list the operators' tokens")
    add_command(actions, "revoke", _revoke, "revoke an operator's token, at once").add_argument(
        "id", metavar="ID", help="from `wattsplit operator list`"
    )


def _add(options: argparse.Namespace) -> None:
    from wattsplit.store import tokens

    with open_service(options, must_exist=False) as service:
        with service.database.write() as db:
            token, secret = tokens.issue(db, None, "operator", label=options.name, issued_by="command line")
        url = f"{service.endpoints().web_url}/operator?token={secret}"
    text = f"Token {token.id} (shown only now): {secret}\nOperator's page: {url}"
    print(json.dumps({"id": token.id, "token": secret, "url": url}) if options.json else text)


def _list(options: argparse.Namespace) -> None:
    from wattsplit.store import tokens

    with open_service(options) as service, service.database.read() as db:
        for token in tokens.list_for(db, None):
            print(f"{token.id}  {token.label}" + ("  (revoked)" if token.revoked_ms else ""))


def _revoke(options: argparse.Namespace) -> None:
    from wattsplit.store import tokens

    with open_service(options) as service, service.database.write() as db:
        tokens.revoke(db, None, options.id)
