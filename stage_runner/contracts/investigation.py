"""The agent: what it concluded about an audit's findings, and the turns of a conversation about any task."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import JsonValue

from stage_runner.contracts.audit import AuditFolder, Step, Verdict
from stage_runner.contracts.base import Document, Model
from stage_runner.contracts.declaration import NoParams, Stage
from stage_runner.contracts.folder import TaskFolder

# The parts of a task's folder, besides the source, that a conversation about it can read.
REPORTS = ("audit", "crashes", "fuzz/harnesses", "knowledge", "livepatch")


@dataclass(frozen=True)
class AgentFolder:
    task: TaskFolder

    @property
    def conclusions(self) -> Path:
        return AuditFolder(self.task).root / "conclusions.json"

    @property
    def remembered(self) -> Path:
        """For the next audit of this repository."""
        return self.task.cache / "conclusions.json"

    @property
    def recalled(self) -> Path:
        """From the last one."""
        return self.task.earlier / self.remembered.relative_to(self.task.work)

    @property
    def subject(self) -> Path:
        return self.task.inputs / "subject.json"


class Action(Model):
    """One step of a trace. The transcript has the words."""

    kind: Literal["tool", "compact", "investigate", "claim", "refused", "accepted", "stopped"]
    detail: str = ""


class Conclusion(Model):
    package: str
    version: str
    id: str
    verdict: Verdict  # what stands after the checks
    reason: str
    evidence: list[Step] = []
    tests_only: bool = False
    claimed: Verdict | None = None  # what the model said last; None if it never concluded
    objections: list[str] = []  # why that was refused
    plan: list[str] = []
    trace: list[Action] = []
    model: str = ""
    reused: bool = False
    fingerprint: str = ""  # of the code and the advisory; empty where the conclusion is not worth keeping
    claim: dict[str, JsonValue] = {}  # the model's own words, which are checked again before any reuse


class Conclusions(Document):
    conclusions: list[Conclusion] = []


class InvestigateOutput(Model):
    decided: int = 0
    reused: int = 0
    warnings: list[str] = []


class Standing(Model):
    """An advisory's verdict, whatever an answer's prose says of it."""

    package: str
    id: str
    verdict: Verdict


class AskResult(Document):
    """run_summary.json, and the job view's `result`."""

    about: str  # the task at the start of the conversation
    goal: str
    answer: str
    # checked: its evidence exists, and bears it out. unsupported: it cites none. refused: `answer` only says so.
    support: Literal["checked", "unsupported", "refused"]
    evidence: list[Step] = []
    objections: list[str] = []
    verdicts: list[Standing] = []  # of the advisories that it names or looked into
    conclusions: list[Conclusion] = []
    plan: list[str] = []
    trace: list[Action] = []


class Turn(Model):
    goal: str
    answer: str


class Subject(Document):
    """inputs/subject.json: the task that a conversation is about, as the database has it, and what was said so far."""

    job_id: str
    kind: str
    result: dict[str, JsonValue] | None = None
    error: str | None = None
    turns: list[Turn] = []


INVESTIGATE = Stage("investigate", NoParams, InvestigateOutput, "think")
CONVERSE = Stage("converse", NoParams, AskResult, "think")
