"""From a route to a built and seeded harness, with the writer, prober and seeder that `fuzz` uses."""

import logging
from functools import cached_property

from stage_runner.context import StageContext
from stage_runner.contracts.api import Api
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.function import Attempt
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.library import LibraryBuild
from stage_runner.contracts.ownership import Ownership
from stage_runner.contracts.plan import ExecutionPlan, PlannedHarness
from stage_runner.documents import load, load_or_empty, save
from stage_runner.function.adapter import is_adapter
from stage_runner.function.journal import Journal
from stage_runner.function.plans import calls_to_probe, plan_around
from stage_runner.function.routes import Route, main_pipelines
from stage_runner.function.study import Study
from stage_runner.fuzzing.linking import link_fuzzer
from stage_runner.knowledge.lexing import string_literals
from stage_runner.seeds.corpus import add_inputs
from stage_runner.seeds.dictionaries import add_words
from stage_runner.seeds.literals import unescape
from stage_runner.seeds.seeder import Seeder
from stage_runner.synthesis.calls import satisfiable
from stage_runner.synthesis.compiling import compile_pruning
from stage_runner.synthesis.constraints import remember
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.probing.probe import probe_library
from stage_runner.synthesis.rendering import SUFFIXES, language_of_calls
from stage_runner.synthesis.seeding import vary_seeds
from stage_runner.toolchain.linking import LinkOutcome

log = logging.getLogger(__name__)

MAX_INPUT_LENGTH = 4096
PROBING_SECONDS = 20.0
SEEDING_CPU_SECONDS = 0.5
MAX_WORDS = 100


