"""A graph that is a line of stages. It ends at the first that fails, and the last one's output is its result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from langgraph.graph import END, START, StateGraph

from stage_runner.contracts.declaration import NoParams, Stage
from stage_runner.contracts.task import TaskSpec
from workflow.asking import Dispatch, Outcome
from workflow.protocol import Channels

Step = Callable[[Stage[Any, Any], TaskSpec, Dispatch], Outcome[Any]]


def plain_step(stage: Stage[Any, Any], spec: TaskSpec, dispatch: Dispatch) -> Outcome[Any]:
    return dispatch.ask(stage, NoParams(), dispatch.time_for_stage(spec))


def line_graph(stages: list[Stage[Any, Any]], step: Step = plain_step) -> StateGraph[Channels]:
    graph = StateGraph(Channels)
    graph.add_edge(START, stages[0].name)
    for stage, following in zip(stages, [*(stage.name for stage in stages[1:]), END], strict=True):
        graph.add_node(stage.name, Node(stage, step, is_last=following == END))
        graph.add_conditional_edges(stage.name, lambda state, then=following: END if state.get("error") else then)
    return graph


@dataclass(frozen=True)
class Node:
    stage: Stage[Any, Any]
    step: Step
    is_last: bool

    def __call__(self, state: Channels) -> Channels:
        dispatch = Dispatch.model_validate(state.get("memory", {}))
        outcome = self.step(self.stage, TaskSpec.model_validate(state["spec"]), dispatch)
        return {
            "memory": dispatch.model_dump(mode="json"),
            "result": outcome.output.model_dump(mode="json") if outcome.output and self.is_last else None,
            "error": outcome.error.model_dump() if outcome.error else None,
        }
