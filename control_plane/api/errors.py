"""Every failure is answered with one body, which never repeats what the client sent."""

import errno
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import SQLAlchemyError
from starlette.exceptions import HTTPException

from control_plane.api.schemas import ErrorReply, Fault
from control_plane.store.database import describe, is_unavailable
from stage_runner.contracts.base import Problem, ProblemError

MAX_FAULTS = 20

STATUSES = {
    "unauthorized": HTTPStatus.UNAUTHORIZED,
    "forbidden": HTTPStatus.FORBIDDEN,
    "not_found": HTTPStatus.NOT_FOUND,
    "conflict": HTTPStatus.CONFLICT,
    "too_large": HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    "too_many": HTTPStatus.TOO_MANY_REQUESTS,
    "disk_full": HTTPStatus.INSUFFICIENT_STORAGE,
}


class FieldError(ProblemError):
    """A refusal that a form can show beside one field."""

    def __init__(self, field: str, problem: Problem) -> None:
        super().__init__(**problem.model_dump())
        self.fault = Fault(field=field, message=f"{problem.message} {problem.remedy}".strip())


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorReply, "description": "The request was refused"},
    "5XX": {"model": ErrorReply, "description": "The database or the volume is unavailable"},
}


def refusal(failure: ProblemError) -> Response:
    code = failure.problem.code
    status = STATUSES.get(code, HTTPStatus.BAD_REQUEST if code.startswith("bad_") else HTTPStatus.SERVICE_UNAVAILABLE)
    headers = {
        HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
        HTTPStatus.TOO_MANY_REQUESTS: {"Retry-After": "30"},
        HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "2"},
    }
    faults = [failure.fault] if isinstance(failure, FieldError) else []
    return _reply(status, ErrorReply(error=failure.problem, faults=faults), headers.get(status))


def answer_failures(app: FastAPI) -> None:
    @app.exception_handler(ProblemError)
    async def expected(_: Request, failure: ProblemError) -> Response:
        return refusal(failure)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, failure: RequestValidationError) -> Response:
        faults = [_fault(error) for error in failure.errors()[:MAX_FAULTS]]
        message = "; ".join(f"{fault.field}: {fault.message}" for fault in faults)
        problem = Problem(code="bad_request", message=message, remedy="/openapi.json describes each field.")
        return _reply(HTTPStatus.UNPROCESSABLE_ENTITY, ErrorReply(error=problem, faults=faults))

    @app.exception_handler(HTTPException)
    async def unrouted(_: Request, failure: HTTPException) -> Response:
        codes = {status.value: code for code, status in STATUSES.items()}
        problem = Problem(code=codes.get(failure.status_code, "bad_request"), message=failure.detail)
        return _reply(failure.status_code, ErrorReply(error=problem), failure.headers)

    @app.exception_handler(SQLAlchemyError)
    async def database_away(_: Request, failure: SQLAlchemyError) -> Response:
        if not is_unavailable(failure):
            raise failure
        return refusal(ProblemError(**describe(failure).model_dump()))

    @app.exception_handler(OSError)
    async def volume_full(_: Request, failure: OSError) -> Response:
        if failure.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise failure
        return refusal(ProblemError("disk_full", "The output volume is full.", "`harrow prune` removes old tasks."))

    @app.exception_handler(Exception)
    async def unexpected(_: Request, __: Exception) -> Response:
        problem = Problem(code="internal_error", message="Harrow failed.", remedy="The server's log has the details.")
        return _reply(HTTPStatus.INTERNAL_SERVER_ERROR, ErrorReply(error=problem))


def _fault(error: Mapping[str, Any]) -> Fault:
    place, *path = error["loc"]
    if error["type"] == "json_invalid":
        return Fault(field="body", message=f"Not JSON at character {path[0]}: {error['ctx']['error']}")
    if not path and isinstance(error.get("input"), bytes):
        return Fault(field="body", message="Send JSON, with the header Content-Type: application/json")
    # A key that was refused may be anything, a pasted secret included.
    if path[-1:] == ["[key]"]:
        path = path[:-2]
    return Fault(field=".".join(map(str, path))[:200] or place, message=error["msg"])


def _reply(status: int, body: ErrorReply, headers: Mapping[str, str] | None = None) -> Response:
    return Response(body.model_dump_json(), status, headers, "application/json")
