"""The FastAPI application."""

from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.security import APIKeyCookie, HTTPBearer
from starlette.routing import Route

from control_plane.api.access import SESSION_COOKIE
from control_plane.api.errors import DOCUMENTED, answer_failures
from control_plane.api.gate import Gate
from control_plane.api.installation import Installation
from control_plane.api.metrics import Metrics, TimeRequests
from control_plane.api.pages import pages
from control_plane.api.routes import (
    artifacts,
    ask,
    config,
    events,
    findings,
    logs,
    reports,
    session,
    system,
    tasks,
    uploads,
)
from control_plane.mcp.http import MCP_PATH, McpEndpoint

# These describe the two ways in. The gate is what enforces them.
CREDENTIALS = [
    Depends(HTTPBearer(scheme_name="token", auto_error=False)),
    Depends(APIKeyCookie(name=SESSION_COOKIE, scheme_name="session", auto_error=False)),
]


def create_routes() -> FastAPI:
    app = FastAPI(
        title="Harrow",
        version=version("harrow"),
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
        # FastAPI's documentation pages load their scripts from another host.
        docs_url=None,
        redoc_url=None,
    )
    for group in (tasks, ask, events, logs, reports, artifacts, uploads, findings, config, system, session):
        app.include_router(group.router, prefix="/api", dependencies=CREDENTIALS, responses=DOCUMENTED)
    app.include_router(system.open_router)
    app.include_router(session.open_router)
    return app


def create_app(installation: Installation) -> FastAPI:
    app = create_routes()
    app.state.installation = installation
    app.state.metrics = metrics = Metrics()
    app.router.routes.append(Route(MCP_PATH, McpEndpoint(installation), methods=["POST"]))
    app.router.default = pages(app.router.not_found)
    answer_failures(app)
    app.add_middleware(Gate, access=installation.access, max_upload_mb=installation.rules.max_upload_mb)
    app.add_middleware(TimeRequests, metrics=metrics)
    return app
