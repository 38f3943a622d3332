"""The graph of a `repro` task: build the source, and replay one finding against it."""

from typing import Any

from langgraph.graph import StateGraph

from stage_runner.contracts.catalog import ANALYSIS, INIT, REPRO
from stage_runner.contracts.crashes import ReproParams
from stage_runner.contracts.declaration import Stage
from stage_runner.contracts.task import TaskSpec
from workflow.asking import Dispatch, Outcome
from workflow.line import line_graph, plain_step
from workflow.protocol import Channels


def repro_graph() -> StateGraph[Channels]:
    return line_graph([INIT, ANALYSIS, REPRO], _step)


def _step(stage: Stage[Any, Any], spec: TaskSpec, dispatch: Dispatch) -> Outcome[Any]:
    if stage is REPRO:
        return dispatch.ask(REPRO, ReproParams(finding=spec.finding or ""), dispatch.time_for_stage(spec))
    return plain_step(stage, spec, dispatch)
