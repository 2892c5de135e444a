"""The household's side of an invitation, and of the recovery of a lost link."""

from dataclasses import dataclass
from datetime import datetime

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from wattsplit.service.admin import access
from wattsplit.service.admin.enrolment import report_url
from wattsplit.store.database import moment
from wattsplit.store.invitations import Invitation, Kind
from wattsplit.web.api.deps import BaseUrl, Db, OwnHousehold, TheService, refuse

router = APIRouter(tags=["tokens"])


class Acceptance(BaseModel):
    secret: str = Field(max_length=100, description="What follows `secret=` in the invitation's link")


@dataclass(frozen=True)
class InvitationView:
    kind: Kind
    issued_by: str
    created: datetime
    opens: datetime
    expires: datetime

    @staticmethod
    def of(invitation: Invitation) -> "InvitationView":
        times = map(moment, (invitation.created_ms, invitation.opens_ms, invitation.expires_ms))
        return InvitationView(invitation.kind, invitation.issued_by, *times)


@dataclass(frozen=True)
class HouseholdToken:
    id: str
    name: str
    token: str  # shown only now
    report_url: str


@router.post("/invitations/accept", status_code=201)
def accept_invitation(body: Acceptance, request: Request, service: TheService, base_url: BaseUrl) -> HouseholdToken:
    """Exchange an invitation for the household's token. It works once, and the household's log shows that it did."""
    try:
        with service.database.write() as db:
            household, token = access.accept(db, body.secret.strip())
    except access.UnusableInvitationError as error:
        raise refuse(request, 403, str(error)) from None
    return HouseholdToken(household.id, household.name, token, report_url(base_url, household.id, token))


@router.get("/households/{household_id}/recovery")
def read_recovery(household: OwnHousehold, db: Db) -> InvitationView:
    """The recovery of a lost link that an operator has begun. It answers 404 if there is none."""
    return InvitationView.of(access.find_recovery(db, household.id))


@router.delete("/households/{household_id}/recovery", status_code=204)
def stop_recovery(household: OwnHousehold, db: Db) -> None:
    """Its link will never work."""
    access.stop_recovery(db, household.id)
