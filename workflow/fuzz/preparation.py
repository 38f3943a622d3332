"""From the source to harnesses that are ready to run."""

from stage_runner.contracts.base import Problem
from stage_runner.contracts.catalog import ANALYSIS, BUILD, INIT, PLAN, PROBE, SYNTHESIZE
from stage_runner.contracts.declaration import NoParams
from stage_runner.contracts.harnesses import BuildParams, PlanParams
from workflow.fuzz import model_loop
from workflow.fuzz.budget import LONGEST_LIBRARY_BUILD, cpu_for_seeds, fuzzes_beside_other_stages, stage_seconds
from workflow.fuzz.rounds import ask_beside
from workflow.fuzz.state import FuzzState, Step

PROBE_SHARE = 0.3  # of the time left
SEEDING_SHARE = 0.1  # of the fuzzing CPU left


def init(state: FuzzState) -> None:
    state.error = state.ask(INIT, NoParams(), stage_seconds(state)).error
    state.due.add("analysis")


def analysis(state: FuzzState) -> None:
    state.error = state.ask(ANALYSIS, NoParams(), stage_seconds(state, longest=LONGEST_LIBRARY_BUILD)).error
    model_loop.repair_library(state)
    state.due |= {"plan", "probe"}


def plan(state: FuzzState) -> None:
    number = state.attempts.get(PLAN.name, 0) + 1
    outcome = ask_beside(state, PLAN, PlanParams(round=number), stage_seconds(state))
    changed = outcome.output is not None and (outcome.output.changed or number == 1)
    _review(state, "plan", outcome.error, fruitless=not changed)
    if changed:
        state.due.add("synthesize")


def synthesize(state: FuzzState) -> None:
    outcome = ask_beside(state, SYNTHESIZE, NoParams(), stage_seconds(state))
    _review(state, "synthesize", outcome.error)
    if outcome.output:
        state.due.add("build")


def build(state: FuzzState) -> None:
    params = BuildParams(
        fuzz_cpu_seconds=cpu_for_seeds(state, SEEDING_SHARE) if state.spec.fuzz_cpu_budget else None,
        hurried=not (state.ready or state.result.rounds) and fuzzes_beside_other_stages(state),
    )
    outcome = ask_beside(state, BUILD, params, stage_seconds(state))
    if outcome.error and outcome.error.code == "no_harness":
        # A library with no pipeline may still have call sequences, once it has been probed.
        state.ready, state.why_none_ready = 0, outcome.error
        state.tell_model()
        return
    _review(state, "build", outcome.error)
    if outcome.output:
        state.untried |= len(outcome.output.ready) > state.ready
        state.ready = len(outcome.output.ready)
        state.spend(outcome.output.fuzz_cpu_seconds)
        if params.hurried:
            state.due.add("build")


def probe(state: FuzzState) -> None:
    outcome = ask_beside(state, PROBE, NoParams(), stage_seconds(state, PROBE_SHARE))
    state.review("probe", outcome.error)
    state.due.add("plan")


def _review(state: FuzzState, step: Step, error: Problem | None, *, fruitless: bool = False) -> None:
    """These steps are essential until there is something to fuzz, and optional from then on."""
    if error and not state.ready and not state.result.rounds:
        state.error = error
    else:
        state.review(step, error, fruitless=fruitless)
