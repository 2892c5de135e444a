"""Everything that can be checked is checked first, because a code works only once."""

import json
import os
import tempfile
from argparse import Namespace
from typing import Any
from urllib.parse import unquote, urlsplit

from wattsplit_edge import config, systemd
from wattsplit_edge.enrol import enrol
from wattsplit_edge.errors import AgentError
from wattsplit_edge.meters.catalogue import reader
from wattsplit_edge.reading import Source
from wattsplit_edge.runner import side_spools
from wattsplit_edge.settings import declared
from wattsplit_edge.side_spools import stranded_notice

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def run(options: Namespace) -> None:
    path = options.config
    if options.address and not options.code:
        raise AgentError("give the enrolment code after the address")
    if not options.address and not path.exists():
        raise AgentError("give the service's address and an enrolment code")
    settings = config.read_json(path) if path.exists() else {}
    if not isinstance(settings, dict):
        raise AgentError(f"{path} is not an agent's config")
    if options.meter:
        settings["meters"] = [meter_settings(*words) for words in options.meter]
    if options.home_assistant:
        settings["home_assistant"] = _broker_settings(options.home_assistant)
    if options.address:
        settings.pop("adopt", None)  # that choice was for the household before
    if options.adopt:
        settings["adopt"] = config.adopted_from([*(settings.get("adopt") or []), *map(str.lower, options.adopt)])
    meters = config.meters_from(settings.get("meters") or [])
    config.home_broker_from(settings.get("home_assistant") or {})
    if options.systemd:
        if any(meter.type == "stdin" for meter in meters):
            raise AgentError("a system service has no standard input: name the meter, as in --meter p1 /dev/ttyUSB0")
        systemd.check_installable()
        settings["spool"] = config.SYSTEM_SPOOL
    elif path == config.SYSTEM_PATH:
        settings.setdefault("spool", config.SYSTEM_SPOOL)

    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:  # readable by its owner alone
        try:
            if options.address:
                settings |= enrol(options.address, options.code)
            draft.write(json.dumps(settings, indent=2) + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            os.replace(draft.name, path)
        except BaseException:
            os.remove(draft.name)
            raise
    written = config.load(path)
    print(f"Wrote {path} for agent {written.agent_id}.")
    for writer_id, batches in side_spools(written).backlogs().items():
        if writer_id not in (written.agent_id, *written.adopt):
            print(f"{stranded_notice(writer_id, batches)}.")

    named = "" if path == config.default_path() else f" --config {path}"
    if options.systemd:
        systemd.install(path)
        print(f"The agent is running, and starts at boot. Follow it with: sudo wattsplit-edge status{named}")
    else:
        print(f"Try the meter with `wattsplit-edge check{named}`, then start with `wattsplit-edge run{named}`.")


def meter_settings(kind: str, *words: str) -> dict[str, Any]:
    """From `KEY=VALUE` words. A first word with no key is the port or the host."""
    types = declared(reader(kind.lower())) | declared(Source.__init__)
    settings: dict[str, Any] = {"type": kind.lower()}
    for position, word in enumerate(words):
        key, equals, text = word.partition("=")
        if not equals and position:
            raise AgentError(f"{word!r} after --meter is not KEY=VALUE")
        key, text = (key.replace("-", "_"), text) if equals else (next(iter(types)), word)
        try:
            settings[key] = _BOOLEANS[text.lower()] if types.get(key) is bool else types.get(key, str)(text)
        except (KeyError, ValueError):
            settings[key] = text  # the config's own check says what was expected
    return settings


def _broker_settings(address: str) -> dict[str, Any]:
    try:
        url = urlsplit(address if "://" in address else "mqtt://" + address)
        if url.scheme not in ("mqtt", "mqtts") or not url.hostname:
            raise ValueError
        secure = url.scheme == "mqtts"
        login = {"username": unquote(url.username or ""), "password": unquote(url.password or "")}
        return {"host": url.hostname, "port": url.port or (8883 if secure else 1883), "tls": secure} | login
    except ValueError:
        raise AgentError("--home-assistant takes its MQTT broker, as in mqtt://user:password@host:1883") from None
