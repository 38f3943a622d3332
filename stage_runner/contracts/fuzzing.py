"""One round of fuzzing."""

from typing import Literal

from stage_runner.contracts.base import Document, Model, Name

RunSignal = Literal[
    "run_no_progress", "run_timeout", "run_idle_timeout", "run_finalize_timeout", "run_resource_exhaustion"
]


class RunParams(Model):
    round: int
    wall_seconds: float
    cpu_seconds: float | None = None  # this shard's own
    stop_at_plateau: bool = True
    stop_at_crash: bool = False  # at the first new signature
    background: bool = False  # other stages run meanwhile, and have the first claim on the cores


class RunOutput(Model):
    executions: int = 0
    cpu_seconds: float = 0
    cores: int = 1
    edges: int = 0  # of the library, reached by any harness
    first_execution_at: float | None = None  # Unix time
    new_crashes: list[Name] = []
    signals: list[RunSignal] = []


class RunLedger(Document):
    """stages/run-*/ledger.json. Written before CPU is granted, so that a try that is killed cannot spend it twice."""

    output: RunOutput = RunOutput()
    granted_seconds: float = 0  # beyond those that `output` counts
