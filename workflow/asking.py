"""Asking the control plane for stages of the catalog, with their types."""

from dataclasses import dataclass
from typing import Generic

from langgraph.types import interrupt

from stage_runner.contracts.base import Model, Problem
from stage_runner.contracts.declaration import Output, Params, Stage
from stage_runner.contracts.stage import StageCall, StageResult
from workflow.protocol import Answer, Ask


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

    LangGraph runs a node again from its start when it resumes, so a node asks once and changes only its own state.
    """

    attempts: dict[str, int] = {}
    background: list[StageCall] = []
    elapsed_seconds: float = 0
    answered_at: float = 0  # Unix time at which the last awaited stage ended

    def ask(self, stage: Stage[Params, Output], params: Params, seconds: float) -> Outcome[Output]:
        (result,) = self._await(self._calls(stage, [params], seconds))
        return Outcome.of(stage, result)

    def start(self, stage: Stage[Params, Output], shards: list[Params], seconds: float) -> None:
        """The shards start with the next request, and run on beside later ones until they are joined."""
        self.background += self._calls(stage, shards, seconds)

    def join(self, stage: Stage[Params, Output]) -> list[Outcome[Output]]:
        calls = [call for call in self.background if call.stage == stage.name]
        self.background = [call for call in self.background if call.stage != stage.name]
        return [Outcome.of(stage, result) for result in self._await(calls)]

    def _calls(self, stage: Stage[Params, Output], shards: list[Params], seconds: float) -> list[StageCall]:
        attempt = self.attempts[stage.name] = self.attempts.get(stage.name, 0) + 1
        return [
            StageCall(
                stage=stage.name, attempt=attempt, shard=shard, params=params.model_dump(mode="json"), seconds=seconds
            )
            for shard, params in enumerate(shards)
        ]

    def _await(self, calls: list[StageCall]) -> list[StageResult]:
        answer = Answer.model_validate(interrupt(Ask(calls=calls, background=self.background).model_dump(mode="json")))
        self.elapsed_seconds = answer.elapsed_seconds
        self.answered_at = max(result.started_at + result.wall_seconds for result in answer.results)
        return answer.results
