"""The graph of each kind of task."""

from collections.abc import Callable
from typing import Any

from langgraph.graph import StateGraph

from stage_runner.contracts.task import TaskKind
from workflow.ask import ask_graph
from workflow.audit import audit_graph
from workflow.function import harness_graph
from workflow.fuzz.graph import fuzz_graph
from workflow.livepatch import livepatch_graph
from workflow.repro import repro_graph

GRAPHS: dict[TaskKind, Callable[[], StateGraph[Any]]] = {
    "ask": ask_graph,
    "audit": audit_graph,
    "fuzz": fuzz_graph,
    "harness": harness_graph,
    "livepatch": livepatch_graph,
    "repro": repro_graph,
}


def graph_for(kind: TaskKind) -> StateGraph[Any]:
    """Not yet compiled: the control plane brings the checkpointer."""
    return GRAPHS[kind]()
