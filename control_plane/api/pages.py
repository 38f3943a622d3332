"""The dashboard's static export."""

from http import HTTPStatus
from pathlib import Path

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import PlainTextResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from control_plane.api.gate import REPLY_HEADERS

EXPORT = Path(__file__).with_name("export")  # made by frontend-next/export.py

# The pages have no inline script. The hash is that of an empty <style>, which MUI fills through the CSS object model.
POLICY = "; ".join(
    [
        "default-src 'none'",
        "script-src 'self'",
        "style-src 'self' 'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='",
        "connect-src 'self'",
        "font-src 'self'",
        "img-src 'self'",
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors 'none'",
    ]
)
NOT_BUILT = (
    "Harrow is running, but its dashboard was not built. In a clone, `make setup` builds it.\n"
    "After `pip install`, `harrow doctor` gives the command.\n"
    "Tasks are at /api/tasks, and /openapi.json describes the API.\n"
)


class _Export(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        # A page is `tasks.html`, and its address `/tasks`.
        file = "index.html" if path == "." else path if Path(path).suffix else f"{path}.html"
        try:
            response = await super().get_response(file, scope)
        except HTTPException as refusal:
            if refusal.status_code != HTTPStatus.NOT_FOUND or "text/html" not in Headers(scope=scope).get("Accept", ""):
                raise
            response = await super().get_response("404.html", {**scope, "headers": []})
            response.status_code = HTTPStatus.NOT_FOUND
        is_named_by_content = file.startswith("_next/static/") and response.status_code != HTTPStatus.NOT_FOUND
        response.headers["Cache-Control"] = "max-age=31536000, immutable" if is_named_by_content else "no-cache"
        response.headers.update(REPLY_HEADERS | {"Content-Security-Policy": POLICY})
        return response


def pages(otherwise: ASGIApp) -> ASGIApp:
    """For requests that no route took. Those that cannot be for a page go to `otherwise`."""
    files = GZipMiddleware(_Export(directory=EXPORT, check_dir=False), compresslevel=5)

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") not in ("GET", "HEAD") or scope["path"].startswith("/api"):
            await otherwise(scope, receive, send)
        elif (EXPORT / "index.html").exists():
            await files(scope, receive, send)
        else:
            await PlainTextResponse(NOT_BUILT, HTTPStatus.NOT_FOUND)(scope, receive, send)

    return answer


def pages_alone() -> Starlette:
    """For `uvicorn --factory`: it needs no database and no token."""
    app = Starlette()
    app.router.default = pages(app.router.not_found)
    return app
