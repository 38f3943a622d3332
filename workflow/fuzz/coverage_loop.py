"""Between rounds: measure coverage, and act on what holds it back."""

from stage_runner.contracts.catalog import COVERAGE_ANALYSIS, IMPROVE_HARNESS, PER_INPUT_REPLAY
from stage_runner.contracts.coverage import CoverageAnalysisParams, ImproveParams
from stage_runner.contracts.declaration import NoParams
from workflow.fuzz.budget import allows_round, cpu_for_seeds, stage_seconds
from workflow.fuzz.rounds import ask_beside
from workflow.fuzz.state import FuzzState

SHARE = 0.25  # of the time left, for any one of these stages
SEED_TRIALS_SHARE = 0.3  # of the fuzzing CPU left, at most
LONGEST_SEED_TRIALS = 10.0


def coverage_analysis(state: FuzzState) -> None:
    ended = state.result.rounds - (state.round is not None)
    params = CoverageAnalysisParams(round=ended, budget_left=allows_round(state))
    outcome = ask_beside(state, COVERAGE_ANALYSIS, params, stage_seconds(state, SHARE))
    state.review("coverage-analysis", outcome.error)
    if outcome.output is None:
        return
    state.result.coverage = outcome.output.coverage
    decision = outcome.output.decision
    state.settled = decision == "stop"
    if decision == "improve" and not state.retired & {"per-input-replay", "improve-harness"}:
        state.due.add("per-input-replay")
    elif decision in ("improve", "plan"):
        state.due.add("plan")


def per_input_replay(state: FuzzState) -> None:
    outcome = ask_beside(state, PER_INPUT_REPLAY, NoParams(), stage_seconds(state, SHARE))
    state.review("per-input-replay", outcome.error)
    if outcome.output:
        state.due.add("improve-harness")


def improve_harness(state: FuzzState) -> None:
    params = ImproveParams(cpu_seconds=min(cpu_for_seeds(state, SEED_TRIALS_SHARE), LONGEST_SEED_TRIALS))
    outcome = ask_beside(state, IMPROVE_HARNESS, params, stage_seconds(state, SHARE))
    state.review("improve-harness", outcome.error)
    if outcome.output is None:
        return
    state.spend(outcome.output.fuzz_cpu_seconds)
    state.result.executions += outcome.output.executions
    if outcome.output.next != "run":
        state.due.add(outcome.output.next)
