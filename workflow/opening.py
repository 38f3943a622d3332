"""The stages that a graph always begins with.

They are known here, without LangGraph, so that they can be under way while it is imported. The graph then asks for
them as usual, and finds them running or done.
"""

from stage_runner.contracts.audit import DEPENDENCIES
from stage_runner.contracts.catalog import ANALYSIS, INIT
from stage_runner.contracts.function import KNOWLEDGE
from stage_runner.contracts.stage import StageCall
from stage_runner.contracts.task import TaskKind, TaskSpec

LONGEST_SECONDS = {
    INIT.name: 1800.0,
    ANALYSIS.name: 4 * 3600.0,
    KNOWLEDGE.name: 4 * 3600.0,
    DEPENDENCIES.name: 4 * 3600.0,
}
SECONDS_KEPT_BACK = 10.0

OPENINGS: dict[TaskKind, list[str]] = {
    "audit": [INIT.name, DEPENDENCIES.name],
    "fuzz": [INIT.name, ANALYSIS.name],
    "harness": [INIT.name, KNOWLEDGE.name],
    "repro": [INIT.name, ANALYSIS.name],
}


def opening_call(spec: TaskSpec, done: int, elapsed_seconds: float) -> StageCall | None:
    """What follows once the first `done` stages have succeeded. None when only the graph can tell."""
    stages = OPENINGS.get(spec.kind, [])[done:]
    if not stages:
        return None
    left = (spec.total_time_budget or float("inf")) - elapsed_seconds
    seconds = max(0.9 * left, left - SECONDS_KEPT_BACK, 1)
    return StageCall(stage=stages[0], seconds=min(seconds, LONGEST_SECONDS[stages[0]]))
