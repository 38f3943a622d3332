"""The end of a task: its report, and whether it did its job."""

from stage_runner.contracts.base import Problem
from stage_runner.contracts.catalog import REPORT
from stage_runner.contracts.summary import ReportParams
from workflow.fuzz import model_loop
from workflow.fuzz.budget import report_seconds, time_before_report
from workflow.fuzz.state import FuzzState


def report(state: FuzzState) -> None:
    """A second try leaves out coverage, the costly part. After that, the state's own figures are the result."""
    model_loop.dismiss(state)
    first_try = REPORT.name not in state.attempts
    params = ReportParams(so_far=state.result, measure_coverage=first_try and state.result.rounds > 0)
    problem = _why_nothing_ran(state)
    outcome = state.ask(REPORT, params, report_seconds(state))
    state.review("report", outcome.error)
    state.result = outcome.output or state.result
    state.finished = outcome.output is not None or not first_try
    functions = state.result.coverage.functions
    reached_library = state.result.executions > 0 and (functions.covered > 0 or functions.total == 0)
    if state.finished and not reached_library and not state.found_real_bug:
        state.error = problem


def _why_nothing_ran(state: FuzzState) -> Problem:
    if state.result.rounds:
        return Problem(
            code="no_library_code_executed",
            message="The harnesses were built, but none of them executed any of the library's code.",
            remedy="The log of the run stage says how each harness ended: see `harrow logs`.",
        )
    if time_before_report(state) <= 1:
        return Problem(
            code="out_of_time",
            message=f"The time budget of {state.spec.total_time_budget:g} s ran out before fuzzing could start.",
            remedy="Run again with a longer --time.",
        )
    return state.why_none_ready or Problem(
        code="no_harness",
        message="The library was built, but no working harness could be made for it.",
        remedy="fuzz/PLAN.md lists the functions that were considered, and fuzz/harness_index.json why each harness "
        "was dropped. A libFuzzer harness in the repository is used as it is.",
    )
