"""The control plane as the tools see it, and following a task from a tool."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import anyio
from mcp.server.mcpserver import Context
from pydantic import Field

from control_plane.cli.client import Client
from control_plane.mcp.reports import TaskReport, report_on
from control_plane.service import Service
from control_plane.settings import Settings
from control_plane.views import ACTIVE, JobView
from stage_runner.contracts.task import TaskSpec

POLL_SECONDS = 0.25
PROGRESS_SECONDS = 5
# Most hosts give up on a call after a minute.
USUAL_WAIT = 45

Wait = Annotated[
    float, Field(ge=0, le=3600, description="Seconds to wait for the task to end. It goes on running after that.")
]
TaskId = Annotated[str, Field(max_length=64, description="A task's job_id, or its first four characters or more.")]


@dataclass(frozen=True)
class Plane:
    """What differs between a host on this machine, which has the user's rights, and one behind HTTP."""

    client: Client | Service
    settings: Callable[[], Settings]
    submit: Callable[[Sequence[TaskSpec]], JobView]

    async def follow(self, job: JobView, seconds: float, context: Context[Any, Any]) -> TaskReport:
        began, told = time.monotonic(), -PROGRESS_SECONDS - 1.0
        while job.status in ACTIVE and (waited := time.monotonic() - began) < seconds:
            if waited - told >= PROGRESS_SECONDS:
                await context.report_progress(told := waited, message=f"Task {job.job_id}: {job.stage or job.status}")
            await anyio.sleep(POLL_SECONDS)
            job = await anyio.to_thread.run_sync(self.client.get, job.job_id)
        return report_on(job)
