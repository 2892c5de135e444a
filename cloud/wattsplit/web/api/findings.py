"""Findings, and where the urgent ones are sent."""

from dataclasses import dataclass

from fastapi import APIRouter, HTTPException
from sqlalchemy import Connection

from wattsplit.core.errors import InputError
from wattsplit.results.findings import Finding
from wattsplit.service import delivery
from wattsplit.service.context import Service
from wattsplit.service.delivery import Destination
from wattsplit.service.live.findings import findings_for
from wattsplit.store import alerts
from wattsplit.store.database import now_ms
from wattsplit.store.tariffs import load_tariffs
from wattsplit.web.api.deps import Db, FullyOwnHousehold, OwnHistory, TheService
from wattsplit.web.api.queries import Page

router = APIRouter(prefix="/households/{household_id}", tags=["findings"])


@dataclass(frozen=True)
class DestinationView:
    channels: list[str]  # those that the operator offers
    channel: str | None
    address: str | None


@router.get("/findings")
def list_findings(history: OwnHistory, db: Db) -> Page[Finding]:
    """Six at most: the urgent ones, then the costliest."""
    findings = findings_for(db, history, load_tariffs(db, history.household), now_ms())
    return Page(findings, len(findings))


@router.get("/alert-destination")
def read_alert_destination(household: FullyOwnHousehold, service: TheService, db: Db) -> DestinationView:
    return _view(service, db, household.id)


@router.put("/alert-destination")
def set_alert_destination(
    household: FullyOwnHousehold, destination: Destination, service: TheService
) -> DestinationView:
    """Send urgent findings to this address, by one of the operator's channels."""
    delivery.check(destination, service.config.notify_channels)
    with service.database.write() as db:
        delivery.set_destination(db, household.id, destination)
        return _view(service, db, household.id)


@router.delete("/alert-destination", status_code=204)
def remove_alert_destination(household: FullyOwnHousehold, db: Db) -> None:
    delivery.remove_destination(db, household.id)


@router.post("/alert-destination/test", status_code=202)
def send_test_alert(household: FullyOwnHousehold, db: Db) -> None:
    """The message goes out within a minute or so."""
    if delivery.destination_of(db, household.id) is None:
        raise InputError("there is no destination to test: set one first")
    if not alerts.record_test(db, household.id, now_ms()):
        wait = {"Retry-After": str(alerts.TEST_EVERY_MS // 1000)}
        raise HTTPException(429, "a test has just been sent: wait a few minutes", wait)


def _view(service: Service, db: Connection, household_id: str) -> DestinationView:
    channels, destination = list(service.config.notify_channels), delivery.destination_of(db, household_id)
    if destination is None:
        return DestinationView(channels, None, None)
    return DestinationView(channels, destination.channel, destination.address)
