"""Exit statuses, and what the user reads when a command fails."""

import traceback

from pydantic import ValidationError

from control_plane.cli.terminal import errors, say
from stage_runner.contracts.base import Problem, ProblemError

NOTHING_FOUND, FOUND, WRONG_INPUT, COULD_NOT = 0, 1, 2, 3
# The fields of a job that its options do not spell alike.
OPTIONS = {
    "code_url": "SOURCE",
    "total_time_budget": "--time",
    "run_time_budget": "--round-time",
    "fuzz_cpu_budget": "--fuzz-cpu",
    "trial_seconds": "--trial",
    "dependency_prefix": "--prefix",
    "dependency_files": "--file",
    "python_version": "--python",
    "guest_modules": "--load",
}


def exit_status(problem: Problem) -> int:
    return WRONG_INPUT if problem.code.startswith("bad_") or problem.code in ("not_found", "conflict") else COULD_NOT


def report(failure: Exception) -> int:
    problem = (
        _by_option(failure)
        if isinstance(failure, ValidationError) and failure.title == "TaskSpec"
        else expected(failure)
    )
    if problem is None:
        traceback.print_exception(failure)
        return COULD_NOT  # Python's own status, 1, would claim a bug in the user's code
    say(errors, ("Error: ", "bold red"), problem.message)
    if problem.remedy:
        say(errors, problem.remedy)
    return exit_status(problem)


def _by_option(failure: ValidationError) -> Problem:
    faults = []
    for fault in failure.errors():
        field = str(next(iter(fault["loc"]), ""))
        is_misspelt = fault["type"] == "string_pattern_mismatch"
        message = "it is not of the form that --help describes" if is_misspelt else fault["msg"]
        faults.append(f"{OPTIONS.get(field, '--' + field.replace('_', '-'))}: {message}")
    return Problem(code="bad_option", message="; ".join(faults))


def expected(failure: Exception) -> Problem | None:
    if isinstance(failure, ProblemError):
        return failure.problem
    if isinstance(failure, ValidationError):
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in failure.errors())
        return Problem(code="bad_option", message="; ".join(faults))
    if isinstance(failure, OSError):
        return Problem(code="system_error", message=str(failure))
    from control_plane.store.database import describe, is_unavailable

    return describe(failure) if is_unavailable(failure) else None
