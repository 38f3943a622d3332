"""The steps and the route, as a LangGraph graph."""

from collections.abc import Callable
from dataclasses import dataclass

from langgraph.graph import END, START, StateGraph

from workflow.fuzz import closing, coverage_loop, crash_loop, model_loop, preparation, rounds
from workflow.fuzz.routes import next_step
from workflow.fuzz.state import FuzzState, Step
from workflow.protocol import Channels

STEPS: dict[Step, Callable[[FuzzState], None]] = {
    "init": preparation.init,
    "analysis": preparation.analysis,
    "plan": preparation.plan,
    "synthesize": preparation.synthesize,
    "build": preparation.build,
    "probe": preparation.probe,
    "run": rounds.start_run,
    "join-run": rounds.join_run,
    "coverage-analysis": coverage_loop.coverage_analysis,
    "per-input-replay": coverage_loop.per_input_replay,
    "improve-harness": coverage_loop.improve_harness,
    "crash-triage": crash_loop.crash_triage,
    "fix-harness": crash_loop.fix_harness,
    "re-build": crash_loop.re_build,
    "re-run": crash_loop.re_run,
    "crash-analysis": crash_loop.crash_analysis,
    "consult": model_loop.consult,
    "watch": model_loop.watch,
    "hear": model_loop.hear,
    "last-questions": model_loop.last_questions,
    "report": closing.report,
}


def fuzz_graph() -> StateGraph[Channels]:
    graph = StateGraph(Channels)
    for step in STEPS:
        graph.add_node(step, Node(step))
        graph.add_conditional_edges(step, _route)
    graph.add_edge(START, "init")
    return graph


def take(step: Step, state: FuzzState) -> None:
    state.due.discard(step)
    state.taken[step] = state.taken.get(step, 0) + 1
    STEPS[step](state)


@dataclass(frozen=True)
class Node:
    step: Step

    def __call__(self, state: Channels) -> Channels:
        task = _restore(state)
        take(self.step, task)
        memory = task.model_dump(mode="json", exclude={"spec"})
        has_result = task.result.executions or task.result.findings
        return {"memory": memory, "result": memory["result"] if has_result else None, "error": memory["error"]}


def _route(channels: Channels) -> str:
    return next_step(_restore(channels)) or END


def _restore(channels: Channels) -> FuzzState:
    return FuzzState.model_validate({**channels.get("memory", {}), "spec": channels["spec"]})
