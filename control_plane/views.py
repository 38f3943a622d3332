"""What the CLI and the API show of tasks and findings."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import GetJsonSchemaHandler, JsonValue, TypeAdapter

from stage_runner.contracts.audit import AuditResult
from stage_runner.contracts.base import Line, Model, Problem
from stage_runner.contracts.crashes import Finding, ReproResult, Verdict
from stage_runner.contracts.function import HarnessResult
from stage_runner.contracts.investigation import AskResult
from stage_runner.contracts.livepatch import LivepatchResult
from stage_runner.contracts.models import ModelUsage
from stage_runner.contracts.stage import StageId
from stage_runner.contracts.summary import FuzzResult
from stage_runner.contracts.task import TaskSpec

Status = Literal["queued", "running", "success", "error", "stopped"]
StageStatus = Literal["waiting", "running", "success", "error", "stopped"]
FindingStatus = Literal["open", "fixed", "regressed", "dismissed"]
EventType = Literal["status", "stage", "sample", "finding"]

ACTIVE: tuple[Status, ...] = ("queued", "running")
MAX_BATCH = 100


class Sample(Model):
    """The whole task's figures at one moment. A task's samples are its coverage and speed over time."""

    elapsed_seconds: float = 0
    executions: int = 0
    executions_per_second: float = 0
    fuzz_cpu_seconds: float = 0
    edges: int = 0
    crashes: int = 0
    branches_covered: int = 0
    branches_total: int = 0


class Progress(Sample):
    message: str = ""


class StageView(StageId):
    status: StageStatus
    retries: int = 0
    started_at: datetime | None = None
    finished_at: datetime | None = None
    wall_seconds: float = 0
    cpu_seconds: float = 0
    error: Problem | None = None  # why it failed, or why it still waits
    warnings: list[str] = []


class _ByKind:
    """A result is passed on as it was stored. Only its schema names the models, for generated clients."""

    @staticmethod
    def __get_pydantic_json_schema__(_: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return handler(
            TypeAdapter(
                FuzzResult | HarnessResult | AuditResult | LivepatchResult | ReproResult | AskResult
            ).core_schema
        )


class JobView(Model):
    job_id: str
    kind: str  # a task kind, or "batch"
    status: Status
    stopping: bool = False  # asked to stop, and its stages are not gone yet
    resumable: bool = False
    stage: str | None = None
    stages: list[StageView] = []  # left empty in lists
    output_dir: str | None = None
    error: Problem | None = None
    result: Annotated[dict[str, Any], _ByKind] | None = None
    result_is_brief: bool = False  # in lists: a large one has its items without their lists and long texts
    progress: Progress | None = None
    model: ModelUsage | None = None
    spec: TaskSpec | None = None
    repository: str | None = None
    commit: str | None = None
    started_from: str | None = None  # the earlier task whose corpus this one began with
    created_at: datetime
    finished_at: datetime | None = None
    elapsed_seconds: float = 0
    batch_id: str | None = None
    children: list["JobView"] = []


class TaskFilter(Model):
    status: Status | None = None
    kind: Line | None = None
    repository: Line | None = None
    batch_id: Line | None = None
    search: Line | None = None


class TaskPage(Model):
    items: list[JobView]
    next_cursor: str | None = None


class Event(Model):
    """`data` is `{status, error}`, a StageView, a Sample, or `{id, status}` of a finding."""

    id: int  # grows within a task
    time: datetime
    type: EventType
    data: dict[str, JsonValue]


class LogChunk(Model):
    stage: str  # a stage's key, such as "run-2-0"
    text: str
    next_offset: int
    is_at_end: bool = False  # of what has been written so far


class LogLines(Model):
    first: int  # the number of the first of `lines`, from 1
    lines: list[str]
    total: int
    size: int  # bytes


class FindingView(Finding):
    repository: str
    status: FindingStatus
    reason: str = ""  # why it was dismissed, or what showed it fixed
    first_job_id: str
    last_job_id: str
    report_dir: str
    first_seen: datetime
    last_seen: datetime


class FindingFilter(Model):
    status: FindingStatus | Literal["unresolved"] | None = None  # unresolved: open or regressed
    verdict: Verdict | None = None
    repository: Line | None = None
    search: Line | None = None


class FindingPage(Model):
    items: list[FindingView]
    next_cursor: str | None = None


class PruneReport(Model):
    removed: list[str]
    kept: dict[str, str]  # old tasks that stay, with the reason
    kernels: list[str] = []  # downloaded ones that no task uses any more
    dry_run: bool = False
