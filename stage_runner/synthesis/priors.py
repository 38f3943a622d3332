"""What a call probably does to its objects, before any probe has seen it."""

from stage_runner.contracts.ownership import RESULT, Effects, Made, ObjectUse
from stage_runner.synthesis import words
from stage_runner.synthesis.calls import Call, Catalog
from stage_runner.synthesis.lengths import is_bytes
from stage_runner.synthesis.objects import ITERATOR
from stage_runner.synthesis.roles import Argument


def expected_effects(call: Call, catalog: Catalog) -> Effects:
    effects = Effects(changes=may_change(call), made={at: Made(owned=_is_owned(call, at)) for at in call.outputs})
    if catalog.types.destroys(call.function):
        subject = next((each for each in call.objects if each.role == "object_address"), call.objects[-1])
        effects.uses[subject.position] = ObjectUse(whole=True, gone_when=["zero", "positive", "negative"])
        effects.changes = True
    return effects


def may_change(call: Call) -> bool:
    reads = call.name in words.GETS or call.name in words.WRITES or call.name in words.COPIES
    return any(map(is_mutable, call.objects)) and (not reads or call.name in words.SETS or call.name in words.REMOVES)


def is_pull(call: Call) -> bool:
    """Whether it hands out one piece of its object's input at a time."""
    return bool(call.objects) and (
        call.has_role("storage_out") or bool({"next", "row"} & set(words.words_of(call.name)))
    )


def is_mutable(argument: Argument) -> bool:
    target = argument.param.type.target
    return target is not None and not target.const


def is_view(call: Call, position: int) -> bool:
    """A C++ value or reference: the harness never owns what it may refer to."""
    result = call.function.result
    return position == RESULT and (result.kind == "record" or result.reference)


def _is_owned(call: Call, position: int) -> bool:
    kind = call.outputs[position]
    pointer = call.function.result if position == RESULT else call.function.params[position].type.target
    if (
        is_view(call, position)
        or (kind and kind.key == ITERATOR)
        or (pointer and pointer.target and pointer.target.const)
    ):
        return False
    if call.function.kind == "constructor" or (kind and kind.storage and position != RESULT):
        return True
    if kind and (kind.storage or not kind.destructor or call.function.kind == "method"):
        return False
    if kind is None:
        writes = call.name in words.WRITES or call.name in words.COPIES or not call.objects
        return writes and not call.has_role("buffer") and pointer is not None and is_bytes(pointer.target)
    return call.name not in words.GETS and (
        not call.objects or call.name in words.CREATES or call.name in words.DECODES
    )
