"""The graph of a `livepatch` task.

fetch-kernel -> index-kernel -> fetch-fixes, and then for each fix in turn:
patch-build -> (ask -> patch-build)* -> patch-verify -> patch-report
"""

from collections.abc import Callable
from dataclasses import dataclass

from langgraph.graph import END, START, StateGraph

from stage_runner.contracts.ask import ASK
from stage_runner.contracts.base import Problem
from stage_runner.contracts.declaration import NoParams
from stage_runner.contracts.livepatch import (
    FETCH_FIXES,
    FETCH_KERNEL,
    INDEX_KERNEL,
    NOT_NEEDED,
    PATCH_BUILD,
    PATCH_REPORT,
    PATCH_VERIFY,
    REWRITABLE,
    KernelFacts,
    LivepatchResult,
    Outcome,
    PatchBuildParams,
    PatchReportParams,
    PatchResult,
    PatchVerifyParams,
)
from stage_runner.contracts.models import AskParams
from stage_runner.contracts.task import TaskSpec
from workflow.asking import SHORTEST_STAGE, Dispatch
from workflow.protocol import Channels

LONGEST_STAGE = 12 * 3600.0  # kpatch-build compiles the whole kernel
LONGEST_ASK = 900.0
REPORT_SECONDS = 60.0
OUT_OF_TIME = Problem(code="out_of_time", message="The task's time ran out before this fix.", remedy="Raise --time.")


class State(Dispatch):
    spec: TaskSpec
    step: str = FETCH_KERNEL.name  # the next
    error: Problem | None = None
    kernel: KernelFacts | None = None
    fixes: list[PatchResult] = []
    ended: int = 0  # fixes; the next is the one under way
    reported: int = 0
    began: float = 0  # the task's clock when that one began
    answers: str | None = None

    @property
    def fix(self) -> PatchResult:
        return self.fixes[self.ended]

    @property
    def seconds_left(self) -> float:
        return self.time_for_stage(self.spec, unlimited=LONGEST_STAGE)

    def fail(self, problem: Problem | None) -> str:
        self.error = problem
        return END


def fetch_kernel(state: State) -> str:
    if not state.spec.is_debian_kernel:
        return INDEX_KERNEL.name
    fetched = state.ask(FETCH_KERNEL, NoParams(), state.seconds_left)
    if fetched.output is None:
        return state.fail(fetched.error)
    state.kernel = fetched.output.indexed
    return FETCH_FIXES.name if state.kernel else INDEX_KERNEL.name


def index_kernel(state: State) -> str:
    indexed = state.ask(INDEX_KERNEL, NoParams(), state.seconds_left)
    state.kernel = indexed.output
    return FETCH_FIXES.name if state.kernel else state.fail(indexed.error)


def fetch_fixes(state: State) -> str:
    assert state.kernel
    fetched = state.ask(FETCH_FIXES, state.kernel, state.seconds_left)
    if fetched.output is None:
        return state.fail(fetched.error)
    state.fixes = fetched.output.fixes
    # A batch has its meta line from the start. A single fix does not wait for that.
    return PATCH_REPORT.name if len(state.fixes) != 1 else _begin(state)


def build(state: State) -> str:
    fix = state.fix
    may_ask = bool(state.spec.model) and not state.model_stopped and len(fix.attempts) < state.spec.max_retries
    params = PatchBuildParams(name=fix.name, earlier=fix.attempts, may_ask=may_ask, answers=state.answers)
    built = state.ask(PATCH_BUILD, params, state.seconds_left)
    state.answers = None
    if built.output is None:
        return _end(state, "error", built.error)
    if built.output.attempt is None:
        return _give_up(state, f"The model offered no rewrite. {built.output.gave_up}")
    fix.attempts.append(built.output.attempt)
    fix.retries = len(fix.attempts) - 1
    if built.output.build:
        fix.build = built.output.build
        if fix.retries:
            fix.needs_review, fix.rewritten_patch = True, built.output.attempt.patch
        return PATCH_VERIFY.name if state.spec.verify else _end(state, "built")
    if built.output.questions:
        return ASK.name
    last = built.output.attempt.problem
    return _give_up(state, f"The last rewrite failed too. {last.message}" if fix.retries and last else "")


