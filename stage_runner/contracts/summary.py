"""What a fuzz task ends with."""

from stage_runner.contracts.base import Document, Model, Name
from stage_runner.contracts.coverage import CoverageTotals
from stage_runner.contracts.crashes import Finding
from stage_runner.contracts.fuzzing import RunSignal


class FuzzResult(Document):
    """run_summary.json, and the job view's `result`."""

    executions: int = 0
    fuzz_cpu_seconds: float = 0
    seconds_to_first_execution: float | None = None
    coverage: CoverageTotals = CoverageTotals()
    findings: list[Finding] = []
    fixed: list[Name] = []  # findings of earlier tasks that no longer crash
    rounds: int = 0
    signals: list[RunSignal] = []
    warnings: list[str] = []  # what was left undone, and why


class ReportParams(Model):
    so_far: FuzzResult = FuzzResult()
    measure_coverage: bool = True
