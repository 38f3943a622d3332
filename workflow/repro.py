"""The graph of a `repro` task: build the source, and replay one finding against it."""

from dataclasses import dataclass
from typing import Any

from langgraph.graph import StateGraph

from stage_runner.contracts.base import Model
from stage_runner.contracts.catalog import ANALYSIS, INIT, REPRO
from stage_runner.contracts.crashes import ReproParams
from stage_runner.contracts.declaration import NoParams, Stage
from stage_runner.contracts.task import TaskSpec
from workflow.asking import Dispatch
from workflow.fuzz.graph import Channels
from workflow.line import line_graph

LONGEST_STAGE = 4 * 3600.0
SHORTEST_STAGE = 1.0
STAGES: list[Stage[Any, Any]] = [INIT, ANALYSIS, REPRO]


def repro_graph() -> StateGraph[Channels]:
    return line_graph(STAGES, Node)


@dataclass(frozen=True)
class Node:
    stage: Stage[Any, Any]

    def __call__(self, state: Channels) -> Channels:
        spec, dispatch = TaskSpec.model_validate(state["spec"]), Dispatch.model_validate(state.get("memory", {}))
        params: Model = ReproParams(finding=spec.finding or "") if self.stage is REPRO else NoParams()
        seconds = spec.total_time_budget - dispatch.elapsed_seconds if spec.total_time_budget else LONGEST_STAGE
        outcome = dispatch.ask(self.stage, params, max(seconds, SHORTEST_STAGE))
        return {
            "memory": dispatch.model_dump(mode="json"),
            "result": outcome.output.model_dump(mode="json") if outcome.output and self.stage is REPRO else None,
            "error": outcome.error.model_dump() if outcome.error else None,
        }
