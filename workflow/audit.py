"""The graph of an `audit` task: a line of stages, which ends at the first that fails."""

from dataclasses import dataclass
from typing import Any

from langgraph.graph import StateGraph

from stage_runner.contracts.audit import ADVISORIES, AUDIT_REPORT, DEPENDENCIES, REACHABILITY, ReachabilityOutput
from stage_runner.contracts.catalog import INIT
from stage_runner.contracts.declaration import NoParams, Stage
from stage_runner.contracts.investigation import INVESTIGATE
from stage_runner.contracts.task import TaskSpec
from workflow.asking import SHORTEST_ASK, Dispatch
from workflow.fuzz.graph import Channels
from workflow.line import line_graph

LONGEST_STAGE = 4 * 3600.0
SHORTEST_STAGE = 1.0
REPORT_SECONDS = 30.0
SECONDS_KEPT_BACK = 5.0
STAGES: list[Stage[Any, Any]] = [INIT, DEPENDENCIES, ADVISORIES, REACHABILITY, AUDIT_REPORT]


def audit_graph() -> StateGraph[Channels]:
    return line_graph(STAGES, Step)


@dataclass(frozen=True)
class Step:
    stage: Stage[Any, Any]

    def __call__(self, state: Channels) -> Channels:
        spec, dispatch = TaskSpec.model_validate(state["spec"]), Dispatch.model_validate(state.get("memory", {}))
        left, is_last = _seconds_left(spec, dispatch), self.stage is AUDIT_REPORT
        outcome = dispatch.ask(self.stage, NoParams(), max(left, REPORT_SECONDS if is_last else SHORTEST_STAGE))
        if isinstance(outcome.output, ReachabilityOutput) and outcome.output.unknown and spec.model:
            # Whatever becomes of the agent, the analysis is still reported.
            seconds = _seconds_left(spec, dispatch) - SECONDS_KEPT_BACK
            if seconds >= SHORTEST_ASK:
                dispatch.ask(INVESTIGATE, NoParams(), seconds)
        return {
            "memory": dispatch.model_dump(mode="json"),
            "result": outcome.output.model_dump(mode="json") if outcome.output and is_last else None,
            "error": outcome.error.model_dump() if outcome.error else None,
        }


def _seconds_left(spec: TaskSpec, dispatch: Dispatch) -> float:
    return spec.total_time_budget - dispatch.elapsed_seconds if spec.total_time_budget else LONGEST_STAGE
