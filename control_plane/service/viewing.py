"""Rows as views."""

from collections.abc import Sequence

from control_plane.output import OutputFolder
from control_plane.store import stages
from control_plane.store.schema import Record
from control_plane.views import FindingView, JobView, Status

# A batch has the first of these that any of its tasks has.
BATCH_STATUS: tuple[Status, ...] = ("running", "queued", "stopped", "error", "success")


def task_view(
    row: Record, output: OutputFolder, stage_rows: Sequence[Record] = (), *, result_is_brief: bool = False
) -> JobView:
    return JobView(
        job_id=row.id,
        kind=row.kind,
        status=row.status,
        stopping=row.stop_requested,
        resumable=row.resumable and row.status in ("stopped", "error"),
        stage=row.stage,
        stages=[stages.view(stage) for stage in stage_rows],
        output_dir=str(output.task(row.folder).root),
        error=row.error,
        result=row.result,
        result_is_brief=result_is_brief,
        progress=row.progress,
        model=row.model_usage,
        spec=row.spec,
        repository=row.repository,
        commit=row.commit,
        started_from=row.started_from,
        created_at=row.created_at,
        finished_at=row.finished_at,
        elapsed_seconds=row.elapsed_seconds,
        batch_id=row.batch_id,
    )


def batch_view(batch_id: str, children: list[JobView]) -> JobView:
    statuses = {child.status for child in children}
    ends = [child.finished_at for child in children if child.finished_at]
    begun = "queued" in statuses and len(statuses) > 1
    return JobView(
        job_id=batch_id,
        kind="batch",
        status="running" if begun else next(status for status in BATCH_STATUS if status in statuses),
        stopping=any(child.stopping for child in children),
        resumable=any(child.resumable for child in children),
        error=next((child.error for child in children if child.error), None),
        created_at=children[0].created_at,
        finished_at=max(ends) if len(ends) == len(children) else None,
        elapsed_seconds=sum(child.elapsed_seconds for child in children),
        children=children,
    )


def finding_view(row: Record, output: OutputFolder) -> FindingView:
    return FindingView(
        **row.details,
        repository=row.repository,
        status=row.status,
        reason=row.reason,
        first_job_id=row.first_job_id,
        last_job_id=row.last_job_id,
        report_dir=str(output.task(row.folder).crashes / row.id),
        first_seen=row.first_seen,
        last_seen=row.last_seen,
    )
