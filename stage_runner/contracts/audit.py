"""The `audit` kind: which known vulnerabilities in a Python project's dependencies its code can reach."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stage_runner.contracts.base import Document, Model
from stage_runner.contracts.declaration import NoParams, Stage
from stage_runner.contracts.folder import TaskFolder

Verdict = Literal["reachable", "unreachable", "unknown"]
VERDICTS: tuple[Verdict, ...] = ("reachable", "unknown", "unreachable")  # in the order of a report

# The environment of a `fetch` stage: a JSON list of package indexes, and the address of OSV's API.
INDEXES_VARIABLE = "HARROW_PACKAGE_INDEXES"
OSV_VARIABLE = "HARROW_OSV_URL"
DEFAULT_INDEX = "https://pypi.org/simple"
ADVISORY_ZIP = "advisories.zip"


@dataclass(frozen=True)
class AuditFolder:
    """An audit's part of a task's folder."""

    task: TaskFolder

    @property
    def advisory_zip(self) -> Path:
        return self.task.inputs / ADVISORY_ZIP

    @property
    def certificates(self) -> Path:
        """The authorities that the user's pip trusts."""
        return self.task.inputs / "index-certificates.pem"

    @property
    def root(self) -> Path:
        return self.task.root / "audit"

    @property
    def inventory(self) -> Path:
        return self.root / "dependencies.json"

    @property
    def matches(self) -> Path:
        return self.root / "advisories.json"

    @property
    def analysis(self) -> Path:
        """An AuditResult: what analysis alone concluded."""
        return self.root / "analysis.json"

    @property
    def markdown(self) -> Path:
        return self.root / "report.md"

    @property
    def openvex(self) -> Path:
        return self.root / "openvex.json"

    @property
    def releases(self) -> Path:
        """Holds NAME-VERSION/, laid out as in site-packages, for dependencies and for the releases around a fix."""
        return self.task.work / "packages"

    def release(self, name: str, version: str) -> Path:
        return self.releases / f"{name}-{version}"


class Place(Model):
    file: str  # within the project, or within `package` as installed
    line: int
    package: str | None = None  # None for the project's own code
    path: str  # the same file, from the task's folder


class Step(Place):
    """In `function`, this line leads on to the next step. The last step is the vulnerable code itself."""

    function: str = ""
    note: str = ""  # such as "calls shop.parse"
    code: str = ""  # the line's text


class VulnerableSymbol(Place):
    name: str  # dotted, from its module
    kind: Literal["function", "class", "variable", "module", "native"]
    # `likely` code decides a verdict. Reaching code that is only `possible` makes it unknown.
    confidence: Literal["likely", "possible"]
    reasons: list[str]


class Doubt(Model):
    """Why a finding is `unknown`."""

    kind: Literal["dynamic", "native", "unlocated", "unreadable", "program", "malicious", "limit"]
    reason: str
    at: Place | None = None
    path: list[Step] = []  # the certain calls that lead from the project to `at`


class Dependency(Model):
    name: str  # normalised
    version: str
    direct: bool = False
    declared_in: str | None = None  # the project's file that names it
    declared_line: int | None = None
    required_by: list[str] = []
    assumed: str | None = None  # for an unpinned one: why this version
    imports: list[str] = []  # its top-level import names
    unavailable: str | None = None  # why its code could not be had


class Inventory(Document):
    files: list[str] = []
    python_version: str = ""
    dependencies: list[Dependency] = []
    warnings: list[str] = []


class AdvisoryData(Model):
    source: str  # "OSV's API", or the zip
    as_of: str | None = None  # ISO 8601: when the API was asked, or the zip's newest record
    age_days: int | None = None

    @property
    def description(self) -> str:
        if self.as_of is None:
            return f"{self.source}, of unknown age"
        age = {0: "less than a day", 1: "1 day"}.get(self.age_days or 0, f"{self.age_days} days")
        return f"{self.source}, as of {self.as_of[:10]} ({age} old)"


class Advisory(Model):
    """One vulnerability in one dependency. Records that are aliases of each other are merged."""

    package: str
    version: str
    id: str
    aliases: list[str] = []
    summary: str = ""
    details: str = ""
    severity: str | None = None  # a word or a CVSS vector, as the record has it
    references: list[str] = []
    fixed_in: str | None = None
    compared: tuple[str, str] | None = None  # the last affected release and the fixed one, where both could be had


class Matches(Document):
    data: AdvisoryData
    advisories: list[Advisory] = []


class AuditFinding(Advisory):
    verdict: Verdict
    reason: str  # the grounds for the verdict, in a sentence or two
    tests_only: bool = False
    # Reachable: the call path. Unknown: a path that may exist. Unreachable: the vulnerable code that nothing leads to.
    evidence: list[Step] = []
    symbols: list[VulnerableSymbol] = []
    doubts: list[Doubt] = []
    grounds: Literal["not_imported", "not_called"] | None = None  # of `unreachable`
    decided_by: Literal["analysis", "model"] = "analysis"

    @property
    def label(self) -> str:
        notes = ["tests only"] * self.tests_only + ["with a model's help"] * (self.decided_by == "model")
        return f"{self.verdict} ({', '.join(notes)})" if notes else self.verdict

    @property
    def remedy(self) -> str:
        if self.fixed_in is None:
            return f"No release of {self.package} fixes it: avoid the vulnerable code, or replace the package."
        return f"Upgrade {self.package} to {self.fixed_in} or later."


class AuditResult(Document):
    """run_summary.json, and the job view's `result`."""

    findings: list[AuditFinding] = []
    dependencies: list[Dependency] = []
    dependency_files: list[str] = []
    advisory_data: AdvisoryData
    warnings: list[str] = []

    @property
    def headline(self) -> str:
        audited = sum(bool(each.version) for each in self.dependencies)
        scope = f"{audited} {'dependency' if audited == 1 else 'dependencies'}"
        if not self.findings:
            return f"No known vulnerability in {scope}."
        counts = (f"{sum(each.verdict == verdict for each in self.findings)} {verdict}" for verdict in VERDICTS)
        noun = "vulnerability" if len(self.findings) == 1 else "vulnerabilities"
        return f"{len(self.findings)} known {noun} in {scope}: {', '.join(counts)}."


class DependenciesOutput(Model):
    dependencies: int


class AdvisoriesOutput(Model):
    advisories: int


class ReachabilityOutput(Model):
    unknown: int


DEPENDENCIES = Stage("dependencies", NoParams, DependenciesOutput, "fetch")
ADVISORIES = Stage("advisories", NoParams, AdvisoriesOutput, "fetch")
REACHABILITY = Stage("reachability", NoParams, ReachabilityOutput)
AUDIT_REPORT = Stage("audit-report", NoParams, AuditResult)
