"""Crashes, from first sight to a verdict."""

from typing import Literal

from stage_runner.contracts.base import Document, Model, Name
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.ownership import Constraint

Verdict = Literal["real_bug", "false_positive", "unknown"]
Label = Literal["harness_bug", "upstream_bug", "inconclusive"]
Side = Literal["harness", "library", "neither"]
Severity = Literal["low", "medium", "high"]
# One missing check shows as an overflow, a wild access or a use after free, so identity rests on the family alone.
Family = Literal["memory", "undefined", "abort", "leak", "recursion", "timeout", "out-of-memory", "unparsed"]


class Frame(Model):
    """One call, from any sanitizer. A library frame's file is relative to the repository."""

    function: str = ""
    file: str = ""
    line: int = 0
    column: int = 0
    origin: Literal["library", "harness", "runtime"] = "runtime"
    module: str = ""
    offset: int = 0  # into the module, or once symbolised into the function


class Trace(Model):
    """A parsed report. Stacks run from the innermost call outwards."""

    crash_type: str
    family: Family
    message: str = ""
    access: Literal["read", "write"] | None = None
    size: int | None = None  # bytes accessed, requested or leaked
    region: str = ""  # where the address lies, in the sanitizer's words
    block: tuple[int, int] | None = None  # the addresses of the heap block concerned
    stack: list[Frame] = []  # the fault; for a leak, the allocation
    allocated: list[Frame] = []  # for a local variable, the frame that owns it
    freed: list[Frame] = []


class Signature(Model):
    """A bug's identity. It holds no line number or address, so it outlasts edits elsewhere in the file."""

    version: int
    family: Family
    site: list[str]


class Sample(Document):
    """crashes/<id>/samples/<name>/sample.json, beside the `input` and its raw `report.txt`."""

    name: str
    harness: Name
    revision: str  # of the harness that crashed
    binary: str  # relative to the task's folder
    seen_at: float
    signature: Signature
    trace: Trace


class Evidence(Model):
    """One observation, and whose fault it speaks for."""

    points_to: Side
    source: Literal["stack", "source", "documentation", "experiment"]
    text: str


class Judgement(Model):
    sample: str
    harness: Name
    label: Label = "inconclusive"
    evidence: list[Evidence] = []
    reproduced: bool
    calls: list[str] = []  # the fewest that still crash, for a generated harness
    lessons: list[Constraint] = []  # for `fix-harness` to remember

    @property
    def reason(self) -> str:
        """The evidence that decided the label."""
        side = {"harness_bug": "harness", "upstream_bug": "library", "inconclusive": "neither"}[self.label]
        return " ".join(each.text for each in self.evidence if each.points_to == side)


class Triage(Document):
    """crashes/<id>/crash_triage.json"""

    label: Label = "harness_bug"  # the gravest of its judgements'
    judgements: list[Judgement] = []
    skipped: list[str] = []  # samples that could add nothing, or that belong to another crash

    @property
    def best(self) -> Judgement:
        """The one that the verdict rests on."""
        order = ["harness_bug", "inconclusive", "upstream_bug"]
        return max(reversed(self.judgements), key=lambda each: (order.index(each.label), each.reproduced))


class Reproducer(Model):
    """A standalone program that Harrow compiled and saw crash."""

    file: str  # in the crash's folder
    commands: list[str]  # for the repository's root; the last one runs it
    needs_harness: bool = False  # it only feeds the input to the harness


class Reproduction(Document):
    """crashes/<id>/repro_context.json"""

    sample: str
    harness: Harness
    commit: str | None = None
    compiler: str = ""
    flavour: Literal["repro", "fuzz"] = "repro"
    problem: str = ""  # why it could not be replayed, which is not the same as not crashing
    replays: int = 0
    reproduced: int = 0
    original_bytes: int = 0
    minimised_bytes: int = 0
    trace: Trace | None = None  # from the clean build
    evidence: list[Evidence] = []
    reproducer: Reproducer | None = None


class Finding(Model):
    id: Name
    verdict: Verdict
    crash_type: str
    function: str | None = None
    file: str | None = None
    line: int | None = None
    title: str = ""
    severity: Severity | None = None  # of a real bug
    cwe: int | None = None


class FindingRecord(Document):
    """crashes/<id>/finding.json"""

    finding: Finding
    reason: str
    sample: str  # that the verdict rests on
    trace: Trace
    signature: Signature
    duplicate_of: Name | None = None


class CrashBatch(Model):
    crashes: list[Name]


class TriageOutput(Model):
    harness_bugs: list[Name] = []
    suspects: list[Name] = []
    findings: list[Finding] = []  # those that triage alone settles


class FixOutput(Model):
    changed: list[Name] = []  # harnesses


class RebuildOutput(CrashBatch):
    library_cpu_seconds: float = 0


class CrashAnalysisOutput(Model):
    findings: list[Finding] = []
    replan: bool = False  # a false positive showed that a target should not have been chosen


class ReproParams(Model):
    finding: Name


class ReproResult(Model):
    """The job view's `result` for a task of the kind `repro`."""

    finding: Name
    outcome: Literal["fixed", "still_crashes", "crashes_differently"]
    detail: str
