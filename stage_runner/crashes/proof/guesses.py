"""What the harness supplied with nothing to vouch for it: no declaration, and no call in the repository."""

from collections.abc import Iterator

from stage_runner.contracts.api import Function, Variable
from stage_runner.contracts.crashes import Trace
from stage_runner.crashes.proof.memory import holds_memory
from stage_runner.crashes.proof.scene import Made, Scene
from stage_runner.synthesis.callbacks import purpose_of

NUMBERS = ("number", "size", "index", "real")
OVERRUNS = ("buffer-overflow", "buffer-underflow", "out-of-bounds-index", "negative-size-param")


def first_guess(scene: Scene) -> str:
    return next((guess for each in scene.made for guess in _guesses(scene, each)), "")


def is_of_the_data(trace: Trace) -> bool:
    """A wrong set-up ends in a null, a failed check, a leak or a wait, and seldom in one of these."""
    is_one_request = trace.family == "out-of-memory" and bool(trace.size)
    return is_one_request or trace.crash_type.endswith(OVERRUNS) or trace.family in ("undefined", "recursion")


def _guesses(scene: Scene, made: Made) -> Iterator[str]:
    call, traced = made
    names = {each.param.name for each in call.arguments}
    absent = set()
    for index, field in enumerate(scene.fields_of(call)):
        value = traced.values.get(index)
        if field.role == "present" and not value:
            absent.add(field.name)
        is_member = field.name not in names and field.role in ("enum", "answer") and value != field.default
        if is_member or (field.role in NUMBERS and value not in field.examples):
            yield f"`{field.name}` of {call.name}"
    for argument in call.arguments:
        ctype = argument.param.type.target or argument.param.type
        if argument.role == "struct":
            members = scene.api.records[ctype.name].fields
            if argument.param.name not in absent and not all(_is_served(each, call.function) for each in members):
                yield f"the members of `{argument.param.name}` for {call.name}"
        elif argument.role == "struct_out" and argument.param.name not in absent and holds_memory(scene.api, ctype):
            yield f"that {call.name} needs no pointer to be set in `{argument.param.name}`"
        elif argument.role == "callback" and not _is_served(argument.param, call.function):
            yield f"what the callback `{argument.param.name}` of {call.name} must do"


def _is_served(variable: Variable, function: Function) -> bool:
    """Whether it is a callback whose type shows that the harness's does all that is asked of it."""
    signature = variable.type.points_to("function")
    if not (signature and signature.target):
        return False
    purpose = purpose_of(variable, function, errors_jump=False)
    if purpose == "read":
        return signature.target.kind == "int"  # or it cannot say that the input has ended
    given = [param.type.target for param in signature.params[1:] if param.type.target]
    is_only_told = all(each.const or each.kind == "void" or (each.target and each.target.const) for each in given)
    return purpose in ("allocate", "free", "write") or (is_only_told and not signature.target.target)
