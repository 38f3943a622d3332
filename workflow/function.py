"""The graph of a `harness` task: knowledge, a harness, its trial, verdicts on any crashes, and the report."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from langgraph.graph import END, START, StateGraph

from stage_runner.contracts import function
from stage_runner.contracts.base import Problem
from stage_runner.contracts.catalog import INIT
from stage_runner.contracts.declaration import NoParams
from stage_runner.contracts.function import FunctionPlace, HarnessReportParams, HarnessResult, TrialOutput
from stage_runner.contracts.models import Consulting
from stage_runner.contracts.task import TaskSpec
from workflow.asking import Dispatch
from workflow.protocol import Channels

Step = Literal["init", "knowledge", "write", "trial", "verdicts", "report"]

REPORT_SECONDS = 20.0
WRITING_SHARE, TRIAL_SHARE, VERDICT_SHARE = 0.6, 0.7, 0.8  # of the time left
FULL_TRIAL = 0.8  # of its CPU time
MODEL_ROUNDS = 3  # one harness, and two repairs of it


class HarnessState(Dispatch):
    spec: TaskSpec
    result: HarnessResult = HarnessResult()
    error: Problem | None = None
    next: Step | None = "init"
    started_at: float = 0
    crashed: bool = False

    def seconds(self, share: float = 1) -> float:
        return self.time_for_stage(self.spec, share)

    def count(self, output: TrialOutput) -> None:
        self.result.executions += output.executions
        self.result.fuzz_cpu_seconds += output.fuzz_cpu_seconds
        self.crashed |= output.crashed
        if self.result.seconds_to_first_execution is None and output.first_execution_at:
            self.result.seconds_to_first_execution = max(output.first_execution_at - self.started_at, 0)


def init(state: HarnessState) -> Step | None:
    outcome = state.ask(INIT, NoParams(), state.seconds())
    state.error, state.started_at = outcome.error, outcome.started_at
    return None if outcome.error else "knowledge"


def knowledge(state: HarnessState) -> Step | None:
    outcome = state.ask(function.KNOWLEDGE, NoParams(), state.seconds())
    if not (output := outcome.output):
        state.error = outcome.error
        return None
    result = state.result
    result.function, result.candidates, result.index = output.function, output.candidates, output.index
    result.artifacts, result.warnings = output.artifacts, output.warnings
    if output.candidates:
        state.error = _ambiguity(state.spec.function, output.candidates)
    return None if state.error or state.spec.knowledge_only else "write"


def write(state: HarnessState) -> Step | None:
    seconds = state.seconds(WRITING_SHARE)
    outcome = state.consult(function.WRITE, Consulting(), seconds, model=state.spec.model, rounds=MODEL_ROUNDS)
    if state.model_stopped:
        state.result.warnings.append(f"The task went on without the model: {state.model_stopped}")
    state.error = outcome.error
    if outcome.output:
        state.count(outcome.output)
    return "trial" if outcome.output and outcome.output.ready else "verdicts" if state.crashed else "report"


def trial(state: HarnessState) -> Step | None:
    outcome = state.ask(function.TRIAL, NoParams(), state.seconds(TRIAL_SHARE))
    state.error = outcome.error
    if outcome.output:
        state.count(outcome.output)
        state.result.rounds = int(outcome.output.executions > 0)
        if (spent := outcome.output.fuzz_cpu_seconds) < FULL_TRIAL * state.spec.trial_seconds - 1:
            state.result.warnings.append(
                f"The trial had only {spent:.0f} of its {state.spec.trial_seconds:g} CPU seconds."
            )
    return "verdicts" if state.crashed else "report"


def verdicts(state: HarnessState) -> Step | None:
    outcome = state.ask(function.VERDICTS, NoParams(), state.seconds(VERDICT_SHARE))
    if outcome.output:
        state.count(outcome.output)
    elif outcome.error:
        state.result.warnings.append(f"Not every crash was judged: {outcome.error.message}")
    return "report"


def report(state: HarnessState) -> Step | None:
    seconds = state.time_for_stage(state.spec, shortest=REPORT_SECONDS)
    outcome = state.ask(function.REPORT, HarnessReportParams(so_far=state.result), seconds)
    state.result = result = outcome.output or state.result
    state.error = state.error or outcome.error
    found_bug = any(finding.verdict == "real_bug" for finding in result.findings)
    if not state.error and result.run.status != "success" and not found_bug:
        remedy = "harness_spec.json lists what was tried; compile.log and run.log have the details."
        state.error = Problem(code=result.run.status, message=result.run.detail, remedy=remedy)
    return None


def _ambiguity(name: str | None, candidates: list[FunctionPlace]) -> Problem:
    lines = [f"{at:>4}  {each.file}:{each.line}  {each.signature}" for at, each in enumerate(candidates, 1)]
    message = "\n".join([f"{name or 'That name'} could be any of these:", *lines])
    remedy = f"Choose one with --file, as in --file {candidates[0].file}:{candidates[0].line}"
    return Problem(code=function.AMBIGUOUS, message=message, remedy=remedy)


STEPS: dict[Step, Callable[[HarnessState], Step | None]] = {
    "init": init,
    "knowledge": knowledge,
    "write": write,
    "trial": trial,
    "verdicts": verdicts,
    "report": report,
}


def harness_graph() -> StateGraph[Channels]:
    graph = StateGraph(Channels)
    graph.add_edge(START, "init")
    for step in STEPS:
        graph.add_node(step, Node(step))
        graph.add_conditional_edges(step, lambda channels: channels["memory"]["next"] or END)
    return graph


@dataclass(frozen=True)
class Node:
    step: Step

    def __call__(self, state: Channels) -> Channels:
        own = HarnessState.model_validate({**state.get("memory", {}), "spec": state["spec"]})
        own.next = STEPS[self.step](own)
        has_result = own.result.function or own.result.candidates
        return {
            "memory": own.model_dump(mode="json", exclude={"spec"}),
            "result": own.result.model_dump(mode="json") if has_result else None,
            "error": own.error.model_dump() if own.error and own.next is None else None,
        }
