"""Rounds of fuzzing: started in the background, and joined when the route says so."""

from stage_runner.contracts.catalog import RUN
from stage_runner.contracts.declaration import Output, Params, Stage
from stage_runner.contracts.fuzzing import RunOutput, RunParams, RunSignal
from workflow.asking import Outcome
from workflow.fuzz import budget
from workflow.fuzz.state import FuzzState, Round

WIND_UP_SECONDS = 10.0
LONGEST_LAUNCH = 5.0
# After this many in a row, a round runs through a plateau: ending it early has stopped paying.
MAX_PLATEAUS = 2
MAX_UNLIMITED_ROUNDS = 1000
SIGNAL_OF_PROBLEM: dict[str, RunSignal] = {
    "stage_deadline": "run_finalize_timeout",
    "out_of_memory": "run_resource_exhaustion",
    "process_limit": "run_resource_exhaustion",
    "disk_limit": "run_resource_exhaustion",
}


def may_fuzz_again(state: FuzzState) -> bool:
    """Whether it would, given something new to try."""
    if "run" in state.retired or (state.spec.stop_on_first and state.found_real_bug):
        return False
    return state.result.rounds < MAX_UNLIMITED_ROUNDS if budget.is_unlimited(state) else budget.allows_round(state)


def will_fuzz_again(state: FuzzState) -> bool:
    is_exhausted = budget.is_unlimited(state) and (state.settled or state.plateaus > MAX_PLATEAUS)
    return may_fuzz_again(state) and not is_exhausted


def ask_beside(state: FuzzState, stage: Stage[Params, Output], params: Params, seconds: float) -> Outcome[Output]:
    """However long the stage takes, one round follows another beside it, so that no core waits for it."""
    if not budget.fuzzes_beside_other_stages(state):
        return state.ask(stage, params, seconds)

    def after_round(outcomes: list[Outcome[RunOutput]]) -> None:
        _conclude(state, outcomes)
        if will_fuzz_again(state) and budget.fuzzes_beside_other_stages(state) and "run" not in state.setbacks:
            start_run(state)

    return state.ask_across_rounds(stage, params, seconds, after_round)


def start_run(state: FuzzState) -> None:
    wall, cpu = budget.round_size(state)
    shards = state.spec.workers or 1
    state.result.rounds += 1
    params = RunParams(
        round=state.result.rounds,
        wall_seconds=wall,
        cpu_seconds=None if cpu is None else cpu / shards,
        stop_at_plateau=budget.is_unlimited(state) or (state.plateaus < MAX_PLATEAUS and not state.settled),
        stop_at_crash=state.spec.stop_on_first,
        background=budget.fuzzes_beside_other_stages(state),
    )
    state.start(RUN, [params] * shards, wall + WIND_UP_SECONDS)
    state.round = Round(started=state.elapsed_seconds, asked_at=state.answered_at, wall_seconds=wall, cpu_seconds=cpu)
    state.untried = False
    state.taken = {}


def join_run(state: FuzzState) -> None:
    _conclude(state, state.join(RUN))


def _conclude(state: FuzzState, outcomes: list[Outcome[RunOutput]]) -> None:
    assert state.round
    for outcome in outcomes:
        _count(state, state.round, outcome, len(outcomes))
    state.round = None

    outputs = [outcome.output for outcome in outcomes if outcome.output]
    state.cores = sum(output.cores for output in outputs)
    state.plateaus = state.plateaus + 1 if all("run_no_progress" in output.signals for output in outputs) else 0
    if any(output.executions for output in outputs):
        state.repeats("run", None)
        state.due.add("coverage-analysis")
        state.tell_model()
        return
    error = next((outcome.error for outcome in outcomes if outcome.error), None)
    state.due.add("build")  # a missing or broken binary is the likeliest cause that the task can cure
    if state.repeats("run", "nothing ran"):
        state.retired.add("run")
        state.error = None if state.result.executions else error


def _count(state: FuzzState, round_: Round, outcome: Outcome[RunOutput], shards: int) -> None:
    result, output = state.result, outcome.output
    if outcome.error:
        state.warn(f"run failed: {outcome.error.message}")
        state.cpu_charged += (round_.cpu_seconds or 0) / shards  # it may have spent all that it was given
        if signal := SIGNAL_OF_PROBLEM.get(outcome.error.code):
            result.signals = sorted({*result.signals, signal})
    if output is None:
        return
    state.spend(output.cpu_seconds)
    result.executions += output.executions
    result.signals = sorted({*result.signals, *output.signals})
    state.note_crashes(output.new_crashes)
    if result.seconds_to_first_execution is None and output.first_execution_at is not None:
        # A longer gap than any launch is time that the task spent stopped or queued, which is free.
        launch = min(max(outcome.started_at - round_.asked_at, 0), LONGEST_LAUNCH)
        result.seconds_to_first_execution = (
            round_.started + launch + max(output.first_execution_at - outcome.started_at, 0)
        )
