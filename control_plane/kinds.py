"""All that the control plane knows of each kind of task. The scheduler and the service stay the same for every kind."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from control_plane import follow_up, livepatch_inputs, repro_inputs
from control_plane.audit_inputs import place_audit_inputs
from control_plane.harness_inputs import pack_knowledge
from control_plane.output import UPLOAD
from control_plane.settings import Settings
from control_plane.store.database import Store
from stage_runner.contracts.ask_spec import ABOUT, AskSpec
from stage_runner.contracts.audit import ADVISORY_ZIP
from stage_runner.contracts.audit_spec import AuditSpec
from stage_runner.contracts.changes import ChangeSpec
from stage_runner.contracts.coverage import Ratio
from stage_runner.contracts.crashes import Finding, ReproResult
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.function import GIVEN_KNOWLEDGE, HarnessResult
from stage_runner.contracts.function_spec import FunctionSpec
from stage_runner.contracts.livepatch_spec import LivepatchSpec
from stage_runner.contracts.summary import FuzzResult
from stage_runner.contracts.task import TaskKind, TaskSpec


@dataclass(frozen=True)
class Outcome:
    """What a task's `result` means outside that task."""

    findings: list[Finding] = field(default_factory=list)
    still_crashes: dict[str, bool] = field(default_factory=dict)  # for the earlier findings that it replayed
    branches: Ratio = field(default_factory=Ratio)


@dataclass(frozen=True)
class InputFile:
    """What a field of the spec names, as a local file or an upload."""

    name: str  # in inputs/
    # Makes it from a folder. The field may then also name one, or an earlier task's as task:ID.
    pack: Callable[[Path, Path], None] | None = None

    def is_a_path(self, named: str) -> bool:
        return not (UPLOAD.fullmatch(named) or (self.pack and named.startswith(ABOUT)))


@dataclass(frozen=True)
class Kind:
    fields: Collection[str]  # of the spec, that not every kind takes
    needs: tuple[str, ...] = ()  # one of these fields
    outcome: Callable[[dict[str, Any]], Outcome] = lambda _: Outcome()
    is_time_limited: bool = True  # where the job names no `total_time_budget`
    # What is placed in inputs/earlier: the repository's corpus and findings, or the one finding that the spec names.
    # `cache` is the work/cache of this kind's last task on the same source. A kind that runs none of a repository's
    # code may take `downloads`: the same, from any source with the repository's name.
    inherits: Literal["repository", "finding", "cache", "downloads", "nothing"] = "nothing"
    input_files: dict[str, InputFile] = field(default_factory=dict)  # by field
    place_inputs: Callable[[TaskSpec, TaskFolder, Settings], None] | None = None  # for whatever else it needs there
    # Fills in what follows from the rest of the spec. The API then admits that as if the client had sent it.
    complete: Callable[[TaskSpec, Store, Settings], TaskSpec] | None = None
    # For a kind whose `code_url` is no source to fetch: gives the spec to store, and what places the task's inputs.
    settle: Callable[[TaskSpec, Store, Settings], tuple[TaskSpec, Callable[[TaskFolder], None]]] | None = None


def _fuzz_outcome(stored: dict[str, Any]) -> Outcome:
    result = FuzzResult.model_validate(stored)
    return Outcome(result.findings, dict.fromkeys(result.fixed, False), result.coverage.branches)


def _harness_outcome(stored: dict[str, Any]) -> Outcome:
    return Outcome(HarnessResult.model_validate(stored).findings)


def _repro_outcome(stored: dict[str, Any]) -> Outcome:
    result = ReproResult.model_validate(stored)
    # A different crash may hide the old one, so it proves nothing.
    crashes = {"fixed": False, "still_crashes": True}.get(result.outcome)
    return Outcome(still_crashes={} if crashes is None else {result.finding: crashes})


KINDS: dict[TaskKind, Kind] = {
    "ask": Kind(AskSpec.model_fields, needs=("goal",), settle=follow_up.settle),
    "fuzz": Kind(ChangeSpec.model_fields, outcome=_fuzz_outcome, inherits="repository"),
    # A kernel's first download, or a long list of fixes, outlasts any default that suits fuzzing.
    "livepatch": Kind(
        LivepatchSpec.model_fields,
        is_time_limited=False,
        complete=livepatch_inputs.complete,
        settle=livepatch_inputs.settle,
    ),
    "harness": Kind(
        FunctionSpec.model_fields,
        needs=("function", "knowledge_dir"),
        outcome=_harness_outcome,
        inherits="cache",
        input_files={"knowledge_dir": InputFile(GIVEN_KNOWLEDGE, pack_knowledge)},
    ),
    "repro": Kind(
        ["finding"], needs=("finding",), outcome=_repro_outcome, inherits="finding", complete=repro_inputs.complete
    ),
    "audit": Kind(
        [*AuditSpec.model_fields, "step_limit"],
        inherits="downloads",
        input_files={"advisories": InputFile(ADVISORY_ZIP)},
        place_inputs=place_audit_inputs,
    ),
}


def fields_of_others(kind: TaskKind) -> dict[str, TaskKind]:
    """What this kind has no use for, each with a kind that has."""
    own = KINDS[kind].fields
    return {name: other for other, each in reversed(KINDS.items()) for name in each.fields if name not in own}
