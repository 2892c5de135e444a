"""Shelly's energy meters, of every generation. Boards run this too."""

from wattsplit_edge.meters._web import NotServed, counter_wh, number, required
from wattsplit_edge.reading import Reading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from wattsplit_edge.meters._web import JsonClient

ALL_PHASES = -1
_COUNTER_EVERY = 60


class Shelly:
    def __init__(self, client: "JsonClient", channel: int = ALL_PHASES) -> None:
        """Without a `channel`, a three-phase device gives its total, and any other its first clamp."""
        if not ALL_PHASES <= channel <= 2:
            raise ValueError('a Shelly\'s "channel" is 0, 1 or 2')
        self._client, self._channel = client, channel
        self._read: "Callable[[], Reading] | None" = None
        self._polls = -1

    def read(self) -> Reading:
        """Raises OSError or ValueError for a missing reading. The first answer settles the model."""
        self._polls += 1
        if self._read:
            try:
                return self._read()
            except NotServed:
                self._read = None  # its profile was changed
                raise
        for read in (self._three_phase, self._one_clamp, self._gen1_three_phase, self._gen1_one_clamp):
            try:
                reading = read()
            except NotServed:
                continue
            self._read = read
            return reading
        raise OSError("the device is not a Shelly energy meter, or has no such channel")

    def _three_phase(self) -> Reading:
        status = self._client.get("/rpc/EM.GetStatus?id=0")
        if self._channel != ALL_PHASES:
            phase = "abc"[self._channel]
            reading = Reading(required(status, phase + "_act_power"))
            return self._counted(reading, "EMData", 0, phase + "_total_act_energy", phase + "_total_act_ret_energy")
        phases = [(number(status, phase + "_act_power") or 0, None) for phase in "abc"]
        reading = Reading(required(status, "total_act_power"), phases=phases)
        return self._counted(reading, "EMData", 0, "total_act", "total_act_ret")

    def _one_clamp(self) -> Reading:
        clamp = max(self._channel, 0)
        reading = Reading(required(self._client.get(f"/rpc/EM1.GetStatus?id={clamp}"), "act_power"))
        return self._counted(reading, "EM1Data", clamp, "total_act_energy", "total_act_ret_energy")

    def _counted(self, reading: Reading, component: str, index: int, import_key: str, export_key: str) -> Reading:
        if self._polls % _COUNTER_EVERY == 0:
            try:
                data = self._client.get(f"/rpc/{component}.GetStatus?id={index}")
            except OSError:
                return reading
            reading.import_wh, reading.export_wh = counter_wh(data, import_key), counter_wh(data, export_key)
        return reading

    def _gen1_three_phase(self) -> Reading:
        clamps = self._client.get("/status").get("emeters")
        if self._channel != ALL_PHASES or not isinstance(clamps, list) or len(clamps) != 3:
            raise NotServed("the device is no longer a 3EM")  # an EM's second clamp is often solar: never add it
        phases = [_gen1_reading(clamp) for clamp in clamps]
        return Reading(
            sum(phase.power_w for phase in phases),
            phases=[(phase.power_w, None) for phase in phases],
            import_wh=sum(phase.import_wh or 0 for phase in phases),
            export_wh=sum(phase.export_wh or 0 for phase in phases),
        )

    def _gen1_one_clamp(self) -> Reading:
        return _gen1_reading(self._client.get(f"/emeter/{max(self._channel, 0)}"))


def _gen1_reading(clamp: "Any") -> Reading:
    if not isinstance(clamp, dict) or clamp.get("is_valid") is False:
        raise ValueError("the device marks its reading as not valid")
    counters_wh = counter_wh(clamp, "total"), counter_wh(clamp, "total_returned")
    return Reading(required(clamp, "power"), number(clamp, "reactive"), (), counters_wh[0], counters_wh[1])
