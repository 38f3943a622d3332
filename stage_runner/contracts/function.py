"""The `harness` kind: knowledge of one function, a harness for it, and how that harness did."""

from pathlib import Path
from typing import Literal

from stage_runner.contracts.base import Document, Model, Name, Problem
from stage_runner.contracts.coverage import Ratio
from stage_runner.contracts.declaration import NoParams, Stage
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.function_spec import Artifact
from stage_runner.contracts.library import Language
from stage_runner.contracts.models import Asking, Consulting
from stage_runner.contracts.summary import FuzzResult

IndexKind = Literal["clang", "tree-sitter"]
DefinitionKind = Literal["function", "prototype", "type", "macro", "variable"]
# What the harness calls: the function itself, or a function that leads to it.
Way = Literal["direct", "caller"]
# What the function was compiled with: its library, the files that it needs, or only the definitions that it needs.
Setting = Literal["library", "files", "excerpt"]
RunStatus = Literal["success", "no_harness", "not_run", "not_reached", "input_independent"]
Dependence = Literal["branches", "callees", "arguments"]

ARTIFACT_FILES: dict[Artifact, str] = {
    "report.json": "report.json",
    "report.md": "report.md",
    "source": "source.txt",
    "bundle": "bundle.txt",
    "calls": "calls.txt",
    "params": "params.txt",
}
AMBIGUOUS = "bad_function_ambiguous"
MANIFEST = "manifest.json"
GIVEN_KNOWLEDGE = "knowledge.zip"  # in inputs/
MAX_ARTIFACT_BYTES = 4 << 20


class FunctionFolder(TaskFolder):
    @property
    def knowledge(self) -> Path:
        return self.root / "knowledge"

    @property
    def given_knowledge(self) -> Path:
        return self.inputs / GIVEN_KNOWLEDGE

    @property
    def harness_spec(self) -> Path:
        return self.root / "harness_spec.json"

    @property
    def compile_log(self) -> Path:
        return self.root / "compile.log"

    @property
    def run_log(self) -> Path:
        return self.root / "run.log"

    @property
    def excerpt(self) -> Path:
        """Where the tree does not build: as much of it as the harness compiles."""
        return self.fuzz / "excerpt"


class Place(Model):
    """A definition. Its file is relative to the repository."""

    name: str  # qualified
    file: str
    line: int
    end_line: int


class FunctionPlace(Place):
    signature: str
    language: Language
    static: bool = False


class Dependency(Place):
    kind: DefinitionKind
    depth: int  # 1 for what the function's own text names


class CallSite(Model):
    caller: str
    file: str
    line: int
    callee: str
    arguments: list[str] | None = None  # none where it only takes the callee's address


class Rule(Model):
    """What holds of a parameter, and the line that shows it."""

    kind: Literal[
        "nullable", "not_null", "string", "array", "length", "cursor", "written", "freed", "compared", "asserted",
        "cast", "passed",
    ]  # fmt: skip
    text: str
    other: str = ""  # the parameter, type or expression that the rule names
    file: str
    line: int
    evidence: str


class Parameter(Model):
    name: str
    type: str
    rules: list[Rule] = []


class FunctionReport(Document):
    """knowledge/report.json"""

    function: FunctionPlace
    index: IndexKind
    comment: str = ""
    parameters: list[Parameter] = []
    dependencies: list[Dependency] = []
    unresolved: list[str] = []  # called, and not defined in the repository
    callers: list[CallSite] = []  # of the function, then of its callers
    notes: list[str] = []  # what was cut short, and why


class KnowledgeManifest(Document):
    """knowledge/manifest.json: what the folder is about, so that a later task can tell whether it still holds."""

    function: FunctionPlace
    digest: str  # of the file that defines it
    index: IndexKind
    artifacts: list[Artifact]


class Stub(Model):
    name: str
    kind: Literal["function", "variable", "macro", "type", "header"]
    behaviour: str
    reason: str


class Attempt(Model):
    """One harness that was tried."""

    harness: Name
    author: Literal["analysis", "model"] = "analysis"
    route: Way
    entry: str  # the function that it calls
    # Why no crash of it can be a real bug. Empty for one that uses the library as any program may.
    doubt: str = ""
    extra_calls: list[str] = []  # that only vary the state of its objects
    arguments: dict[str, str] = {}  # by parameter: what it is given
    takes_input: bool = False  # some of them come from the input, and the function uses some
    repairs: int = 0
    rejected: str = ""  # why it could not be used
    branches: Ratio = Ratio()  # of the function, after a short audition
    status: RunStatus = "not_run"
    crashes: int = 0  # distinct ones, there


class HarnessSpec(Document):
    """harness_spec.json. It is written first, and again after every step."""

    function: FunctionPlace | None = None
    setting: Setting | None = None
    harness: Name | None = None  # the chosen attempt
    source: str | None = None  # relative to the task's folder
    flags: list[str] = []
    callees: list[str] = []
    setting_repairs: int = 0  # that it took to compile the function apart from its tree
    stubs: list[Stub] = []
    attempts: list[Attempt] = []
    executions: int = 0  # of the auditions
    fuzz_cpu_seconds: float = 0
    first_execution_at: float | None = None
    problem: Problem | None = None


class Trial(Model):
    status: RunStatus = "not_run"
    detail: str = ""
    dependence: Dependence | None = None  # what showed that the input matters


class HarnessResult(FuzzResult):
    """run_summary.json, and the job view's `result`."""

    function: FunctionPlace | None = None
    candidates: list[FunctionPlace] = []  # where the name was ambiguous
    index: IndexKind | None = None
    artifacts: list[str] = []  # relative to the task's folder, like `harness`
    harness: str | None = None
    author: Literal["analysis", "model"] | None = None
    route: Way | None = None
    entry: str | None = None
    stubs: list[Stub] = []
    retries: int = 0  # repairs, over all attempts
    run: Trial = Trial()
    function_coverage: Ratio = Ratio()  # the function's own branches


class KnowledgeOutput(Model):
    function: FunctionPlace | None = None
    candidates: list[FunctionPlace] = []
    index: IndexKind | None = None
    artifacts: list[str] = []
    warnings: list[str] = []
    library_cpu_seconds: float = 0


class TrialOutput(Model):
    executions: int = 0
    fuzz_cpu_seconds: float = 0
    first_execution_at: float | None = None  # Unix time
    crashed: bool = False


class WritingOutput(TrialOutput, Asking):
    ready: bool = False  # there is a harness for the trial


class HarnessReportParams(Model):
    so_far: HarnessResult = HarnessResult()


KNOWLEDGE = Stage("function-knowledge", NoParams, KnowledgeOutput)
WRITE = Stage("function-harness", Consulting, WritingOutput)
TRIAL = Stage("function-trial", NoParams, TrialOutput)
VERDICTS = Stage("function-verdicts", NoParams, TrialOutput)
REPORT = Stage("function-report", HarnessReportParams, HarnessResult)
