"""Signing in and out."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from wattsplit.store import invitations
from wattsplit.store.tokens import Token
from wattsplit.web.api import deps
from wattsplit.web.pages.frame import Visitor, respond

router = APIRouter()


@router.get("/")
def front_door(request: Request) -> Response:
    return RedirectResponse("home" if deps.COOKIE in request.cookies else "sign-in", 303)


@router.get("/home")
def own_page(visitor: Visitor) -> Response:
    return RedirectResponse(_first_page(visitor), 303)


@router.get("/sign-in")
def sign_in_page(request: Request) -> Response:
    return respond(request, "sign_in.html", problem=None)


@router.post("/sign-in")
def sign_in(request: Request, token: Annotated[str, Form()] = "") -> Response:
    """People paste their whole link as often as the token alone, and an invitation too."""
    deps.check_same_origin(request)
    if (secret := token.rpartition("secret=")[2].strip()).startswith(invitations.SECRET_PREFIX):
        return RedirectResponse("invitation?" + urlencode({"secret": secret}), 303)
    response = RedirectResponse("home", 303)
    deps.sign_in(request, response, token.rpartition("token=")[2])
    return response


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    deps.check_same_origin(request)
    response = RedirectResponse("sign-in", 303)
    deps.sign_out(request, response)
    return response


def _first_page(visitor: Token) -> str:
    return "operator" if visitor.scope == "operator" else f"households/{visitor.household_id}/overview"
