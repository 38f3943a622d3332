"""Crashes, from first sight to a verdict."""

from typing import Literal

from stage_runner.contracts.base import Document, Model, Name

Verdict = Literal["real_bug", "false_positive", "unknown"]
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
    offset: int = 0


class Trace(Model):
    """A parsed report. Stacks run from the innermost call outwards."""

    crash_type: str
    family: Family
    message: str = ""
    access: Literal["read", "write"] | None = None
    size: int | None = None  # bytes accessed, requested or leaked
    region: str = ""  # where the address lies, in the sanitizer's words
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


class Finding(Model):
    id: Name
    verdict: Verdict
    crash_type: str
    function: str | None = None
    file: str | None = None
    line: int | None = None


class FindingRecord(Finding, Document):
    """crashes/<id>/finding.json"""


class CrashBatch(Model):
    crashes: list[Name]


class TriageOutput(Model):
    harness_bugs: list[Name] = []
    suspects: list[Name] = []


class FixOutput(Model):
    changed: list[Name] = []


class CrashAnalysisOutput(Model):
    findings: list[Finding] = []
