"""Writing harnesses for the function, giving each a short audition, and choosing one."""

import logging
from collections.abc import Iterator
from functools import cached_property

from stage_runner.context import StageContext
from stage_runner.contracts.function import Attempt, Way
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.library import LibraryBuild
from stage_runner.contracts.stage import StageProgress
from stage_runner.crashes.evidence import entry_of
from stage_runner.crashes.signature import plain_name
from stage_runner.documents import load
from stage_runner.function import trials, verdicts
from stage_runner.function.adapter import write_adapter
from stage_runner.function.building import Builder
from stage_runner.function.direct import DirectAccess, hazards_of
from stage_runner.function.journal import Journal
from stage_runner.function.measuring import reach_of
from stage_runner.function.routes import Route, doubt_about, public_routes
from stage_runner.function.setting import within
from stage_runner.function.study import Study
from stage_runner.function.supplies import UnsuppliableError
from stage_runner.knowledge.references import References
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.constraints import remember
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.rendering import install_support
from stage_runner.synthesis.words import identifier
from stage_runner.toolchain.diagnosis import first_error

log = logging.getLogger(__name__)

AUDITION_SECONDS = 1.0
MAX_LESSONS = 2  # times that a harness is written again for what its crashes taught
GOOD_ENOUGH = 0.6  # of the function's branches
# A harness that calls the function itself is faster and plainer, so another must do clearly better.
DIRECT_BONUS = 1.2
CRASH_PENALTY = 0.7  # for crashes that may be its own fault
SHORTEST_ATTEMPT = 5.0
ADAPTER_DOUBT = "the harness makes up the arguments of a function that users of the library do not call in this way"


