"""A model's part in a fuzz task. It thinks beside the fuzzers, and nothing of ours waits for it at a cost.

`consult` gates the last answers and poses the next questions; `ask` then runs in the background until it is heard.
"""

from stage_runner.contracts.ask import ASK
from stage_runner.contracts.catalog import RUN
from stage_runner.contracts.models import AskParams
from stage_runner.contracts.proposals import CONSULT, REPAIR_LIBRARY, ConsultParams, RepairParams
from workflow.fuzz import budget
from workflow.fuzz.rounds import ask_beside
from workflow.fuzz.state import FuzzState

SHARE = 0.25  # of the time left, for the gates
TIME_FOR_ANSWERS = 60.0  # if that is more: they are paid for, and should not be lost for want of it
LEAST_TIME_TO_ASK = 15.0  # with less, no answer would be both tried and fuzzed
ASK_SHARE = 0.8
TRIALS_SHARE = 0.1  # of the fuzzing CPU left, and of the time
LONGEST_TRIALS = 10.0
LONGEST_FAILURE = 4000
SHORTEST_CLOSING, LONGEST_CLOSING = 15.0, 300.0


def repair_library(state: FuzzState) -> None:
    """Where this fails too, the task ends with the error of the library's own build."""
    error = state.error
    if not state.spec.model or not error or error.code not in ("build_failed", "missing_dependency"):
        return
    params = RepairParams(failure=error.message[:LONGEST_FAILURE])
    outcome = state.consult(REPAIR_LIBRARY, params, budget.stage_seconds(state, ASK_SHARE), model=state.spec.model)
    if outcome.output and outcome.output.built:
        state.error = None
        state.warn(
            "The library's own build failed, so it was built as a model said. "
            'Read fuzz/model_build.sh, and pass it on with --build-command "$(cat fuzz/model_build.sh)".'
        )


def consult(state: FuzzState) -> None:
    time_left = budget.time_to_fuzz(state)
    params = ConsultParams(
        may_ask=not state.model_stopped and time_left >= LEAST_TIME_TO_ASK,
        answers=state.answers,
        round=state.result.rounds,
        cpu_seconds=max(0, min(budget.cpu_for_seeds(state, TRIALS_SHARE), TRIALS_SHARE * time_left, LONGEST_TRIALS)),
    )
    state.answers = None
    at_least = min(time_left, TIME_FOR_ANSWERS) if params.answers else 0
    outcome = ask_beside(state, CONSULT, params, max(budget.stage_seconds(state, SHARE), at_least))
    state.review("consult", outcome.error)
    if (output := outcome.output) is None:
        return
    state.spend(output.fuzz_cpu_seconds)
    state.result.executions += output.executions
    state.untried |= output.ready > state.ready
    state.ready = output.ready
    if output.improved:
        state.model_helped, state.settled, state.plateaus = True, False, 0
    if output.questions and params.may_ask:
        spare = budget.spare_time(state)
        seconds = spare / 2 if spare else budget.time_to_fuzz(state) * ASK_SHARE
        state.start(ASK, [AskParams(asker=state.latest(CONSULT.name))], min(max(seconds, 1), budget.LONGEST_STAGE))
        state.thinking = "awaited" if spare else "beside"


def watch(state: FuzzState) -> None:
    """Until the round ends or the model answers, whichever is first."""
    assert state.round
    ended = state.first_of(RUN, ASK)
    state.round.ended = RUN.name in ended
    if ASK.name in ended:
        hear(state)


def hear(state: FuzzState) -> None:
    (outcome,) = state.join(ASK)
    state.thinking = None
    if state.heed(outcome):
        state.answers = state.latest(ASK.name)
    state.due.add("consult")
    _say_if_stopped(state)


def has_last_questions(state: FuzzState) -> bool:
    """Once fuzzing is over, a model can still read the crashes, and its faulty harnesses are still to be dropped."""
    if state.retired & {"consult", "last-questions"} or budget.time_before_report(state) <= 0:
        return False
    return _can_read_crashes(state) or (state.model_helped and bool(state.result.findings))


def last_questions(state: FuzzState) -> None:
    state.retired.add("last-questions")
    dismiss(state)
    params = ConsultParams(round=state.result.rounds, closing=True)
    seconds = budget.stage_seconds(state, longest=LONGEST_CLOSING)
    model = state.spec.model if _can_read_crashes(state) else None
    state.review("consult", state.consult(CONSULT, params, seconds, model=model, rounds=2).error)
    _say_if_stopped(state)


def _can_read_crashes(state: FuzzState) -> bool:
    worth_reading = any(finding.verdict != "false_positive" for finding in state.result.findings)
    has_model = bool(state.spec.model) and not state.model_stopped
    return has_model and worth_reading and budget.time_before_report(state) >= SHORTEST_CLOSING


def dismiss(state: FuzzState) -> None:
    if state.thinking:
        state.dismiss(ASK)
        state.thinking = None


def _say_if_stopped(state: FuzzState) -> None:
    if state.model_stopped:
        state.warn(f"The task carried on without the model. {state.model_stopped}")
