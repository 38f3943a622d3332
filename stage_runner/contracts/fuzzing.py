"""One round of fuzzing."""

from typing import Literal

from stage_runner.contracts.base import Model, Name

RunSignal = Literal[
    "run_no_progress", "run_timeout", "run_idle_timeout", "run_finalize_timeout", "run_resource_exhaustion"
]


class RunParams(Model):
    round: int
    wall_seconds: float
    cpu_seconds: float | None = None


class RunOutput(Model):
    executions: int
    cpu_seconds: float
    new_crashes: list[Name] = []
    signals: list[RunSignal] = []