class Builder:
    def __init__(self, context: StageContext, build: LibraryBuild, study: Study, journal: Journal) -> None:
        self.context, self.folder, self.library, self.study, self.journal = (
            context,
            context.folder,
            build,
            study,
            journal,
        )
        self._probed: set[str] = set()
        self.shunned: set[str] = set()  # calls that are not worth their crashes, where they only set the scene

    def public_knowledge(self) -> Knowledge:
        return self._knowledge(None)

    def build(self, attempt: Attempt, route: Route, flags: list[str]) -> Harness | None:
        """None, with the reason in `attempt`, if there is no harness to be had."""
        key = route.entry.key
        if not (planned := self._plan(attempt, route)):
            attempt.rejected = "no usable function makes the objects that it needs"
            return None
        knowledge = self._knowledge(key)
        harness = self._describe(planned, knowledge, flags)
        is_first = attempt.harness not in self._probed
        if is_first:
            self._probed.add(attempt.harness)
            self.prepare_seeds(harness)
            self._probe(planned, harness)
            planned, knowledge = self._plan(attempt, route) or planned, self._knowledge(key)
            harness = self._describe(planned, knowledge, flags)

        def link() -> LinkOutcome:
            outcome = link_fuzzer(self.folder, self.library, harness, seconds=self.context.seconds_left)
            self.journal.compiled(harness.source, "" if outcome.ok else outcome.log or outcome.status)
            attempt.repairs += not outcome.ok
            return outcome

        rejected, error = compile_pruning(
            planned, knowledge, knowledge.step_of, self.folder.root / harness.source, link
        )
        remember(self.folder, rejected)
        if error:
            attempt.rejected = f"it does not build: {error}"
            return None
        plan = load_or_empty(self.folder.execution_plan, ExecutionPlan)
        plan.harnesses = [*(each for each in plan.harnesses if each.name != planned.name), self._as_judged(planned)]
        save(self.folder.execution_plan, plan)
        attempt.takes_input = self.study.uses_a_parameter and any(
            each.role not in ("object", "capacity") for each in knowledge.step_of(knowledge.catalog.calls[key]).fields
        )
        if is_first and any(knowledge.catalog.calls[each.call].is_fed for each in planned.calls if each.default):
            self.add_seeds(harness)
            vary_seeds(self.folder, knowledge, planned)
        return harness

    def prepare_seeds(self, harness: Harness) -> None:
        """Besides what any harness gets: the strings in the function and near it, and those that its callers pass."""
        study = self.study
        near = [study.definition, *(each for each, depth in study.bundle.definitions.items() if depth == 1)]
        passed = " ".join(argument for site in study.direct_callers for argument in site.arguments or [])
        seeds = [unescape(text.encode("latin-1", "replace")) for text in string_literals(passed)]
        own = [unescape(text.encode("latin-1")) for each in near for text in string_literals(each.text)]
        add_words(self.folder.dictionary(harness.name), [word for word in own if b" " not in word.strip()][:MAX_WORDS])
        self._seeder.prepare(harness)
        add_inputs(self.folder.corpus(harness.name), seeds)

    def add_seeds(self, harness: Harness) -> None:
        spent = self._seeder.add_accepted([harness], SEEDING_CPU_SECONDS, self.context.seconds_left / 4)
        self.journal.spec.fuzz_cpu_seconds += spent

    @property
    def stub_flags(self) -> list[str]:
        mocks = self.folder.harnesses / "mocks.c"
        return [str(mocks.relative_to(self.folder.root))] * any(
            each.kind in ("function", "variable") for each in self.journal.spec.stubs
        )

    @cached_property
    def _seeder(self) -> Seeder:
        return Seeder(self.folder, self.library, load(self.folder.analysis_context, Api))

    def _knowledge(self, entry: str | None) -> Knowledge:
        """Of the adapters only the entry is usable, and the entry is usable whatever probing thought of it."""
        knowledge = Knowledge.of(self.folder)
        calls = knowledge.catalog.calls
        usable = [call for call in knowledge.usable if not is_adapter(call.function) and call.key != entry]
        if entry and is_adapter(calls[entry].function) and calls[entry].language == "c":
            usable = [call for call in usable if call.language == "c"]
        knowledge.usable = [*satisfiable(usable), *([calls[entry]] if entry else [])]
        return knowledge

    def _plan(self, attempt: Attempt, route: Route) -> PlannedHarness | None:
        key = route.entry.key
        knowledge = self._knowledge(key)
        if route.is_pipeline:
            planned = next((each for each in main_pipelines(self.public_knowledge()) if each.entry == key), None)
            return planned and planned.model_copy(update={"name": attempt.harness})
        knowledge.usable = [call for call in knowledge.usable if call.key not in self.shunned or call.key == key]
        if around := plan_around(attempt.harness, knowledge.catalog.calls[key], knowledge):
            attempt.extra_calls = around[1]
        return around[0] if around else None

    def _as_judged(self, planned: PlannedHarness) -> PlannedHarness:
        """Triage takes a pipeline for the plain way to use a library. Only those that `fuzz` would write earn that."""
        is_plain = any(each.entry == planned.entry for each in main_pipelines(self.public_knowledge()))
        return planned if is_plain else planned.model_copy(update={"shape": "sequence"})

    def _describe(self, planned: PlannedHarness, knowledge: Knowledge, flags: list[str]) -> Harness:
        calls = [knowledge.catalog.calls[each.call] for each in planned.calls]
        language = language_of_calls(calls)
        fed = [call for call, each in zip(calls, planned.calls, strict=True) if each.default and call.is_fed]
        reader = (fed[0] if fed else knowledge.catalog.calls[planned.entry]).function
        return Harness(
            name=planned.name,
            shape="pipeline",
            language=language,
            source=str((self.folder.harnesses / f"{planned.name}{SUFFIXES[language]}").relative_to(self.folder.root)),
            targets=[*dict.fromkeys([self.study.definition.name, *(call.function.name for call in calls)])],
            format=self.study.definition.name if is_adapter(reader) else reader.symbol,
            max_len=MAX_INPUT_LENGTH,
            flags=[*flags, *self.stub_flags],
        )

    def _probe(self, planned: PlannedHarness, harness: Harness) -> None:
        """Only this harness's calls. What was learned for other harnesses is kept."""
        knowledge = self._knowledge(planned.entry)
        calls = calls_to_probe(planned, knowledge)
        if not any(call.objects or call.outputs or call.has_role("number") for call in calls):
            return
        earlier = load_or_empty(self.folder.ownership, Ownership)
        knowledge.usable = calls
        build = self.library.model_copy(
            update={"defines": [*self.library.defines, *(f for f in harness.flags if f[0] == "-")]}
        )
        build.link_flags = [*build.link_flags, *self.stub_flags]
        seconds = min(PROBING_SECONDS, self.context.seconds_left / 3)
        try:
            found = probe_library(
                self.folder, build, ExecutionPlan(harnesses=[self._as_judged(planned)]), seconds, knowledge
            )
        except ProblemError as failure:
            log.info("%s", failure)
            return
        found.effects, found.unsafe = earlier.effects | found.effects, earlier.unsafe | found.unsafe
        save(self.folder.ownership, found)
