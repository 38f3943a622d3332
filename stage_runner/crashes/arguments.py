"""Follows a value back through the source of a stack, to see whether the library's caller supplied it."""

import re
from itertools import takewhile

from tree_sitter import Node

from stage_runner.contracts.crashes import Frame
from stage_runner.crashes.signature import plain_name
from stage_runner.crashes.sources import Sources, own_frames
from stage_runner.crashes.syntax import Function, descendants, last_name, text_of

ASSERTS = re.compile(r"assert|require|expect|precondition", re.IGNORECASE)
INDIRECTIONS = {"field_expression", "subscript_expression", "pointer_expression", "call_expression"}
NO_POINTERS = {"number_literal", "char_literal", "string_literal", "sizeof_expression", "comment"}


def innermost_call(stack: list[Frame]) -> list[Frame]:
    """The library's frames, from the fault out to the function that the harness called."""
    frames = own_frames(stack)
    return frames[: next((depth for depth, frame in enumerate(frames) if frame.origin != "library"), len(frames))]


def caller_argument(name: str, frames: list[Frame], sources: Sources) -> str | None:
    """The outermost frame's parameter, if it reaches the innermost one unchanged as `name`."""
    for frame, caller in zip(frames, [*frames[1:], None], strict=True):
        function = sources.function(frame)
        if function is None or name not in function.parameters or _is_assigned(name, function):
            return None
        if caller is None:
            return name
        arguments = call_arguments(plain_name(frame.function), caller, sources)
        position = function.parameters.index(name)
        name = text_of(_without_casts(arguments[position])) if position < len(arguments) else ""
    return None


def call_at(callee: str, frame: Frame, sources: Sources) -> Node | None:
    calls = (node for node in _nodes_at(frame, sources) if node.type == "call_expression")
    return next((call for call in calls if last_name(call.child_by_field_name("function")) == callee), None)


def call_arguments(callee: str, frame: Frame, sources: Sources) -> list[Node]:
    call = call_at(callee, frame, sources)
    arguments = call.child_by_field_name("arguments") if call else None
    return [node for node in arguments.named_children if node.type != "comment"] if arguments else []


def caller_pointers(stack: list[Frame], sources: Sources) -> set[str]:
    """The public function's parameters, if they are all that the faulting line can have gone through."""
    origins = {caller_argument(name, innermost_call(stack), sources) for name in _suspect_pointers(stack, sources)}
    return set() if None in origins else {origin for origin in origins if origin}


def pointer_sources(stack: list[Frame], sources: Sources) -> set[tuple[str, int, str]]:
    """The library's own calls, as file, line and parameter, from which the faulting line's pointers came unchanged."""
    frames, found = innermost_call(stack), set()
    for name in _suspect_pointers(stack, sources):
        chain = list(
            takewhile(bool, (caller_argument(name, frames[:end], sources) for end in range(1, len(frames) + 1)))
        )
        if 0 < len(chain) < len(frames):
            found.add((frames[len(chain)].file, frames[len(chain)].line, str(chain[-1])))
    return found


def _suspect_pointers(stack: list[Frame], sources: Sources) -> set[str]:
    frames = innermost_call(stack)
    if not frames:
        return set()
    nodes = _nodes_at(frames[0], sources)
    accesses = [
        node
        for node in nodes
        if node.type == "subscript_expression" or text_of(node.child_by_field_name("operator")) in ("->", "*")
    ]
    point = (frames[0].line - 1, frames[0].column - 1)
    at_fault = [node for node in accesses if node.start_point <= point < node.end_point]
    # Nodes come outermost first, and a column names the operator or member of the access itself.
    accesses = at_fault[-1:] if at_fault and point != at_fault[-1].start_point else accesses
    used = [node.child_by_field_name("argument") for node in accesses]
    if stack[0].origin == "runtime":  # the fault is inside a function such as strlen or free
        used += [each for node in nodes if node.type == "argument_list" for each in node.named_children]
    return {text_of(_without_casts(node)) for node in used if node and node.type not in NO_POINTERS}


def asserted_parameters(frame: Frame, sources: Sources) -> set[str]:
    """The parameters of which the frame's line asserts something that the function cannot have changed."""
    function = sources.function(frame)
    calls = (node for node in _nodes_at(frame, sources) if node.type == "call_expression")
    assertion = next((call for call in calls if ASSERTS.search(text_of(call.child_by_field_name("function")))), None)
    if function is None or assertion is None:
        return set()
    parts = list(descendants(assertion.child_by_field_name("arguments") or assertion))
    measured = {text_of(name) for part in parts if part.type == "sizeof_expression" for name in descendants(part)}
    names = {text_of(part) for part in parts if part.type == "identifier"} - measured
    earlier = [each for each in function.body.named_children if each.end_byte <= assertion.start_byte]
    opens = all(each.type in ("comment", "declaration") or ASSERTS.search(text_of(each)) for each in earlier)
    opens = opens and assertion.parent is not None and assertion.parent.parent == function.body
    # Later on, what a pointer leads to may be the function's own work; the value of a parameter never is.
    is_plain = all(name in function.parameters or name.isupper() for name in names)
    is_plain = is_plain and INDIRECTIONS.isdisjoint(part.type for part in parts)
    locals_ = {last_name(node.child_by_field_name("declarator")) for each in earlier for node in descendants(each)}
    return names & set(function.parameters) if is_plain or (opens and names.isdisjoint(locals_)) else set()


def _nodes_at(frame: Frame, sources: Sources) -> list[Node]:
    function = sources.function(frame)
    nodes = descendants(function.body) if function else []
    return [node for node in nodes if node.start_point[0] < frame.line <= node.end_point[0] + 1]


def _is_assigned(name: str, function: Function) -> bool:
    targets = (
        node.child_by_field_name("left" if node.type == "assignment_expression" else "argument")
        for node in descendants(function.body)
        if node.type in ("assignment_expression", "update_expression")
    )
    return any(text_of(target) == name for target in targets)


def _without_casts(node: Node) -> Node:
    while node.type in ("cast_expression", "parenthesized_expression") and node.named_children:
        node = node.named_children[-1]
    return node
