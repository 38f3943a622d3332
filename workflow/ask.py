"""The graph of an `ask` task: one turn of a conversation, which is one stage."""

from langgraph.graph import StateGraph

from stage_runner.contracts.investigation import CONVERSE
from workflow.line import line_graph
from workflow.protocol import Channels


def ask_graph() -> StateGraph[Channels]:
    return line_graph([CONVERSE])
