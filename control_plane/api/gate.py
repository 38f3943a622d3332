"""What every request passes before its body is read, and the headers of every reply."""

from http import HTTPStatus

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from control_plane.api.access import Access
from control_plane.api.errors import refusal
from control_plane.api.schemas import MAX_BODY_MB
from stage_runner.contracts.base import ProblemError

UPLOAD_PATH = "/api/uploads"

REPLY_HEADERS = {"X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin", "X-Frame-Options": "SAMEORIGIN"}


class Gate:
    """Closed by path, not route by route, so that a new route under /api cannot be left open."""

    def __init__(self, app: ASGIApp, access: Access, max_upload_mb: int) -> None:
        self._app = app
        self._access = access
        self._max_upload_mb = max_upload_mb

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        is_api = path.startswith("/api")
        limit_mb = self._max_upload_mb if path == UPLOAD_PATH else MAX_BODY_MB
        too_large = f"The body is larger than {limit_mb} MB."
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit_mb << 20:
                # The one exception that FastAPI lets through while it reads a body.
                raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, too_large)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(REPLY_HEADERS | ({"Cache-Control": "no-store"} if is_api else {}))
            await send(message)

        try:
            if is_api:
                self._access.admit(request)
            if int(request.headers.get("Content-Length", 0)) > limit_mb << 20:
                raise ProblemError("too_large", too_large)
        except ProblemError as failure:
            return await refusal(failure)(scope, receive, send_with_headers)
        return await self._app(scope, receive_within_limit, send_with_headers)
