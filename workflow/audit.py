"""The graph of an `audit` task: a line of stages, which ends at the first that fails."""

from typing import Any

from langgraph.graph import StateGraph

from stage_runner.contracts.audit import ADVISORIES, AUDIT_REPORT, DEPENDENCIES, REACHABILITY, ReachabilityOutput
from stage_runner.contracts.catalog import INIT
from stage_runner.contracts.declaration import NoParams, Stage
from stage_runner.contracts.investigation import INVESTIGATE
from stage_runner.contracts.task import TaskSpec
from workflow.asking import SHORTEST_ASK, Dispatch, Outcome
from workflow.line import line_graph, plain_step
from workflow.protocol import Channels

REPORT_SECONDS = 30.0
SECONDS_KEPT_BACK = 5.0


def audit_graph() -> StateGraph[Channels]:
    return line_graph([INIT, DEPENDENCIES, ADVISORIES, REACHABILITY, AUDIT_REPORT], _step)


def _step(stage: Stage[Any, Any], spec: TaskSpec, dispatch: Dispatch) -> Outcome[Any]:
    if stage is AUDIT_REPORT:
        return dispatch.ask(stage, NoParams(), dispatch.time_for_stage(spec, shortest=REPORT_SECONDS))
    outcome = plain_step(stage, spec, dispatch)
    if isinstance(outcome.output, ReachabilityOutput) and outcome.output.unknown and spec.model:
        # Whatever becomes of the agent, the analysis is still reported.
        seconds = dispatch.time_for_stage(spec) - SECONDS_KEPT_BACK
        if seconds >= SHORTEST_ASK:
            dispatch.ask(INVESTIGATE, NoParams(), seconds)
    return outcome
