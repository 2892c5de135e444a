"""The templates, and what every one of them is given."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from wattsplit.engine.model import CONFIDENT, TYPE_NAMES, UNKNOWN, format_power
from wattsplit.history import History
from wattsplit.report import charts
from wattsplit.report.palette import colours
from wattsplit.tariffs import Tariffs
from wattsplit.views import words
from wattsplit.views.clock import Clock
from wattsplit.views.ledger import ALWAYS_ON, OTHER

STATIC = Path(__file__).parent / "static"


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def home_context(history: History, tariffs: Tariffs) -> dict[str, Any]:
    return {
        "history": history,
        "tariffs": tariffs,
        "currency": tariffs.currency,
        "clock": Clock(history.settings.timezone),
        "appliances": history.roster.appliances,
        "colours": colours(history.roster),
    }


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals.update(
        words=words,
        charts=charts,
        power=format_power,
        TYPE_NAMES=TYPE_NAMES,
        UNKNOWN=UNKNOWN,
        CONFIDENT=CONFIDENT,
        ALWAYS_ON=ALWAYS_ON,
        OTHER=OTHER,
    )
    return environment
