"""Whether the service works, for load balancers and for Prometheus."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter, HTTPException, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import Connection

from wattsplit.store import vitals
from wattsplit.web.api.deps import Db, Operator, TheService
from wattsplit_shared import VERSION

router = APIRouter(tags=["service"])

_COUNTERS = {
    "batches_received": "Batches committed and acknowledged, repeats included",
    "batches_set_aside": "Batches that could not be decoded",
    "messages_refused": "Messages from agents that are revoked or unknown",
    "messages_dropped": "Messages over an agent's rate, or for which ingest had no room",
    "analyses": "Jobs that brought a household up to date",
    "analyses_failed": "Jobs that failed, and will be tried again",
}
_GAUGES = {
    "households": "Households",
    "agents": "Agents that may connect",
    "agents_heard": "Agents heard from in the last 15 minutes",
    "households_due": "Households whose analysis is due",
    "households_failing": "Households whose latest analysis failed",
    "analysis_lag_seconds": "How long the first household in line has been due",
}


@dataclass(frozen=True)
class Healthy:
    status: Literal["ok"]
    version: str


@router.get("/healthz")
def check_health(service: TheService) -> Healthy:
    """503 when the database is away, or when no ingest or no worker has been at work for 30 seconds."""
    with service.database.read() as db:
        stuck = [role for role, count in vitals.alive(db).items() if not count]
    if stuck:
        raise HTTPException(503, f"stuck or not running: {' and '.join(stuck)}")
    return Healthy("ok", VERSION)


@dataclass
class _Metrics(Collector):
    db: Connection

    def collect(self) -> Iterator[Metric]:
        totals, gauges = vitals.totals(self.db), vitals.gauges(self.db)
        for name, meaning in _COUNTERS.items():
            yield CounterMetricFamily(f"wattsplit_{name}", meaning, totals.get(name, 0))
        for name, meaning in _GAUGES.items():
            yield GaugeMetricFamily(f"wattsplit_{name}", meaning, gauges[name])
        processes = GaugeMetricFamily("wattsplit_processes", "Processes at work", labels=["role"])
        for role, count in vitals.alive(self.db).items():
            processes.add_metric([role], count)
        yield processes


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def read_metrics(_: Operator, db: Db) -> Response:
    """For the whole installation, whichever API process answers."""
    return Response(generate_latest(_Metrics(db)), media_type=CONTENT_TYPE_LATEST)
