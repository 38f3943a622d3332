"""What the routes work with."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Path, Query, Request
from pydantic import StringConstraints

from control_plane.api.access import Access
from control_plane.api.schemas import MAX_PAGE
from control_plane.api.settings import ApiSettings
from control_plane.scheduler import Scheduler
from control_plane.service import Service
from control_plane.settings import Settings
from stage_runner.contracts.base import Problem


@dataclass
class Installation:
    service: Service
    scheduler: Scheduler
    rules: ApiSettings
    access: Access
    event_streams: int = 0
    closing: bool = False

    def settings(self) -> Settings:
        """As they stand now, with what was changed at run time."""
        return self.service.settings.overridden(self.service.config())

    def hindrance(self) -> Problem | None:
        """What keeps this replica from running stages."""
        trouble = self.scheduler.trouble
        return trouble[1] if trouble else self.scheduler.executor.hindrance()


async def _installation(request: Request) -> Installation:
    installation: Installation = request.app.state.installation
    return installation


Here = Annotated[Installation, Depends(_installation)]

Text = Annotated[str, StringConstraints(max_length=2048, pattern=r"^[^\x00]*$")]
Id = Annotated[Text, Path(description="An id, or its first four characters or more")]
Cursor = Annotated[Text | None, Query(description="`next_cursor` of the page before")]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]
