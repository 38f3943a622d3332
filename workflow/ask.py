"""The graph of an `ask` task: one turn of a conversation, which is one stage."""

from langgraph.graph import END, START, StateGraph

from stage_runner.contracts.declaration import NoParams
from stage_runner.contracts.investigation import CONVERSE
from stage_runner.contracts.task import TaskSpec
from workflow.asking import Dispatch
from workflow.fuzz.graph import Channels

LONGEST_STAGE = 4 * 3600.0


def ask_graph() -> StateGraph[Channels]:
    graph = StateGraph(Channels)
    graph.add_node(CONVERSE.name, _converse)
    graph.add_edge(START, CONVERSE.name)
    graph.add_edge(CONVERSE.name, END)
    return graph


def _converse(state: Channels) -> Channels:
    spec = TaskSpec.model_validate(state["spec"])
    outcome = Dispatch().ask(CONVERSE, NoParams(), spec.total_time_budget or LONGEST_STAGE)
    return {
        "result": outcome.output.model_dump(mode="json") if outcome.output else None,
        "error": outcome.error.model_dump() if outcome.error else None,
    }