def ask(state: State) -> str:
    seconds = min(state.seconds_left, LONGEST_ASK)
    if not state.heed(state.ask(ASK, AskParams(asker=state.latest(PATCH_BUILD.name)), seconds)):
        return _give_up(state, f"The model gave no answer. {state.model_stopped}".strip())
    state.answers = state.latest(ASK.name)
    return PATCH_BUILD.name


def verify(state: State) -> str:
    fix = state.fix
    assert fix.build
    params = PatchVerifyParams(index=state.ended, name=fix.name, build=fix.build)
    verified = state.ask(PATCH_VERIFY, params, state.seconds_left)
    if verified.output is None:
        return _end(state, "error", verified.error)
    fix.verification = verified.output
    return _end(state, "failed" if verified.output.problem else "verified", verified.output.problem)


def report(state: State) -> str:
    assert state.kernel
    ended = state.fixes[: state.ended]
    params = PatchReportParams(
        kernel=state.kernel, total=len(state.fixes), names=[fix.name for fix in ended], ended=ended[state.reported :]
    )
    if error := state.ask(PATCH_REPORT, params, REPORT_SECONDS).error:
        return state.fail(error)
    state.reported = state.ended
    return _begin(state)


def _begin(state: State) -> str:
    """Fixes that need no stage end here, all at once."""
    state.began = state.elapsed_seconds
    while state.ended < len(state.fixes) and (state.fix.problem or state.seconds_left <= SHORTEST_STAGE):
        _end(state, "error", state.fix.problem or OUT_OF_TIME)
    if state.reported < state.ended:
        return PATCH_REPORT.name
    if state.ended == len(state.fixes):
        return END
    return PATCH_VERIFY.name if state.fix.build else PATCH_BUILD.name


def _give_up(state: State, note: str) -> str:
    """The reason stays that of the user's own patch, whatever became of the rewrites."""
    problem = state.fix.attempts[0].problem
    assert problem
    state.fix.notes += [note] if note else []
    is_refusal = problem.code in REWRITABLE or problem.code == "nothing_to_hook"
    return _end(state, "not_needed" if problem.code in NOT_NEEDED else "refused" if is_refusal else "error", problem)


def _end(state: State, outcome: Outcome, problem: Problem | None = None) -> str:
    fix = state.fix
    fix.outcome, fix.problem, fix.success = outcome, problem, outcome == "verified"
    fix.module = fix.build.path if fix.build and problem is None else None
    fix.reason = f"{problem.code}: {problem.message}" if problem else None
    if outcome == "built":
        fix.reason = "not_verified: The module was built, and verification was not asked for."
    fix.elapsed_seconds = round(state.elapsed_seconds - state.began, 1)
    state.ended += 1
    return PATCH_REPORT.name


STEPS: dict[str, Callable[[State], str]] = {
    FETCH_KERNEL.name: fetch_kernel,
    INDEX_KERNEL.name: index_kernel,
    FETCH_FIXES.name: fetch_fixes,
    PATCH_BUILD.name: build,
    ASK.name: ask,
    PATCH_VERIFY.name: verify,
    PATCH_REPORT.name: report,
}


@dataclass(frozen=True)
class Node:
    step: Callable[[State], str]

    def __call__(self, state: Channels) -> Channels:
        task = State.model_validate({**state.get("memory", {}), "spec": state["spec"]})
        task.step = self.step(task)
        memory = task.model_dump(mode="json", exclude={"spec"})
        if task.kernel is None or not task.fixes:
            return {"memory": memory, "error": memory["error"]}
        result = LivepatchResult(kernel=task.kernel, total=len(task.fixes), patches=task.fixes[: task.ended])
        return {"memory": memory, "result": result.model_dump(mode="json"), "error": memory["error"]}


def livepatch_graph() -> StateGraph[Channels]:
    graph = StateGraph(Channels)
    graph.add_edge(START, FETCH_KERNEL.name)
    for name, step in STEPS.items():
        graph.add_node(name, Node(step))
        graph.add_conditional_edges(name, lambda state: state["memory"]["step"])
    return graph
