"""Bodies that only the API has. The client uses them too, so this module imports nothing of the server."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from control_plane.views import MAX_BATCH, FindingStatus, Status
from stage_runner.contracts.base import Model, Problem
from stage_runner.contracts.task import TaskSpec

MAX_BODY_MB = 2
MAX_PAGE = 200


class RequestBody(Model):
    # FastAPI makes pydantic warn about a body whose schema is built late.
    model_config = ConfigDict(defer_build=False)


class Fault(Model):
    field: str  # such as "jobs.0.code_url"
    message: str


class ErrorReply(Model):
    error: Problem
    faults: list[Fault] = []


class Submission(RequestBody):
    jobs: Annotated[list[TaskSpec], Field(min_length=1, max_length=MAX_BATCH)]


class Receipt(Model):
    job_id: str
    status: Status


class Upload(Model):
    code_url: str  # what a job names as its source
    size: int
    expires_at: datetime


class PruneOrder(RequestBody):
    older_than_seconds: float = Field(ge=0, allow_inf_nan=False)
    dry_run: bool = False


class FindingChange(RequestBody):
    status: Literal["open", "dismissed"]
    reason: str = Field(default="", max_length=2000)


class Capacity(Model):
    max_running_tasks: int
    max_queued_tasks: int
    volume_bytes: int
    volume_free_bytes: int


class ExecutorState(Model):
    kind: Literal["local", "kubernetes"]
    problem: Problem | None  # why this replica cannot run stages now


class ModelState(Model):
    name: str | None
    key_set: bool


class Limits(Model):
    body_mb: int = MAX_BODY_MB
    upload_mb: int
    batch: int = MAX_BATCH
    page: int = MAX_PAGE


class System(Model):
    version: str
    tasks: dict[Status, int]
    findings: dict[FindingStatus, int]
    capacity: Capacity
    executor: ExecutorState
    model: ModelState
    executions_per_second: float  # summed over the running tasks
    tokens_used: int  # by the tasks that are still stored
    limits: Limits
