"""The present moment, as the API and Home Assistant show it."""

from dataclasses import dataclass
from datetime import UTC, datetime

from wattsplit.service.live.catalogue import Catalogue
from wattsplit.service.live.tracker import SMALLEST_LOAD_W, STALE_MS, Tracker
from wattsplit_shared.channel import BATTERY, GRID, SOLAR


@dataclass(frozen=True)
class Running:
    id: int
    name: str
    type: str
    power_w: float
    since: datetime | None  # unknown for a sub-meter


@dataclass(frozen=True)
class Now:
    """Provisional. The appliances, always-on and other add up to `power_w`."""

    time: datetime | None = None  # of the latest reading
    fresh: bool = False
    power_w: float | None = None  # consumption
    grid_w: float | None = None
    solar_w: float | None = None
    battery_w: float | None = None
    always_on_w: float | None = None
    other_w: float | None = None
    lower_bound: bool = False  # unmeasured solar or a battery may supply more
    appliances: tuple[Running, ...] = ()  # those that are on, the largest first


def describe(tracker: Tracker, catalogue: Catalogue, now_ms: int) -> Now:
    if tracker.t_ms <= now_ms - STALE_MS:
        return Now(_moment(tracker.t_ms))
    grid_w, solar_w, battery_w = (tracker.power_w(role) for role in (GRID, SOLAR, BATTERY))
    power_w = max((grid_w or 0.0) + (solar_w or 0.0) + (battery_w or 0.0), 0.0)
    watts: dict[int, float] = {}
    since_ms: dict[int, int] = {}
    for label, key in catalogue.submeter_ids.items():
        if label in tracker.meters and key in catalogue.appliances:
            watts[key] = watts.get(key, 0.0) + max(tracker.meters[label].watts, 0.0)
    for load in tracker.loads:
        if load.appliance_id in catalogue.appliances:
            watts[load.appliance_id] = watts.get(load.appliance_id, 0.0) + load.watts
            since_ms.setdefault(load.appliance_id, load.since_ms)

    lower_bound = tracker.is_obscured(catalogue)
    if lower_bound:
        power_w = max(power_w, sum(watts.values()) + catalogue.always_on_w)
    power_w = round(power_w)
    share = min(power_w / max(sum(watts.values()), 1.0), 1.0)
    running = []
    for key in sorted(watts, key=watts.__getitem__, reverse=True):
        entry, own_w = catalogue.appliances[key], int(watts[key] * share)
        if own_w >= SMALLEST_LOAD_W / 2:
            running.append(Running(key, entry.name, entry.type, own_w, _moment(since_ms.get(key, 0))))
    rest_w = power_w - sum(one.power_w for one in running)
    always_on_w = min(round(catalogue.always_on_w), rest_w)
    return Now(
        _moment(tracker.t_ms),
        True,
        power_w,
        grid_w,
        solar_w,
        battery_w,
        always_on_w,
        rest_w - always_on_w,
        lower_bound,
        tuple(running),
    )


def _moment(t_ms: int) -> datetime | None:
    return datetime.fromtimestamp(t_ms / 1000, UTC) if t_ms else None
