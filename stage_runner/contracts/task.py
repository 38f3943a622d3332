"""What a user asks of a task."""

from typing import Annotated, Literal

from pydantic import Field

from stage_runner.contracts.ask_spec import AskSpec
from stage_runner.contracts.audit_spec import AuditSpec
from stage_runner.contracts.base import Line, Name, Script
from stage_runner.contracts.changes import ChangeSpec
from stage_runner.contracts.function_spec import FunctionSpec
from stage_runner.contracts.livepatch_spec import LivepatchSpec
from stage_runner.contracts.models import ModelChoice

TaskKind = Literal["fuzz", "harness", "repro", "audit", "livepatch", "ask"]

Budget = Annotated[float, Field(ge=0, le=366 * 86_400, allow_inf_nan=False)]


class TaskSpec(AskSpec, AuditSpec, ChangeSpec, FunctionSpec, LivepatchSpec, ModelChoice):
    """Budgets are seconds, and 0 means unlimited."""

    code_url: Line
    kind: TaskKind = "fuzz"
    ref: Line | None = None
    # Tasks with one repository share findings and corpus. Worked out from `code_url` at submission, unless given.
    repository: Line | None = None
    fresh: bool = False  # start from no earlier task's corpus or constraints
    total_time_budget: Budget = 600
    run_time_budget: Budget = 0
    fuzz_cpu_budget: Budget = 0
    workers: int | None = Field(default=None, ge=1, le=256)
    stop_on_first: bool = False
    build_command: Script | None = None
    dependency_prefix: Line | None = None  # an absolute path, which stages see read-only under the same name
    image: Line | None = None
    finding: Name | None = None  # what a `repro` task replays
