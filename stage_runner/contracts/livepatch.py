"""The stages, files and result of a `livepatch` task. Paths are relative to the task's folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stage_runner.contracts.base import Document, Model, Name, Problem
from stage_runner.contracts.declaration import NoParams, Stage
from stage_runner.contracts.livepatch_spec import Fix
from stage_runner.contracts.models import Asking, Consulting
from stage_runner.contracts.task import TaskSpec

KERNEL_CACHE = "_kernels"  # beside the tasks' folders, and in a sandbox beside /task
MIRROR_VARIABLE = "HARROW_DEBIAN_SOURCES"  # in the environment of a `fetch` stage
DOWNLOAD_MARK = "downloaded"  # in a cached kernel
VMLINUX = "vmlinux"

Outcome = Literal[
    "verified",
    "built",  # and verification was not asked for
    "not_needed",  # the kernel has the fix, or does not have the code
    "refused",  # it cannot be made a safe live patch
    "failed",  # it was built, and did not pass verification
    "error",  # the input or the environment is at fault
]
StepName = Literal["boot", "load", "transition", "patched", "check", "revert", "unload", "no_oops"]

NOT_NEEDED = frozenset({"already_fixed", "not_in_config", "no_change"})
# What another patch with the same meaning might avoid. No other code is retried.
REWRITABLE = frozenset(
    {
        "does_not_apply",
        "does_not_compile",
        "changed_build",
        "changed_data",
        "changed_layout",
        "init_code",
        "not_hookable",
        "static_local",
        "jump_label",
        "special_section",
        "undefined_symbol",
        "too_wide",
    }
)


class PatchedFunction(Model):
    object: str  # vmlinux, or a module's name
    name: str
    position: int = 0  # among the object's symbols of that name, from 1; 0 when it is the only one
    file: str = ""


class VerificationStep(Model):
    name: StepName
    passed: bool
    detail: str = ""


class CheckRuns(Model):
    """Whether the user's check passed at each point. None: it did not run."""

    before: bool | None = None
    after: bool | None = None
    reverted: bool | None = None


class Verification(Model):
    steps: list[VerificationStep] = []
    check: CheckRuns | None = None
    console: str | None = None  # a path
    problem: Problem | None = None
    notes: list[str] = []


class Attempt(Model):
    """One patch that was tried. The first is the original, and each later one a model's rewrite."""

    patch: str | None = None  # a path; None when the model's answer made no patch
    explanation: str = ""  # the model's
    log: str | None = None  # a path
    problem: Problem | None = None


class BuiltModule(Model):
    path: str
    name: str  # as lsmod shows it
    sha256: str
    builder: Literal["own", "kpatch"]
    functions: list[PatchedFunction]
    new_functions: list[str] = []
    removable: bool = True  # False: it can be disabled, but the kernel may keep pointers into it
    notes: list[str] = []


class PatchResult(Document):
    """A line of result.jsonl, and livepatch/<name>/result.json."""

    type: Literal["patch"] = "patch"
    id: str
    name: Name  # of its folder
    title: str = ""
    success: bool = False  # it passed every step of verification
    outcome: Outcome = "error"
    retries: int = 0
    elapsed_seconds: float = 0
    module: str | None = None  # a path; None unless it passed, or verification was not asked for
    reason: str | None = None  # why there is no success, as "code: message"
    problem: Problem | None = None
    needs_review: bool = False  # a model rewrote the patch
    original_patch: str | None = None  # a path
    rewritten_patch: str | None = None  # a path
    attempts: list[Attempt] = []
    build: BuiltModule | None = None
    verification: Verification | None = None
    notes: list[str] = []


class KernelFacts(Model):
    release: str  # as `uname -r` prints it
    version: str  # of the source, such as 6.1.170
    package_version: str | None = None


class LivepatchResult(Document):
    """run_summary.json, and the job view's `result`, which grows as each fix ends."""

    kernel: KernelFacts
    total: int = 0
    patches: list[PatchResult] = []


class MetaLine(Document):
    type: Literal["meta"] = "meta"
    task_id: str
    kernel: KernelFacts
    total: int
    builder: str
    model: str | None
    temperature: float | None
    prompt: str | None


class SummaryLine(Document):
    type: Literal["summary"] = "summary"
    total: int
    succeeded: int
    outcomes: dict[Outcome, int]
    retries: int
    elapsed_seconds: float


class FixList(Document):
    """inputs/fixes.json: the task's fixes, where they are too long for its spec, which then has none."""

    fixes: list[Fix] = []


class FixesOutput(Model):
    """Each fix as far as it is known: with its patch, with the module of an earlier task, or with a problem."""

    fixes: list[PatchResult]


class KernelReady(Model):
    indexed: KernelFacts | None = None  # None: `index-kernel` has yet to run


class PatchBuildParams(Consulting):
    name: Name
    earlier: list[Attempt] = []  # with none, the original is built


class PatchBuildOutput(Asking):
    attempt: Attempt | None = None  # None: the model gave no answer, or gave up
    gave_up: str = ""  # the model's reason
    build: BuiltModule | None = None


class PatchVerifyParams(Model):
    index: int  # among the task's fixes
    name: Name
    build: BuiltModule


class PatchReportParams(Model):
    kernel: KernelFacts
    total: int
    names: list[Name]  # of the fixes that have ended, in order
    ended: list[PatchResult]  # since the last report


class PatchReportOutput(Model):
    reported: int


FETCH_KERNEL = Stage("fetch-kernel", NoParams, KernelReady, "fetch")
INDEX_KERNEL = Stage("index-kernel", NoParams, KernelFacts)
FETCH_FIXES = Stage("fetch-fixes", KernelFacts, FixesOutput, "fetch")
PATCH_BUILD = Stage("patch-build", PatchBuildParams, PatchBuildOutput)
PATCH_VERIFY = Stage("patch-verify", PatchVerifyParams, Verification)
PATCH_REPORT = Stage("patch-report", PatchReportParams, PatchReportOutput)


def kernel_cache_access(spec: TaskSpec, stage: str) -> Literal["write", "read"] | None:
    """Tasks share the cache, so only the stages that touch nothing but Debian's signed packages may write it."""
    if spec.kind != "livepatch" or not spec.is_debian_kernel:
        return None
    if stage in (FETCH_KERNEL.name, INDEX_KERNEL.name):
        return "write"
    return "read" if stage in (PATCH_BUILD.name, PATCH_VERIFY.name) else None


def download_mark(kernel: Path) -> bytes:
    """It fits the folder that was downloaded, and no copy of it."""
    return b"%d\n" % kernel.stat().st_ino


@dataclass(frozen=True)
class LivepatchFolder:
    root: Path

    @property
    def kernel_cache(self) -> Path:
        return self.root.parent / KERNEL_CACHE

    @property
    def fix_list(self) -> Path:
        return self.root / "inputs" / "fixes.json"

    @property
    def results(self) -> Path:
        return self.root / "result.jsonl"

    @property
    def fixes(self) -> Path:
        return self.root / "livepatch"

    def result(self, name: str) -> Path:
        return self.fixes / name / "result.json"

    def patch(self, name: str, retry: int = 0) -> Path:
        return self.fixes / name / (f"rewrite-{retry}.patch" if retry else "original.patch")

    def log(self, name: str, retry: int) -> Path:
        return self.fixes / name / f"build-{retry}.log"

    def console(self, name: str) -> Path:
        return self.fixes / name / "console.log"

    def relative(self, path: Path) -> str:
        return str(path.relative_to(self.root))
