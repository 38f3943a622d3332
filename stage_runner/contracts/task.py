"""What a user asks of a task."""

from typing import Literal

from pydantic import Field

from stage_runner.contracts.base import Model

TaskKind = Literal["fuzz"]


class TaskSpec(Model):
    """Budgets are seconds, and 0 means unlimited."""

    code_url: str
    kind: TaskKind = "fuzz"
    ref: str | None = None
    total_time_budget: float = Field(default=600, ge=0)
    run_time_budget: float = Field(default=0, ge=0)
    fuzz_cpu_budget: float = Field(default=0, ge=0)
    workers: int | None = Field(default=None, ge=1)
    stop_on_first: bool = False
    build_command: str | None = None
    dependency_prefix: str | None = None
    image: str | None = None
