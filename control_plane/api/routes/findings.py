"""Findings across tasks."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query

from control_plane.api.installation import Cursor, Here, Id, Limit
from control_plane.api.schemas import FindingChange
from control_plane.views import FindingFilter, FindingPage, FindingStatus, FindingView
from stage_runner.contracts.base import Line
from stage_runner.contracts.crashes import Verdict

router = APIRouter(tags=["findings"])

Repository = Annotated[Line | None, Query(description="Where several have this finding; else the one seen last")]


@router.get("/findings")
def list_findings(
    here: Here,
    status: FindingStatus | Literal["unresolved"] | None = None,
    verdict: Verdict | None = None,
    repository: Line | None = None,
    search: Annotated[Line | None, Query(description="Part of its id, title, type, file or repository")] = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> FindingPage:
    """Newest first. `unresolved` means open or regressed."""
    where = FindingFilter(status=status, verdict=verdict, repository=repository, search=search)
    return here.service.findings(where, cursor, limit)


@router.get("/findings/{finding_id}")
def get_finding(here: Here, finding_id: Id, repository: Repository = None) -> FindingView:
    """Its report, input and reproducer are artifacts of `last_job_id`, under `crashes/<id>/`."""
    return here.service.finding(finding_id, repository)


@router.patch("/findings/{finding_id}")
def change_finding(here: Here, finding_id: Id, change: FindingChange, repository: Repository = None) -> FindingView:
    """Dismiss a finding, with a reason, or open it again."""
    return here.service.set_finding(finding_id, change.status, change.reason, repository)
