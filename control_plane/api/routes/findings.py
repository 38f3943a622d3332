"""Findings across tasks."""

from fastapi import APIRouter

from control_plane.api.installation import Cursor, Here, Id, Limit
from control_plane.api.schemas import FindingChange
from control_plane.views import FindingFilter, FindingPage, FindingStatus, FindingView
from stage_runner.contracts.base import Line
from stage_runner.contracts.crashes import Verdict

router = APIRouter(tags=["findings"])


@router.get("/findings")
def list_findings(
    here: Here,
    status: FindingStatus | None = None,
    verdict: Verdict | None = None,
    repository: Line | None = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> FindingPage:
    """Newest first."""
    return here.service.findings(FindingFilter(status=status, verdict=verdict, repository=repository), cursor, limit)


@router.get("/findings/{finding_id}")
def get_finding(here: Here, finding_id: Id) -> FindingView:
    """Its report, input and reproducer are artifacts of `last_job_id`, under `crashes/<id>/`."""
    return here.service.finding(finding_id)


@router.patch("/findings/{finding_id}")
def change_finding(here: Here, finding_id: Id, change: FindingChange) -> FindingView:
    """Dismiss a finding, with a reason, or open it again."""
    return here.service.set_finding(finding_id, change.status, change.reason)
