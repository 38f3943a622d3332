"""From a written harness to a ready or a dropped one."""

import logging
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from stage_runner.context import StageContext
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.library import LibraryBuild
from stage_runner.contracts.ownership import Constraint
from stage_runner.contracts.plan import ExecutionPlan, PlannedHarness
from stage_runner.documents import load, save, write_atomically
from stage_runner.fuzzing.linking import link_fuzzer
from stage_runner.synthesis.compiling import compile_pruning, first_error
from stage_runner.synthesis.constraints import remember
from stage_runner.synthesis.gate import objection_to
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.writing import drop
from stage_runner.toolchain.cache import derived
from stage_runner.toolchain.linking import LinkOutcome

log = logging.getLogger(__name__)


class HarnessBuilder:
    def __init__(self, context: StageContext) -> None:
        self.context, self.folder = context, context.folder
        self.library = load(self.folder.build_strategy, LibraryBuild)
        self.knowledge = Knowledge.of(self.folder)
        self.plan = load(self.folder.execution_plan, ExecutionPlan)
        self._rejected: list[Constraint] = []

    def build_all(self, harnesses: list[Harness], *, is_patient: bool = True) -> None:
        with ThreadPoolExecutor(self.context.request.cores) as pool:
            list(pool.map(partial(self._build, is_patient=is_patient), harnesses))

    def build_first(self, harnesses: list[Harness]) -> bool:
        """One for each core, the weightiest first. False if none of them passes at once."""
        first = sorted(harnesses, key=lambda harness: -harness.weight)[: self.context.request.cores]
        self.build_all(first, is_patient=False)
        return any(harness.status == "ready" for harness in first)

    def store_what_was_learned(self) -> None:
        remember(self.folder, self._rejected)
        save(self.folder.execution_plan, self.plan)

    def _build(self, harness: Harness, is_patient: bool) -> None:
        """Without patience, one that the gate turns away stays as it is."""
        if harness.status == "dropped":
            return
        planned = next((each for each in self.plan.harnesses if each.name == harness.name), None)
        passed = derived(self.folder) / "passed" / harness.name
        reason = self._compile(harness, planned)
        if not reason and not passed.exists():
            reason = objection_to(self.folder, self.library, harness, self._target(planned), is_patient=is_patient)
            if reason and not is_patient:
                return
        if reason:
            log.info("dropped %s: %s", harness.name, reason)
            drop(self.folder, harness, reason)
        else:
            write_atomically(passed, b"")
            harness.status = "ready"

    def _compile(self, harness: Harness, planned: PlannedHarness | None) -> str:
        def link() -> LinkOutcome:
            return link_fuzzer(self.folder, self.library, harness, seconds=self.context.seconds_left)

        if planned is None:
            error = "" if (outcome := link()).ok else first_error(outcome)
        else:
            path = self.folder.root / harness.source
            rejected, error = compile_pruning(planned, self.knowledge, self.knowledge.step_of, path, link)
            self._rejected += rejected
        return error and f"it does not build: {error}"

    def _target(self, planned: PlannedHarness | None) -> str | None:
        """What must be seen to run. A function that a header defines may leave no trace of its own."""
        entry = self.knowledge.catalog.calls.get(planned.entry) if planned else None
        return entry.name if entry and entry.reach else None
