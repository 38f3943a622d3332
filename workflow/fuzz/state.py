"""What a fuzz task remembers between stages: ids and counters."""

from collections.abc import Callable
from typing import Literal

from stage_runner.contracts.base import Model, Name, Problem
from stage_runner.contracts.catalog import RUN
from stage_runner.contracts.declaration import Output, Params, Stage
from stage_runner.contracts.fuzzing import RunOutput
from stage_runner.contracts.summary import FuzzResult
from stage_runner.contracts.task import TaskSpec
from workflow.asking import Dispatch, Outcome

Step = Literal[
    "init",
    "analysis",
    "plan",
    "synthesize",
    "build",
    "probe",
    "run",
    "join-run",
    "coverage-analysis",
    "per-input-replay",
    "improve-harness",
    "crash-triage",
    "fix-harness",
    "re-build",
    "re-run",
    "crash-analysis",
    "consult",
    "watch",
    "hear",
    "last-questions",
    "report",
]

MAX_WARNINGS = 20
MAX_WARNING_LENGTH = 500


class Round(Model):
    """The round of fuzzing that is under way."""

    started: float  # on the task's clock
    asked_at: float  # Unix time
    wall_seconds: float
    cpu_seconds: float | None  # of all shards
    ended: bool = False  # seen while waiting for another stage too


class Crashes(Model):
    """Crashes on their way to a verdict."""

    new: list[Name] = []
    harness_bugs: list[Name] = []
    suspects: list[Name] = []


class FuzzState(Dispatch):
    spec: TaskSpec
    result: FuzzResult = FuzzResult()
    error: Problem | None = None
    finished: bool = False

    due: set[Step] = {"init"}
    taken: dict[Step, int] = {}  # since the last round began
    setbacks: dict[Step, str] = {}  # how each step last failed, until it succeeds
    retired: set[Step] = set()

    ready: int = 0  # harnesses
    why_none_ready: Problem | None = None
    untried: bool = False  # some of them are new since the last round began
    round: Round | None = None
    cpu_charged: float = 0
    cores: int = 0  # of all shards; unknown until a round has ended
    plateaus: int = 0  # in a row
    settled: bool = False  # coverage analysis has nothing left to try
    crashes: Crashes = Crashes()
    thinking: Literal["beside", "awaited"] | None = None  # `ask` is under way
    model_helped: bool = False  # something of its own was kept
    answers: Name | None = None  # the `ask` whose answers are still to be tried

    @property
    def found_real_bug(self) -> bool:
        return any(finding.verdict == "real_bug" for finding in self.result.findings)

    def ask_across_rounds(
        self,
        stage: Stage[Params, Output],
        params: Params,
        seconds: float,
        after_round: Callable[[list[Outcome[RunOutput]]], None],
    ) -> Outcome[Output]:
        """Like `ask`, but a round that ends first goes to `after_round`, which may start another."""
        (call,) = self._calls(stage, [params], seconds)
        while True:
            shards = [each for each in self.background if each.stage == RUN.name]
            first, *others = self._await([call, *shards])
            if first.key == call.key:
                if others and self.round:
                    self.round.ended = True
                return Outcome.of(stage, first)
            self.background = [each for each in self.background if each not in shards]
            after_round([Outcome.of(RUN, result) for result in (first, *others)])

    def note_crashes(self, crashes: list[Name]) -> None:
        if crashes:
            self.crashes.new[:] = sorted({*self.crashes.new, *crashes})  # in place: triage may be holding it
            self.due.add("crash-triage")

    def tell_model(self) -> None:
        """There is something new to ask a model about, or that may show a harness of its own to be faulty."""
        if self.model_helped or (self.spec.model and not self.model_stopped):
            self.due.add("consult")

    def spend(self, fuzz_cpu_seconds: float) -> None:
        self.cpu_charged += fuzz_cpu_seconds
        self.result.fuzz_cpu_seconds += fuzz_cpu_seconds

    def warn(self, warning: str) -> None:
        warning = warning[:MAX_WARNING_LENGTH]
        if warning not in self.result.warnings and len(self.result.warnings) < MAX_WARNINGS:
            self.result.warnings.append(warning)

    def repeats(self, step: Step, setback: str | None) -> bool:
        """Record how a step ended, None if well. True when it has met the same setback twice in a row."""
        previous = self.setbacks.pop(step, None)
        if setback is not None:
            self.setbacks[step] = setback
        return setback is not None and setback == previous

    def review(self, step: Step, error: Problem | None, *, fruitless: bool = False) -> None:
        """After a step that the task can do without: the same setback twice in a row retires it."""
        if error:
            self.warn(f"{step} failed: {error.message}")
        if self.repeats(step, error.code if error else "fruitless" if fruitless else None):
            self.retired.add(step)
