"""How the agent's answer is shown."""

from typing import Any

from control_plane.cli.audit_summary import STYLES
from control_plane.cli.client import Client
from control_plane.cli.terminal import output, say
from control_plane.views import JobView
from stage_runner.contracts.audit import Step
from stage_runner.contracts.investigation import AskResult


def print_ask(_: Client, job: JobView, stored: dict[str, Any]) -> None:
    result = AskResult.model_validate(stored)
    say(output, result.answer)
    if result.support == "unsupported":
        say(output, ("This answer cites no code, so nothing in it was checked.", "yellow"))
    _print_objections(result.objections)
    if result.evidence:
        say(output, ("\nEvidence, checked:", "bold"))
        _print_steps(result.evidence)
    if result.verdicts:
        say(output, ("\nVerdicts, as checked:", "bold"))
    concluded = {(each.package, each.id): each for each in result.conclusions}
    for each in result.verdicts:
        say(output, (f"{each.verdict:<12}", STYLES[each.verdict]), f"{each.id} in {each.package}")
        if conclusion := concluded.get((each.package, each.id)):
            say(output, f"  {conclusion.reason}", (" (concluded earlier)" if conclusion.reused else "", "dim"))
            _print_steps(conclusion.evidence)
            _print_objections(conclusion.objections)


def concluded_reachable(_: Client, stored: dict[str, Any]) -> bool:
    return any(each.verdict == "reachable" for each in AskResult.model_validate(stored).conclusions)


def _print_steps(steps: list[Step]) -> None:
    for step in steps:
        say(output, f"  {step.path}:{step.line}  ", (step.code, "dim"))


def _print_objections(objections: list[str]) -> None:
    for objection in objections:
        say(output, ("  Refused: ", "yellow"), objection)
