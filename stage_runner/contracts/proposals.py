"""What a model proposes in a fuzz task, and what the gates make of it."""

from typing import Literal

from stage_runner.contracts.base import Document, Model, Name
from stage_runner.contracts.declaration import Stage
from stage_runner.contracts.library import Language
from stage_runner.contracts.models import Asking, Consulting

LEDGER = "proposals.json"  # in fuzz/
MODEL_BUILD = "model_build.json"  # in fuzz/, with its command beside it as model_build.sh


class Draft(Model):
    """A harness that a model is to write, through all its repairs."""

    name: Name
    language: Language
    target: str  # must be seen to run; empty for any of the library's code
    functions: list[str] = []  # public ones that it is expected to call
    parent: Name | None = None  # whose inputs it starts from
    branch: int | None = None  # the blocked side that it is aimed at
    crash: Name | None = None  # that it must cure; it then replaces its parent
    repairs: int = 0
    last_error: str = ""


class Matter(Model):
    """One question, and what became of its answer."""

    question: Name
    skill: Name
    status: Literal["asked", "unanswered", "rejected", "kept"] = "asked"
    detail: str = ""
    branches_gained: int = 0
    subject: Name | None = None  # the harness that seeds are for, or the crash
    wave: int = 0  # questions about coverage come in waves, numbered from 1
    draft: Draft | None = None


class Ledger(Document):
    """fuzz/proposals.json"""

    matters: list[Matter] = []
    wave_rounds: list[int] = []  # the round of fuzzing in which each wave began


class Citation(Model):
    file: str
    line: int
    quote: str


class Opinion(Document):
    """crashes/<id>/model_opinion.json. Its citations are true; its reasoning is unchecked, and decides nothing."""

    model: str
    fault: Literal["harness", "library", "undecided"]
    reasoning: str
    fix: str = ""
    citations: list[Citation]


class ConsultParams(Consulting):
    round: int = 0
    cpu_seconds: float = 5  # for trying proposals
    closing: bool = False  # fuzzing is over, so only crashes are still of interest


class ConsultOutput(Asking):
    ready: int = 0  # harnesses, ours included
    improved: bool = False  # a harness or a seed was kept
    executions: int = 0
    fuzz_cpu_seconds: float = 0


class ModelBuild(Document):
    """The library was built in the way that a model said."""

    is_configured: bool = False  # with macros or headers of the model's, which may be the cause of a crash


class RepairParams(Consulting):
    failure: str


class RepairOutput(Asking):
    built: bool = False


REPAIR_LIBRARY = Stage("repair-library", RepairParams, RepairOutput)
CONSULT = Stage("consult", ConsultParams, ConsultOutput)
