"""A Home Assistant entity. Its state holds until it changes, so polling it tells silence from a gap."""

from collections.abc import Iterator
from urllib.parse import quote

from wattsplit_edge.meters._http import Connection
from wattsplit_edge.meters._polling import polled
from wattsplit_edge.meters._web import JsonClient, NotServed
from wattsplit_edge.reading import WATTS_PER_UNIT, Reading


def readings(
    *, host: str, entity: str, token: str, export_entity: str = "", period_s: float = 1
) -> Iterator[Reading | str]:
    client = JsonClient(Connection(host, default_port=8123).fetch, token=token)

    def read() -> Reading:
        reading = _state(client, entity)
        if export_entity:
            reading.power_w -= _state(client, export_entity).power_w
        return reading

    return polled(read, period_s, OSError, ValueError)


def _state(client: JsonClient, entity: str) -> Reading:
    try:
        answer = client.get("/api/states/" + quote(entity, safe=""))
    except NotServed as error:
        raise OSError(f"{error}: is {entity} an entity's id?") from None
    unit = str(answer.get("attributes", {}).get("unit_of_measurement") or "W")
    if unit.lower() not in WATTS_PER_UNIT:
        raise ValueError(f"{entity} is in {unit}: choose a power sensor, in W or kW")
    try:
        power_w = float(answer.get("state") or "") * WATTS_PER_UNIT[unit.lower()]
    except ValueError:
        raise ValueError(f"{entity} is {answer.get('state')}") from None
    return Reading(power_w, apparent=unit.lower().endswith("va"))
