"""Submitting, watching and steering tasks."""

from typing import Annotated

from fastapi import APIRouter, Header, Query

from control_plane.api.admission import admit_job
from control_plane.api.errors import FieldError
from control_plane.api.installation import Cursor, Here, Id, Limit
from control_plane.api.schemas import PruneOrder, Receipt, Submission
from control_plane.service.submission import JobError
from control_plane.views import JobView, PruneReport, Sample, Status, TaskFilter, TaskPage
from stage_runner.contracts.base import Line, ProblemError
from stage_runner.contracts.task import TaskKind, TaskSpec

router = APIRouter(tags=["tasks"])

FIELDS_AT_FAULT = {
    "bad_source": "code_url",
    "bad_url": "code_url",
    "bad_ref": "ref",
    "bad_prefix": "dependency_prefix",
    "bad_model": "model",
    "bad_kernel": "kernel",
    "bad_fix": "fixes",
    "bad_advisories": "advisories",
    "bad_function": "function",
    "bad_knowledge": "knowledge_dir",
}


@router.post("/task")
def submit_task(
    here: Here,
    submission: Submission,
    idempotency_key: Annotated[str | None, Header(alias="Idempotency-Key")] = None,
) -> Receipt:
    """Queue one job, or several as a batch. A retry with the same `Idempotency-Key` answers with the first one's id."""
    settings, rules = here.settings(), here.rules

    def admit(specs: list[TaskSpec]) -> None:
        if here.service.counts().get("queued", 0) + len(specs) > rules.max_queued_tasks:
            remedy = "Wait, or have the operator raise HARROW_MAX_QUEUED_TASKS."
            raise ProblemError("too_many", f"The queue holds at most {rules.max_queued_tasks} tasks.", remedy)
        for index, spec in enumerate(specs):
            admit_job(spec, f"jobs.{index}", settings, rules)

    try:
        job = here.service.submit(
            submission.jobs, idempotency_key, rules.allowed_hosts, budgets=settings.default_budgets, admit=admit
        )
    except JobError as failure:
        field = FIELDS_AT_FAULT.get(failure.problem.code)
        raise FieldError(f"jobs.{failure.index}" + (f".{field}" if field else ""), failure.problem) from None
    # A scheduler may have taken it already. The receipt says what happened to the request, the job view the rest.
    return Receipt(job_id=job.job_id, status="queued" if job.status == "running" else job.status)


@router.get("/tasks")
def list_tasks(
    here: Here,
    status: Status | None = None,
    kind: TaskKind | None = None,
    repository: Line | None = None,
    batch_id: Line | None = None,
    search: Annotated[Line | None, Query(description="Part of a repository's name, or the start of an id")] = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> TaskPage:
    """Newest first."""
    where = TaskFilter(status=status, kind=kind, repository=repository, batch_id=batch_id, search=search)
    return here.service.tasks(where, cursor, limit)


@router.post("/tasks/prune")
def prune_tasks(here: Here, order: PruneOrder) -> PruneReport:
    """Remove old finished tasks with their folders. Open findings and each repository's latest corpus stay."""
    return here.service.prune(order.older_than_seconds, order.dry_run)


@router.get("/task/{job_id}")
def get_task(here: Here, job_id: Id) -> JobView:
    return here.service.get(job_id)


@router.post("/task/{job_id}/stop")
def stop_task(here: Here, job_id: Id) -> JobView:
    """Safe to repeat. The task is `stopping` until its stages are gone."""
    return here.service.stop(job_id)


@router.post("/task/{job_id}/resume")
def resume_task(here: Here, job_id: Id) -> JobView:
    """Safe to repeat. The task goes on at the stage it was in."""
    return here.service.resume(job_id)


@router.get("/task/{job_id}/series")
def read_series(here: Here, job_id: Id) -> list[Sample]:
    """Coverage and speed over time."""
    return here.service.series(job_id)
