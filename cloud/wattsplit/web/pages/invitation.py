"""The page that an invitation's link opens."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from wattsplit.service.admin import access
from wattsplit.web.api import deps
from wattsplit.web.api.invitations import Acceptance, accept_invitation
from wattsplit.web.pages.frame import respond

router = APIRouter()


@router.get("/invitation")
def show_invitation(request: Request, service: deps.TheService, secret: str = "") -> Response:
    """It uses nothing up, because mail scanners and chat programs open links too."""
    try:
        with service.database.read() as db:
            invitation, household = access.check_invitation(db, secret.strip())
    except access.UnusableInvitationError as error:
        refusal = deps.refuse(request, 403, str(error))
        return respond(request, "error.html", 403, heading="This link does not work now", message=refusal.detail)
    return respond(request, "invitation.html", household=household, invitation=invitation, secret=secret)


@router.post("/invitation")
def accept(
    request: Request, service: deps.TheService, base_url: deps.BaseUrl, body: Annotated[Acceptance, Form()]
) -> Response:
    """The browser is signed in at once, so that closing the page loses nothing."""
    deps.check_same_origin(request)
    accepted = accept_invitation(body, request, service, base_url)
    request.state.linked_secret = accepted.token
    return respond(request, "invitation_accepted.html", accepted=accepted)
