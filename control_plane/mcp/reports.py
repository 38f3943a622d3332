"""What the tools answer. A host pays for every word, so long lists are brief and the whole is one more call away."""

import json

from pydantic import JsonValue

from control_plane.views import ACTIVE, JobView, Status
from stage_runner.contracts.base import Model, Problem

WHOLE_LIST_CHARACTERS = 6000
MAX_ITEMS = 20
MAX_TEXT = 400
PASSED_ON = ("job_id", "kind", "status", "stage", "repository", "elapsed_seconds", "error", "output_dir")


class TaskReport(Model):
    job_id: str
    kind: str
    status: Status
    stage: str | None = None
    repository: str | None = None
    elapsed_seconds: float = 0
    error: Problem | None = None
    failed_stages: list[str] = []
    result: dict[str, JsonValue] | None = None
    full_lengths: dict[str, int] = {}  # of the result's lists that were cut
    output_dir: str | None = None
    children: list["TaskReport"] = []
    next_step: str | None = None


class Listing(Model):
    items: list[JsonValue]
    next_cursor: str | None = None


class Excerpt(Model):
    text: str
    next_offset: int | None = None  # None at the end


def report_on(job: JobView, with_result: bool = True) -> TaskReport:
    report = TaskReport(**{name: getattr(job, name) for name in PASSED_ON})
    report.failed_stages = [stage.key for stage in job.stages if stage.status == "error"][-MAX_ITEMS:]
    report.children = [report_on(child, with_result=False) for child in job.children]
    if with_result and job.result is not None:
        lists = {
            name: value
            for name, value in job.result.items()
            if isinstance(value, list) and len(json.dumps(value)) > WHOLE_LIST_CHARACTERS
        }
        report.result = job.result | {name: [*map(in_brief, items[:MAX_ITEMS])] for name, items in lists.items()}
        report.full_lengths = {name: len(items) for name, items in lists.items() if len(items) > MAX_ITEMS}
    if job.status in ACTIVE:
        report.next_step = "It has not ended. Call get_task with wait_seconds."
    elif job.resumable:
        report.next_step = "resume_task carries it on."
    return report


def in_brief(item: JsonValue) -> JsonValue:
    """Without what is nested in it, and with long texts cut."""
    if isinstance(item, dict):
        return {name: in_brief(value) for name, value in item.items() if _is_flat(value)}
    return f"{item[:MAX_TEXT]}…" if isinstance(item, str) and len(item) > MAX_TEXT else item


def _is_flat(value: JsonValue) -> bool:
    if isinstance(value, list):
        return 0 < len(value) <= MAX_ITEMS and all(isinstance(each, str) for each in value)
    return value is not None and not isinstance(value, dict)
