"""How a household gets its link, gets it back when it is lost, and takes access away from operators."""

from sqlalchemy import Connection

from wattsplit.core import words
from wattsplit.core.clock import Clock
from wattsplit.core.errors import InputError
from wattsplit.store import accesses, agents, alerts, backlog, households, invitations, tokens
from wattsplit.store.database import NotFoundError, now_ms
from wattsplit.store.households import Household
from wattsplit.store.invitations import Invitation
from wattsplit.store.tokens import Token

_ALERT_ID = "recovery"


class UnusableInvitationError(InputError):
    """It is wrong, used, stopped or expired, or its wait is not over."""


def local_time(household: Household, t_ms: int) -> str:
    return words.day_and_time(Clock(household.timezone).moment(t_ms))


def invite(db: Connection, household: Household, operator: str) -> tuple[Invitation, str]:
    """An invitation and its secret. If it is a recovery, the household is told."""
    backlog.lock(db, household.id)
    invitation, secret = invitations.issue(db, household.id, issued_by=operator)
    if invitation.kind == "first":
        accesses.record(db, household.id, operator, "issued an invitation")
        return invitation, secret
    accesses.record(db, household.id, operator, "began the recovery of a lost link")
    message = (
        f"{operator} has begun the recovery of a lost link to {household.name}. From "
        f"{local_time(household, invitation.opens_ms)}, whoever has the recovery link can take over the report, and "
        "your own links will stop working. If you did not ask for this, open your report and stop it."
    )
    alerts.record_notice(db, household.id, _ALERT_ID, "Did you lose your wattsplit link?", message, now_ms())
    return invitation, secret


def check_invitation(db: Connection, secret: str) -> tuple[Invitation, Household]:
    """Raises unless the invitation can be used now."""
    invitation = invitations.find(db, secret)
    if invitation is None:
        raise UnusableInvitationError("this invitation is not known: check that the whole link was copied")
    household = households.get(db, invitation.household_id)
    if invitation.revoked_ms and invitations.was_used(db, invitation):
        when = local_time(household, invitation.revoked_ms)
        problem = f"was used on {when}, and works only once. If that was not you, someone else can open your report"
    elif invitation.revoked_ms:
        problem = f"was stopped or replaced on {local_time(household, invitation.revoked_ms)}"
    elif now_ms() >= invitation.expires_ms:
        problem = f"expired on {local_time(household, invitation.expires_ms)}: ask the operator for a new one"
    elif now_ms() < invitation.opens_ms:
        problem = f"works from {local_time(household, invitation.opens_ms)}, so that the household has time to stop it"
    else:
        return invitation, household
    raise UnusableInvitationError(f"this {'invitation' if invitation.kind == 'first' else 'recovery link'} {problem}")


def accept(db: Connection, secret: str) -> tuple[Household, str]:
    """Use an invitation up, and return the household's new token."""
    backlog.lock(db, check_invitation(db, secret)[1].id)
    invitation, household = check_invitation(db, secret)  # again, since another request may have been first
    if invitation.kind == "first":
        invitations.revoke_all(db, household.id)
        accesses.record(db, household.id, accesses.LINK_HOLDER, "accepted the invitation")
    else:
        _revoke_everything(db, household.id)
        households.change(db, household, operator_consent=False)  # whoever found the lost link may have given it
        action = f"used the recovery link from {invitation.issued_by}, which ended all earlier links"
        accesses.record(db, household.id, accesses.LINK_HOLDER, action)
        message = f"The recovery link from {invitation.issued_by} was used. Earlier links to {household.name} are void."
        alerts.record_notice(db, household.id, _ALERT_ID, "Your wattsplit link was replaced", message, now_ms())
    return household, tokens.issue(db, household.id, issued_by="invitation", token_id=invitation.id)[1]


def withdraw_invitation(db: Connection, household_id: str, operator: str) -> None:
    backlog.lock(db, household_id)
    invitation = invitations.outstanding(db, [household_id]).get(household_id)
    if invitation is None:
        raise NotFoundError("the household has no open invitation")
    invitations.revoke_all(db, household_id)
    action = "withdrew the invitation" if invitation.kind == "first" else "called off the recovery of a lost link"
    accesses.record(db, household_id, operator, action)


def find_recovery(db: Connection, household_id: str) -> Invitation:
    if recovery := invitations.recovery_under_way(db, household_id):
        return recovery
    raise NotFoundError("no recovery is under way")


def stop_recovery(db: Connection, household_id: str) -> None:
    backlog.lock(db, household_id)
    recovery = find_recovery(db, household_id)
    invitations.revoke_all(db, household_id)
    accesses.record(db, household_id, accesses.HOUSEHOLD, f"stopped the recovery that {recovery.issued_by} began")


def replace_tokens(db: Connection, household_id: str, by: str) -> tuple[Token, str]:
    """At once, for the household itself and for whoever holds the machine."""
    backlog.lock(db, household_id)
    _revoke_everything(db, household_id)
    accesses.record(db, household_id, by, "replaced all of the household's links with a new one")
    return tokens.issue(db, household_id, issued_by=by)


def end_management(db: Connection, household: Household) -> Household:
    if household.managed:
        accesses.record(db, household.id, accesses.HOUSEHOLD, "ended the operator's management")
    return households.change(db, household, managed=False)


def _revoke_everything(db: Connection, household_id: str) -> None:
    """Whoever found a lost link may have issued more tokens with it, and enrolment codes."""
    at_ms = now_ms()
    tokens.revoke_all(db, household_id, at_ms)
    invitations.revoke_all(db, household_id, at_ms)
    agents.end_codes(db, household_id)
