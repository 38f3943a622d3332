"""Asking the control plane for stages of the catalog, with their types."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from langgraph.types import interrupt

from stage_runner.contracts.ask import ASK
from stage_runner.contracts.base import Model, Problem
from stage_runner.contracts.declaration import Output, Params, Stage
from stage_runner.contracts.models import Asking, AskOutput, AskParams, Consulting
from stage_runner.contracts.stage import StageCall, StageId, StageResult
from stage_runner.contracts.task import TaskSpec
from workflow.protocol import Answer, Ask

C = TypeVar("C", bound=Consulting)
A = TypeVar("A", bound=Asking)

SHORTEST_ASK = 3.0
SHORTEST_STAGE = 1.0
LONGEST_STAGE = 4 * 3600.0  # in a task with no time limit


@dataclass(frozen=True)
class Outcome(Generic[Output]):
    """Has an `output` or an `error`, never both."""

    output: Output | None
    error: Problem | None
    started_at: float

    @classmethod
    def of(cls, stage: Stage[Params, Output], result: StageResult) -> "Outcome[Output]":
        return cls(
            None if result.error else stage.output.model_validate(result.output), result.error, result.started_at
        )


class Dispatch(Model):
    """The part of any graph's state that deals with the control plane.

    LangGraph runs a node again from its start when it resumes, so a node changes only its own state.
    """

    attempts: dict[str, int] = {}
    background: list[StageCall] = []
    elapsed_seconds: float = 0
    answered_at: float = 0  # Unix time at which the last awaited stage ended
    model_stopped: str = ""  # why the task carries on without its model

    def time_for_stage(
        self, spec: TaskSpec, share: float = 1, *, shortest: float = SHORTEST_STAGE, unlimited: float = LONGEST_STAGE
    ) -> float:
        """A share of what is left of the task's time."""
        budget = spec.total_time_budget
        return max(share * (budget - self.elapsed_seconds), shortest) if budget else unlimited

    def ask(self, stage: Stage[Params, Output], params: Params, seconds: float) -> Outcome[Output]:
        (result,) = self._await(self._calls(stage, [params], seconds))
        return Outcome.of(stage, result)

    def consult(
        self, stage: Stage[C, A], params: C, seconds: float, *, model: str | None, rounds: int = 3
    ) -> Outcome[A]:
        """The stage; then, at most `rounds` times, `ask` on its questions and the stage again on the answers.

        All of it shares `seconds`. Whatever fails after the stage's first run, the last good outcome stands.
        """
        deadline, began = self.elapsed_seconds + seconds, self.elapsed_seconds

        def run(answers: str | None, rounds_left: int, seconds: float) -> Outcome[A]:
            may_ask = bool(model and rounds_left and not self.model_stopped)
            return self.ask(stage, params.model_copy(update={"may_ask": may_ask, "answers": answers}), seconds)

        outcome = run(None, rounds, seconds)
        for rounds_left in reversed(range(rounds if model else 0)):
            left = deadline - self.elapsed_seconds
            kept_back = max(self.elapsed_seconds - began, left / 4)  # to try out the answers
            if not outcome.output or not outcome.output.questions or left - kept_back < SHORTEST_ASK:
                break
            if not self.heed(self.ask(ASK, AskParams(asker=self.latest(stage.name)), left - kept_back)):
                break
            began = self.elapsed_seconds
            again = run(self.latest(ASK.name), rounds_left, max(deadline - began, kept_back))
            if again.error:
                break
            outcome = again
        return outcome

    def heed(self, asked: Outcome[AskOutput]) -> bool:
        """Notes whether the model is still worth asking. True when there are answers."""
        if asked.error:
            self.model_stopped = asked.error.message
        elif asked.output:
            self.model_stopped = asked.output.stopped
        return bool(asked.output and asked.output.answered)

    def latest(self, stage: str) -> str:
        """The key of the stage's last attempt."""
        return StageId(stage=stage, attempt=self.attempts[stage]).key

    def start(self, stage: Stage[Params, Output], shards: list[Params], seconds: float) -> None:
        """The shards start with the next request, and run on beside later ones until they are joined."""
        self.background += self._calls(stage, shards, seconds)

    def join(self, stage: Stage[Params, Output]) -> list[Outcome[Output]]:
        calls = [call for call in self.background if call.stage == stage.name]
        self.background = [call for call in self.background if call.stage != stage.name]
        return [Outcome.of(stage, result) for result in self._await(calls)]

    def first_of(self, *stages: Stage[Any, Any]) -> set[str]:
        """Waits until one of these background stages has ended, and names those that have. They are still to join."""
        names = [stage.name for stage in stages]
        return {result.stage for result in self._await([call for call in self.background if call.stage in names])}

    def dismiss(self, stage: Stage[Params, Output]) -> None:
        """It is ended with the next request."""
        self.background = [call for call in self.background if call.stage != stage.name]

    def _calls(self, stage: Stage[Params, Output], shards: list[Params], seconds: float) -> list[StageCall]:
        attempt = self.attempts[stage.name] = self.attempts.get(stage.name, 0) + 1
        return [
            StageCall(
                stage=stage.name, attempt=attempt, shard=shard, params=params.model_dump(mode="json"), seconds=seconds
            )
            for shard, params in enumerate(shards)
        ]

    def _await(self, calls: list[StageCall]) -> list[StageResult]:
        ask = Ask(calls=calls, background=[call for call in self.background if call not in calls])
        answer = Answer.model_validate(interrupt(ask.model_dump(mode="json")))
        self.elapsed_seconds = answer.elapsed_seconds
        self.answered_at = max(result.started_at + result.wall_seconds for result in answer.results)
        return answer.results
