"""How a function's result says that it failed."""

import re

from stage_runner.contracts.api import Api, Function
from stage_runner.contracts.ownership import Outcome
from stage_runner.synthesis.words import Vocabulary

FAILING_MEMBER = Vocabulary("error err invalid bad", run_on="fail")
ZERO_FAILS = re.compile(r"(?i)\b(0|zero|false)\b\W{0,3}(on|if|for|upon|in case of)\b[^.;,]{0,30}\b(error|fail)")
ZERO_SUCCEEDS = re.compile(r"(?i)\b(0|zero)\b\W{0,3}(on|if|for|upon)\b[^.;,]{0,30}\b(success|succeed|ok\b)")


def failure_test(function: Function, api: Api, success: Outcome | None, repeated: bool) -> str:
    """A condition on `result`, or nothing where it cannot be told.

    `success` is what the library's initialisers return. A call that is `repeated` stops when in doubt.
    """
    result = function.result
    if result.kind == "bool" or (result.kind == "int" and any("bool" in alias.lower() for alias in result.aliases)):
        return "!result"
    if result.kind == "enum":
        members = api.enums.get(result.name, {})
        failing = [
            name
            for name in members
            if name.rpartition("::")[2] in FAILING_MEMBER and "no" not in name.lower().split("_")
        ]
        if 2 * len(failing) > len(members) and (fine := [name for name, value in members.items() if value == 0]):
            return f"result != {fine[0]}"
        return " || ".join(f"result == {name}" for name in failing)
    if result.kind == "int" and not result.signed and result.size == 8:
        return "(int64_t)result < 0"  # no size is that large: it is an error code
    if result.kind != "int" or not result.signed:
        return ""
    if ZERO_SUCCEEDS.search(function.doc):
        return "result != 0"
    if ZERO_FAILS.search(function.doc) or success == "positive" or (success is None and repeated):
        return "result <= 0"
    return "result < 0"
