"""Planned, written and built harnesses."""

from typing import Literal

from stage_runner.contracts.base import Document, Model, Name
from stage_runner.contracts.library import Language


class Harness(Model):
    name: Name
    shape: Literal["pipeline", "sequence", "existing", "model"]  # the last two: the repository's own, and a model's
    language: Language
    source: str  # relative to the task's folder
    targets: list[str]  # the public functions that it is meant to reach
    # Harnesses of one format can use each other's inputs as they are.
    format: str
    weight: float = 1  # its share of CPU before anything is measured
    max_len: int = 4096
    flags: list[str] = []  # what a repository's own harness needs to compile, helper sources included
    status: Literal["written", "ready", "dropped"] = "written"
    reason: str = ""  # why it was dropped

    @property
    def is_generated(self) -> bool:
        """From the plan, over Harrow's runtime. Any other takes its input as it is, and records no calls."""
        return self.shape in ("pipeline", "sequence")


class HarnessIndex(Document):
    """fuzz/harness_index.json"""

    harnesses: list[Harness] = []

    @property
    def ready(self) -> list[Harness]:
        return [harness for harness in self.harnesses if harness.status == "ready"]


class PlanParams(Model):
    round: int = 1


class PlanOutput(Model):
    harnesses: int
    changed: bool  # False when planning again found nothing new


class SynthesizeOutput(Model):
    written: list[Name]


class BuildParams(Model):
    fuzz_cpu_seconds: float | None = None  # the most that it may spend on trying seeds
    hurried: bool = False  # end once there is something to fuzz, and leave the rest and the seeds to the next build


class BuildOutput(Model):
    ready: list[Name]
    dropped: list[Name] = []
    fuzz_cpu_seconds: float = 0  # spent on trying seeds


class ProbeOutput(Model):
    functions: int  # safe to call in sequences
