"""Source-level coverage of the library, and what to do about it."""

from typing import Literal

from stage_runner.contracts.base import Model


class Ratio(Model):
    covered: int = 0
    total: int = 0


class CoverageTotals(Model):
    branches: Ratio = Ratio()
    functions: Ratio = Ratio()
    lines: Ratio = Ratio()


class CoverageAnalysisParams(Model):
    round: int
    budget_left: bool


class CoverageAnalysisOutput(Model):
    coverage: CoverageTotals
    decision: Literal["run", "improve", "plan", "stop"]


class ReplayOutput(Model):
    inputs: int
    blocked_branches: int


class ImproveOutput(Model):
    next: Literal["build", "run", "plan"]
