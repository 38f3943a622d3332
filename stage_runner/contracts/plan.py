"""Which functions are worth fuzzing, and the harnesses that will call them."""

from typing import Literal

from stage_runner.contracts.base import Document, Model, Name


class Target(Model):
    function: str
    symbol: str
    score: float = 0  # the estimated share of the library's code that input can reach through it
    reasons: list[str] = []
    roles: dict[str, str] = {}  # by parameter, each with its evidence
    left_out: str = ""  # why no harness calls it


class Targets(Document):
    """fuzz/targets.json holds every public function, and fuzz/selected_targets.json the pipelines' entries."""

    targets: list[Target] = []


class PlannedCall(Model):
    call: str
    step: int = 0
    default: bool = False  # runs when the input names no call of its step
    exclusive: bool = False  # only one call of its step is made
    repeats: int = 1


class PlannedHarness(Model):
    name: Name
    shape: Literal["pipeline", "sequence"]
    entry: str = ""  # a pipeline's main call
    calls: list[PlannedCall]
    weight: float  # its first share of CPU


class ExecutionPlan(Document):
    """fuzz/execution_plan.json"""

    harnesses: list[PlannedHarness] = []


class RepoUnderstanding(Document):
    """fuzz/repo_understanding.json"""

    build_system: str
    languages: list[str]
    public_headers: list[str]
    public_functions: int
    samples: dict[str, int]  # files, by format
