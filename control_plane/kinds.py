"""All that the control plane knows of each kind of task. The scheduler and the service stay the same for every kind."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from control_plane import follow_up, livepatch_inputs
from control_plane.audit_inputs import place_audit_inputs
from control_plane.settings import Settings
from control_plane.store.database import Store
from stage_runner.contracts.audit import ADVISORY_ZIP
from stage_runner.contracts.coverage import Ratio
from stage_runner.contracts.crashes import Finding, ReproResult
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.function import GIVEN_KNOWLEDGE, HarnessResult
from stage_runner.contracts.summary import FuzzResult
from stage_runner.contracts.task import TaskKind, TaskSpec


@dataclass(frozen=True)
class Outcome:
    """What a task's `result` means outside that task."""

    findings: list[Finding] = field(default_factory=list)
    still_crashes: dict[str, bool] = field(default_factory=dict)  # for the earlier findings that it replayed
    branches: Ratio = field(default_factory=Ratio)


@dataclass(frozen=True)
class Kind:
    outcome: Callable[[dict[str, Any]], Outcome]
    # What is placed in inputs/earlier: the repository's corpus and findings, or the one finding that the spec names.
    # `cache` is the work/cache of this kind's last task on the same source. A kind that runs none of a repository's
    # code may take `downloads`: the same, from any source with the repository's name.
    inherits: Literal["repository", "finding", "cache", "downloads", "nothing"] = "nothing"
    # Fields of the spec that name a local file or an upload, with the name that each gets in inputs/.
    input_files: dict[str, str] = field(default_factory=dict)
    place_inputs: Callable[[TaskSpec, TaskFolder, Settings], None] | None = None  # for whatever else it needs there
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
    "ask": Kind(lambda _: Outcome(), settle=follow_up.settle),
    "fuzz": Kind(_fuzz_outcome, inherits="repository"),
    "livepatch": Kind(lambda _: Outcome(), settle=livepatch_inputs.settle),
    "harness": Kind(_harness_outcome, inherits="cache", input_files={"knowledge_dir": GIVEN_KNOWLEDGE}),
    "repro": Kind(_repro_outcome, inherits="finding"),
    "audit": Kind(lambda _: Outcome(), "downloads", {"advisories": ADVISORY_ZIP}, place_audit_inputs),
}
