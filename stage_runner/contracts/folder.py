"""The layout of a task's folder."""

from dataclasses import dataclass
from pathlib import Path

from stage_runner.contracts.stage import StageId

# Where every sandbox mounts the folder, so that no build script meets a path with spaces in it.
MOUNT_POINT = Path("/task")


@dataclass(frozen=True)
class TaskFolder:
    root: Path

    @property
    def inputs(self) -> Path:
        """What the control plane placed here from elsewhere: an upload, an earlier corpus."""
        return self.root / "inputs"

    @property
    def earlier(self) -> Path:
        """From earlier tasks on this repository: corpus/X/, constraint_memory.json, cache/ and crashes/ID/."""
        return self.inputs / "earlier"

    @property
    def source(self) -> Path:
        """Read-only after `init`."""
        return self.root / "source"

    @property
    def work(self) -> Path:
        """Build trees and binaries."""
        return self.root / "work"

    @property
    def cache(self) -> Path:
        """What a later task on the same source may reuse."""
        return self.work / "cache"

    @property
    def fuzz(self) -> Path:
        return self.root / "fuzz"

    @property
    def harnesses(self) -> Path:
        return self.fuzz / "harnesses"

    @property
    def corpora(self) -> Path:
        return self.fuzz / "corpus"

    @property
    def coverage(self) -> Path:
        return self.fuzz / "coverage"

    @property
    def frontier(self) -> Path:
        return self.coverage / "frontier.json"

    @property
    def coverage_history(self) -> Path:
        return self.coverage / "history.json"

    @property
    def crashes(self) -> Path:
        return self.root / "crashes"

    @property
    def build_strategy(self) -> Path:
        return self.fuzz / "build_strategy.json"

    @property
    def runtime_facts(self) -> Path:
        return self.fuzz / "build_runtime_facts.json"

    @property
    def generated(self) -> Path:
        """The sources and headers that the library's build wrote, laid out as in its tree."""
        return self.fuzz / "generated"

    @property
    def analysis_context(self) -> Path:
        return self.fuzz / "analysis_context.json"

    @property
    def harness_index(self) -> Path:
        return self.fuzz / "harness_index.json"

    @property
    def execution_plan(self) -> Path:
        return self.fuzz / "execution_plan.json"

    @property
    def targets(self) -> Path:
        return self.fuzz / "targets.json"

    @property
    def ownership(self) -> Path:
        return self.fuzz / "ownership.json"

    @property
    def constraint_memory(self) -> Path:
        return self.fuzz / "constraint_memory.json"

    @property
    def export(self) -> Path:
        return self.fuzz / "export.zip"

    @property
    def sarif(self) -> Path:
        return self.root / "findings.sarif"

    @property
    def run_summary(self) -> Path:
        return self.root / "run_summary.json"

    @property
    def stages(self) -> Path:
        return self.root / "stages"

    def corpus(self, harness: str) -> Path:
        return self.corpora / harness

    def dictionary(self, harness: str) -> Path:
        return self.fuzz / f"{harness}.dict"

    def binary(self, harness: str, flavour: str = "fuzz") -> Path:
        return self.work / "bin" / flavour / harness

    def stage(self, stage: StageId) -> Path:
        """Holds request.json, progress.json and result.json."""
        return self.stages / stage.key
