"""Source-level coverage of the library, and what to do about it. Files are named as in the repository."""

from typing import Literal

from stage_runner.contracts.base import Document, Model, Name

Decision = Literal["run", "improve", "plan", "stop"]


class Ratio(Model):
    covered: int = 0
    total: int = 0


class CoverageTotals(Model):
    branches: Ratio = Ratio()
    functions: Ratio = Ratio()
    lines: Ratio = Ratio()  # counted only for the final report


class FileCoverage(CoverageTotals):
    file: str
    source: str  # where its text is, relative to the task's folder
    covered_lines: list[int] = []
    missed_lines: list[int] = []
    partial_lines: list[int] = []  # covered, with a branch that went only one way


class CoverageSummary(Document):
    """fuzz/coverage/summary.json"""

    totals: CoverageTotals = CoverageTotals()
    files: list[FileCoverage] = []
    inputs: int = 0
    unknown_inputs: int = 0  # crashed, hung or were not reached in time: their coverage is unknown, not zero
    unmeasured_harnesses: list[Name] = []


class NearInput(Model):
    harness: Name
    name: str  # in its corpus
    size: int


class BlockedBranch(Model):
    """A condition that inputs reach, and that has only ever gone one way."""

    id: int  # of the missing side, in this task's per-input coverage
    function: str
    file: str
    line: int
    column: int
    condition: str
    macro: str = ""  # the use of a macro, where the condition is inside one
    missing: bool  # the outcome never seen
    behind: int  # an estimate of the uncovered branches that it guards, itself included
    is_defensive: bool = False  # looks like a check for a null argument or a failed allocation
    nearest: list[NearInput] = []  # the smallest inputs that reach it


class UnreachedFunction(Model):
    name: str
    file: str
    line: int
    behind: int
    reason: str


class FunctionCoverage(Model):
    name: str
    file: str
    line: int
    entered: bool
    branches: Ratio


class Frontier(Document):
    """fuzz/coverage/frontier.json. Each list has the most uncovered code first."""

    totals: CoverageTotals = CoverageTotals()
    blocked_total: int = 0  # `blocked` is cut short
    blocked: list[BlockedBranch] = []
    unreached: list[UnreachedFunction] = []  # public functions
    functions: list[FunctionCoverage] = []
    # Of the public functions, from 0 to 1: how much uncovered code a call may lead to.
    wanted_calls: dict[str, float] = {}


class RoundReview(Model):
    round: int
    branches: int
    decision: Decision


class TrialWord(Model):
    """A dictionary word from a blocked branch. It stays only if that branch then opens."""

    harness: Name
    word: str  # hexadecimal
    branch: int
    withdrawn: bool = False


class Improvement(Model):
    attempt: int
    branches_before: int
    branches_after: int
    candidates: int
    seeds: dict[str, int] = {}  # kept, by how they were made
    words: int = 0


class CoverageHistory(Document):
    """fuzz/coverage/history.json"""

    rounds: list[RoundReview] = []
    improvements: list[Improvement] = []
    words: list[TrialWord] = []
    tried_branches: dict[int, int] = {}  # how often seeds were aimed at each


class CoverageAnalysisParams(Model):
    round: int
    budget_left: bool


class CoverageAnalysisOutput(Model):
    coverage: CoverageTotals
    decision: Decision
    library_cpu_seconds: float = 0  # of the library's coverage build, the first time


class ReplayOutput(Model):
    inputs: int
    blocked_branches: int


class ImproveParams(Model):
    cpu_seconds: float = 5  # for trying seeds


class ImproveOutput(Model):
    next: Literal["build", "run", "plan"]
    branches_gained: int = 0
    executions: int = 0
    fuzz_cpu_seconds: float = 0  # trying seeds feeds the corpus, so it is charged as fuzzing
