"""A header may declare a helper that counts on the checks which the library's own callers make first."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from tree_sitter import Node

from stage_runner.contracts.crashes import Trace
from stage_runner.crashes.arguments import innermost_call
from stage_runner.crashes.case import Bench
from stage_runner.crashes.syntax import LOOPS, Function, descendants, last_name, read_source, text_of
from stage_runner.synthesis import words

LOOKS_INSIDE = ("pointer_expression", "subscript_expression")
BOUNDS = ("<", "<=", ">", ">=")


def why_it_may_be_a_guarded_helper(trace: Trace, bench: Bench) -> str:
    """It faults before any check of its own, and each call in the library follows a check of what is passed.

    That the library calls a function is not enough: wrappers call its main entry points too.
    """
    frames = innermost_call(trace.stack)
    helper = bench.sources.function(frames[0]) if trace.family == "memory" and len(frames) == 1 else None
    if helper is None or helper.name in words.DECODES or trace.freed:
        return ""
    earlier = [node for node in descendants(helper.body) if node.start_point[0] + 1 < frames[0].line]
    if any(node.type in LOOPS or _checks(node, set(helper.parameters)) for node in earlier):
        return ""
    files = dict.fromkeys([*(unit.source for unit in bench.build.units), *(each.path for each in bench.api.headers)])
    calls = list(calls_in((bench.folder.root / file for file in files), helper.name))
    if not calls or not all(_is_guarded(call, caller) for caller, call in calls):
        return ""
    return (
        f"But {helper.name} checks nothing before that line, and the library calls it only after checking its "
        f"arguments, as in {calls[0][0].name}. It may not be meant for unchecked input."
    )


def calls_in(files: Iterable[Path], name: str) -> Iterator[tuple[Function, Node]]:
    """Each call of `name`, with the function that makes it."""
    for source in map(read_source, files):
        functions = source.functions if any(name in line for line in source.lines) else []
        for caller in (each for each in functions if name in text_of(each.body) and each.name != name):
            calls = (node for node in descendants(caller.body) if node.type == "call_expression")
            yield from ((caller, call) for call in calls if last_name(call.child_by_field_name("function")) == name)


def _is_guarded(call: Node, caller: Function) -> bool:
    passed = _names(call.child_by_field_name("arguments"))
    return any(_checks(node, passed) for node in descendants(caller.body) if node.start_byte < call.start_byte)


def _checks(statement: Node, names: set[str]) -> bool:
    """Whether its condition reads through one of them, or bounds one. A test for null or for nothing does neither."""
    condition = statement.child_by_field_name("condition")
    for part in descendants(condition) if condition else ():
        operator, operands = text_of(part.child_by_field_name("operator")), map(text_of, part.named_children)
        is_test = (part.type in LOOKS_INSIDE and operator != "&") or (operator in BOUNDS and "0" not in operands)
        if is_test and names & _names(part):
            return True
    return False


def _names(node: Node | None) -> set[str]:
    return {text_of(each) for each in descendants(node) if each.type == "identifier"} if node else set()
