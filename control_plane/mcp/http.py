"""Serving hosts over Streamable HTTP, as part of the API: behind its token, and under its rules for jobs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import anyio
from starlette.types import Receive, Scope, Send

from control_plane.api.installation import Installation
from control_plane.api.routes.tasks import submit_task
from control_plane.api.schemas import Submission
from control_plane.views import JobView
from stage_runner.contracts.task import TaskSpec

if TYPE_CHECKING:
    from control_plane.mcp.server import HarrowServer

MCP_PATH = "/api/mcp"


@dataclass
class McpEndpoint:
    """Keeps no session, so any replica can answer any request."""

    here: Installation

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Importing the SDK takes a second, which a server that no host uses never spends.
        server = await anyio.to_thread.run_sync(lambda: self._server)
        from mcp.server.transport_security import TransportSecuritySettings

        # The token guards every host name, and no web page has any business here.
        no_origin = TransportSecuritySettings(validate_host=False, allowed_origins=[])
        server.streamable_http_app(stateless_http=True, transport_security=no_origin)
        manager = server.session_manager
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    @cached_property
    def _server(self) -> "HarrowServer":
        from control_plane.mcp.plane import Plane
        from control_plane.mcp.server import HarrowServer

        return HarrowServer(Plane(self.here.service, self.here.settings, self._submit))

    def _submit(self, specs: Sequence[TaskSpec]) -> JobView:
        return self.here.service.get(submit_task(self.here, Submission(jobs=list(specs))).job_id)
