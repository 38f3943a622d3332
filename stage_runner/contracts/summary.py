"""What a fuzz task ends with."""

from stage_runner.contracts.base import Document, Model
from stage_runner.contracts.coverage import CoverageTotals
from stage_runner.contracts.crashes import Finding


class ReportParams(Model):
    executions: int = 0
    fuzz_cpu_seconds: float = 0
    seconds_to_first_execution: float | None = None


class FuzzResult(ReportParams, Document):
    """run_summary.json, and the job view's `result`."""

    coverage: CoverageTotals = CoverageTotals()
    findings: list[Finding] = []