class Workshop:
    def __init__(self, context: StageContext, journal: Journal) -> None:
        assert journal.spec.function
        self.journal, self.place = journal, journal.spec.function
        self.context = within(context, journal.spec.setting)
        self.folder = self.context.folder
        self.build = load(self.folder.build_strategy, LibraryBuild)
        self.study = Study.at(context, self.place, self.build)
        self.builder = Builder(self.context, self.build, self.study, journal)
        self.name = identifier("::".join(self.place.name.split("::")[-2:]))[:50] or "function"
        self._adapters: set[str] = set()

    @cached_property
    def access(self) -> DirectAccess:
        return DirectAccess(self.context, self.study, self.build, self.journal)

    @cached_property
    def unit_included(self) -> tuple[int, str]:
        return self.access.include_unit()

    def try_own(self) -> None:
        """Until one is good enough."""
        install_support(self.folder.harnesses)
        near = (each for each in self.study.bundle.definitions if each.kind in ("function", "prototype"))
        self.journal.spec.callees = [each.short_name for each in near]
        for attempt in self._attempts():
            self.journal.save()
            best = self.best()
            share = best.branches.covered / best.branches.total if best and best.branches.total else 1
            is_good = best and best.status == "success" and not best.crashes and share >= GOOD_ENOUGH
            log.info("%s: %s", attempt.harness, attempt.rejected or f"{attempt.status}, {attempt.branches}")
            if is_good or self.context.seconds_left < SHORTEST_ATTEMPT:
                return

    def best(self) -> Attempt | None:
        def merit(attempt: Attempt) -> tuple[bool, bool, float]:
            factor = DIRECT_BONUS if attempt.route == "direct" and attempt.author == "analysis" else 1
            factor *= CRASH_PENALTY if attempt.crashes and attempt.doubt else 1
            return (
                attempt.status == "success",
                attempt.status == "input_independent",
                factor * (attempt.branches.covered + 1),
            )

        usable = [each for each in self.journal.spec.attempts if not each.rejected]
        own = max((each for each in usable if each.author == "analysis"), key=merit, default=None)
        # A model's harness is kept only for more of the function, so that a model never makes the result worse.
        bar = own.branches.covered if own and own.status == "success" else -1
        better = [
            each
            for each in usable
            if each.author == "model" and each.status == "success" and each.branches.covered > bar
        ]
        return max(better, key=merit, default=own)

    def witnesses(self) -> Iterator[Attempt]:
        """Harnesses that reach the function as any program may, those already built first."""
        attempts = self.journal.spec.attempts
        yield from [
            each
            for each in attempts
            if not (each.doubt or each.rejected) and (each.status != "not_reached" or each.crashes)
        ]
        for route in self._routes:
            if self.journal.attempt(self._name_through(route)):
                continue
            if not self._doubt(route) and not (attempt := self._through(route)).rejected:
                yield attempt

    def audition(self, attempt: Attempt, harness: Harness) -> None:
        self.context.report(StageProgress(message=f"trying {attempt.harness}"))
        trials.select(self.context, harness.name, harness)
        spec, seconds = self.journal.spec, min(AUDITION_SECONDS, self.context.request.spec.trial_seconds)
        output = trials.fuzz(self.context, self.journal, harness.name, seconds, "Audition")
        spec.executions += output.executions
        spec.fuzz_cpu_seconds += output.fuzz_cpu_seconds
        spec.first_execution_at = spec.first_execution_at or output.first_execution_at
        attempt.crashes = len(trials.crashes_of(self.context, harness.name))
        reach = reach_of(self.context, self.journal, attempt)
        attempt.status, attempt.branches = reach.trial.status, reach.branches

    def _attempts(self) -> Iterator[Attempt]:
        if call := self._public_call():
            yield self._attempt(self.name, "direct", Route(call))
        if (first := self._adapted(plain=False)) and (first.rejected or first.status != "success"):
            yield first
            first = self._adapted(plain=True)
        yield from filter(None, [first])
        for route in self._routes:
            yield self._through(route)

    def _public_call(self) -> Call | None:
        declared = self.study.unit and self.study.unit.declaration(self.study.definition)
        calls = Knowledge.of(self.folder).usable if declared else []
        return next((call for call in calls if declared and call.function.symbol == declared.symbol), None)

    def _adapted(self, *, plain: bool) -> Attempt | None:
        name = self.name + "_plain" * plain
        name += "_adapted" * bool(self.journal.attempt(name))
        attempt = Attempt(harness=name, route="direct", entry=self.place.name, doubt=ADAPTER_DOUBT)
        declared = self.study.unit and self.study.unit.declaration(self.study.definition)
        try:
            if not declared:
                raise UnsuppliableError("it is a template or a destructor, which only its callers can name")
            if hazards := hazards_of(self.study):
                raise UnsuppliableError(f"it calls {', '.join(hazards)}, which fuzzed arguments must not reach")
            adapter = write_adapter(self.study, declared, Knowledge.of(self.folder), plain=plain)
        except UnsuppliableError as error:
            attempt.rejected = str(error)
            self.journal.spec.attempts += [] if plain else [attempt]
            return None if plain else attempt
        body = adapter.definition.partition(adapter.function.name)[2]
        if body in self._adapters:
            return None
        self._adapters.add(body)
        self.journal.spec.attempts.append(attempt)
        attempt.arguments = adapter.arguments
        attempt.repairs, errors = self.unit_included
        if errors := errors or self.access.add(adapter):
            attempt.rejected = f"it does not compile: {first_error(errors, 1)}"
            return attempt
        catalog = Knowledge.of(self.folder).catalog
        if call := catalog.calls.get(adapter.function.name):
            self._try(attempt, Route(call), self.access.flags)
        else:
            attempt.rejected = catalog.left_out[adapter.function.symbol]
        return attempt

    @cached_property
    def _routes(self) -> list[Route]:
        return public_routes(self.study, self.builder.public_knowledge(), References(self.folder, self.build))

    def _name_through(self, route: Route) -> str:
        return f"{self.name}_via_{identifier(route.entry.name)[:50]}"

    def _through(self, route: Route) -> Attempt:
        return self.journal.attempt(name := self._name_through(route)) or self._attempt(name, "caller", route)

    def _attempt(self, name: str, kind: Way, route: Route) -> Attempt:
        entry = route.entry
        attempt = Attempt(harness=name, route=kind, entry=entry.function.name, doubt=self._doubt(route))
        attempt.arguments = {each.param.name: f"{each.role}: {each.evidence}" for each in entry.arguments}
        self.journal.spec.attempts.append(attempt)
        self._try(attempt, route, [])
        return attempt

    def _doubt(self, route: Route) -> str:
        return doubt_about(route.entry, self.study, self.builder.public_knowledge(), self.journal.spec.setting)

    def _try(self, attempt: Attempt, route: Route, flags: list[str]) -> None:
        self.journal.save()
        for lesson in range(MAX_LESSONS + 1):
            if not (harness := self.builder.build(attempt, route, flags)):
                return
            self.audition(attempt, harness)
            if not attempt.crashes or lesson == MAX_LESSONS or self.context.seconds_left < SHORTEST_ATTEMPT:
                return
            taught = verdicts.triage(self.context, self.journal)
            lessons = [each for each in taught if (each.call, each.kind) != (route.entry.key, "avoid")]
            distracting = self._crashing_extras(attempt) - self.builder.shunned
            self.builder.shunned |= distracting
            if not remember(self.folder, lessons) and not distracting:
                return
            attempt.repairs += 1

    def _crashing_extras(self, attempt: Attempt) -> set[str]:
        samples = (each for crash in trials.crashes_of(self.context, attempt.harness) for each in crash.samples())
        entered = (entry_of(each.trace.stack) for each in samples if each.harness == attempt.harness)
        names = {plain_name(frame.function) for frame in entered if frame}
        return {key for key in attempt.extra_calls if plain_name(key) in names}
