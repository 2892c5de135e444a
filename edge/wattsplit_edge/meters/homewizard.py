"""HomeWizard's P1 and kWh meters, through version 1 of their local API. Every field is optional."""

from collections.abc import Iterator

from wattsplit_edge.meters._http import Connection
from wattsplit_edge.meters._polling import polled
from wattsplit_edge.meters._web import JsonClient, NotServed, counter_wh, number, required
from wattsplit_edge.reading import Reading


def readings(*, host: str, period_s: float = 1) -> Iterator[Reading | str]:
    client = JsonClient(Connection(host).fetch)
    return polled(lambda: _read(client), period_s, OSError, ValueError)


def _read(client: JsonClient) -> Reading:
    try:
        data = client.get("/api/v1/data")
    except NotServed as error:
        raise OSError(f"{error}: switch on Local API in the HomeWizard app") from None
    phases = [(watts, None) for phase in "123" if (watts := number(data, f"active_power_l{phase}_w")) is not None]
    return Reading(
        required(data, "active_power_w"),
        number(data, "active_reactive_power_var"),
        phases if len(phases) == 3 else (),
        counter_wh(data, "total_power_import_kwh", 1000),
        counter_wh(data, "total_power_export_kwh", 1000),
    )
