"""A graph that is a line of stages, which ends at the first that fails."""

from collections.abc import Callable
from typing import Any

from langgraph.graph import END, START, StateGraph

from stage_runner.contracts.declaration import Stage
from workflow.fuzz.graph import Channels


def line_graph(stages: list[Stage[Any, Any]], node_for: Callable[[Stage[Any, Any]], Any]) -> StateGraph[Channels]:
    graph = StateGraph(Channels)
    graph.add_edge(START, stages[0].name)
    for stage, following in zip(stages, [*(stage.name for stage in stages[1:]), END], strict=True):
        graph.add_node(stage.name, node_for(stage))
        graph.add_conditional_edges(stage.name, lambda state, then=following: END if state.get("error") else then)
    return graph
