"""Signing a browser in and out."""

from http import HTTPStatus

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from control_plane.api.access import LIFETIMES, SESSION_COOKIE
from control_plane.api.installation import Here
from stage_runner.contracts.base import ProblemError

router = APIRouter(tags=["session"])
open_router = APIRouter(include_in_schema=False)


@open_router.get("/signin")
def follow_link(here: Here, request: Request, ticket: str = "") -> Response:
    """The link holds a ticket that expires, never the token, since it ends up in a browser's history."""
    if not here.access.honours("link", ticket):
        if "text/html" in request.headers.get("Accept", ""):
            return RedirectResponse("./?link=expired", HTTPStatus.SEE_OTHER)
        raise ProblemError("unauthorized", "This link has expired.", "Start `harrow serve` again for a new one.")
    response = RedirectResponse("./", HTTPStatus.SEE_OTHER)
    _start_session(here, request, response)
    return response


@router.post("/session", status_code=HTTPStatus.NO_CONTENT)
def sign_in(here: Here, request: Request, response: Response) -> None:
    """Exchange the token for a session cookie."""
    if not request.headers.get("Authorization", "").lower().startswith("bearer "):
        raise ProblemError("unauthorized", "A session cannot renew itself.", "Send the token.")
    _start_session(here, request, response)


@router.delete("/session", status_code=HTTPStatus.NO_CONTENT)
def sign_out(response: Response) -> None:
    response.delete_cookie(SESSION_COOKIE, httponly=True, samesite="strict")


def _start_session(here: Here, request: Request, response: Response) -> None:
    response.set_cookie(
        SESSION_COOKIE,
        here.access.issue("session"),
        max_age=LIFETIMES["session"],
        httponly=True,
        samesite="strict",
        secure="https" in (request.scope["scheme"], request.headers.get("X-Forwarded-Proto")),
    )
