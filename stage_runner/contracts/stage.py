"""The stage contract: a process reads a request and writes a result."""

from typing import Literal

from pydantic import ConfigDict, JsonValue

from stage_runner.contracts.base import Document, Model, Name, Problem
from stage_runner.contracts.models import ModelUsage
from stage_runner.contracts.task import TaskSpec

TrustClass = Literal["fetch", "think", "execute"]


class StageId(Model):
    """Unique within a task. `attempt` counts the times that the graph has asked for this stage, from 1."""

    stage: Name
    attempt: int = 1
    shard: int = 0

    @property
    def key(self) -> str:
        return f"{self.stage}-{self.attempt}-{self.shard}"


class StageCall(StageId):
    """What a graph asks for."""

    params: dict[str, JsonValue] = {}
    # The stage winds up by itself within this time; its executor ends it a little later.
    seconds: float


class StageRequest(StageCall, Document):
    task_id: str
    spec: TaskSpec
    cores: int = 1
    memory_mb: int = 4096
    # Used by earlier tries of this attempt, before a stop or a kill, and already taken off `seconds`.
    # Their progress.json is still there, so a stage can carry their figures on.
    seconds_spent: float = 0


class StageResult(StageId, Document):
    """Holds the stage's `output` model, or an `error`."""

    model_config = ConfigDict(allow_inf_nan=False)

    output: dict[str, JsonValue] = {}
    error: Problem | None = None
    started_at: float = 0  # Unix time of the stage's first instruction
    wall_seconds: float = 0
    cpu_seconds: float = 0


class StageProgress(Document):
    """Rewritten while a stage runs. Figures count this attempt only."""

    model_config = ConfigDict(allow_inf_nan=False)

    message: str = ""
    executions: int | None = None
    executions_per_second: float | None = None
    fuzz_cpu_seconds: float | None = None
    edges: int | None = None
    crashes: int | None = None
    model: ModelUsage | None = None  # heeded only in class `think`


class StageRecord(Document):
    """_k8s_jobs/<job_id>/stage-<key>.json: the control plane's own copy, which no stage can change."""

    request: StageRequest
    result: StageResult
    retries: int = 0
