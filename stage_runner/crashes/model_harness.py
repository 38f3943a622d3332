"""Evidence about a harness that a model wrote.

A maintainer's harness can be taken to use the API properly, and ours are shown to by experiment. A model's has neither
behind it. So its crash is the library's only where the harness left itself no way to cause it, or where a harness
that no model wrote crashes on the same input.
"""

from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from stage_runner.contracts.api import Variable
from stage_runner.contracts.crashes import Evidence, Trace
from stage_runner.crashes import arguments
from stage_runner.crashes.case import Bench, Case
from stage_runner.crashes.evidence import entry_of
from stage_runner.crashes.intake import record_crash
from stage_runner.crashes.replay import Replayer
from stage_runner.crashes.signature import plain_name
from stage_runner.crashes.sources import ENTRY_POINT, own_frames
from stage_runner.crashes.syntax import Function, descendants, text_of
from stage_runner.synthesis.lengths import is_bytes, length_of

MAX_WITNESSES = 6
NOTHING = ("0", "NULL", "nullptr", "false")
# Faults that cannot come of an object that was set up wrongly, or of calls in the wrong order.
OF_THE_DATA = ("buffer-overflow", "buffer-underflow", "stack-overflow")


def model_harness_evidence(case: Case, trace: Trace, replayer: Replayer) -> Iterator[Evidence]:
    if doubt := why_it_may_be_misuse(trace, case.bench):
        text = f"A model wrote this harness, and may have misused the library: {doubt}."
        yield Evidence(points_to="neither", source="experiment", text=text)
        _call_witnesses(case, trace, replayer)


def why_it_may_be_misuse(trace: Trace, bench: Bench) -> str:
    """Empty when the fuzzer's bytes went untouched into a call that took nothing else of the harness's making."""
    entry = entry_of(trace.stack)
    caller = next((frame for frame in own_frames(trace.stack) if frame.origin == "harness"), None)
    function = bench.sources.function(caller) if caller else None
    declared = bench.declaration(entry) if entry else None
    if not (entry and caller and function and declared) or function.name != ENTRY_POINT:
        return "the crash is not in a plain call of a public function"
    passed = [text_of(_bare(each)) for each in arguments.call_arguments(declared.short_name, caller, bench.sources)]
    params = declared.params[declared.kind == "method" :]
    if not _is_given_the_input(function, params, passed):
        return f"{declared.name} is not given the input as it came"
    others = [(param, text) for param, text in zip(params, passed, strict=False) if text not in function.parameters]
    if chosen := next((param for param, text in others if param.type.is_number and text not in NOTHING), None):
        return f"it chooses `{chosen.name}` for {declared.name}"
    calls = (node for node in descendants(function.body) if node.type == "call_expression")
    is_first_call = all(node.end_point[0] + 1 >= caller.line for node in calls)
    if is_first_call and not others and declared.kind == "function" and trace.family != "leak":
        return ""
    if _writes_fields(function):
        return "it writes to an object's fields"
    if not trace.crash_type.endswith(OF_THE_DATA) and trace.family != "undefined":
        return f"a wrong set-up could also end in this {trace.crash_type}"
    owners = [frame.origin for frame in own_frames(trace.allocated)]
    if trace.crash_type.startswith("global") or owners[:1] == ["harness"]:
        return "the memory concerned may be the harness's own"
    return ""


def _is_given_the_input(function: Function, params: list[Variable], passed: list[str]) -> bool:
    """Once, unchanged, as bytes and the length that belongs to them."""
    if [passed[: len(params)].count(name) for name in function.parameters] != [1, 1] or _changes_input(function):
        return False
    data, size = map(passed.index, function.parameters)
    return is_bytes(params[data].type.target) and length_of(params, data, ()) == size


def _call_witnesses(case: Case, trace: Trace, replayer: Replayer) -> None:
    """Where another harness crashes in the same way, that is filed, and judged by its own rules."""
    bench, entry = case.bench, entry_of(trace.stack)
    others = [
        each for each in bench.harnesses.values() if each.status == "ready" and each.shape in ("pipeline", "existing")
    ]
    others.sort(key=lambda each: not entry or plain_name(entry.function) not in each.targets)
    for harness in others[: 0 if trace.family in ("timeout", "out-of-memory") else MAX_WITNESSES]:
        binary = bench.folder.binary(harness.name)
        if replayer.resembles(replay := replace(replayer, binary=binary).run(case.data)):
            record_crash(bench.folder, harness.name, binary, case.data, replay.output)
            return


def _bare(node: Node) -> Node:
    """Without casts and parentheses."""
    while True:
        is_named_cast = node.type == "call_expression" and text_of(node).startswith(("reinterpret_cast", "static_cast"))
        if node.type not in ("cast_expression", "parenthesized_expression", "argument_list") and not is_named_cast:
            return node
        node = node.named_children[-1]


def _written(function: Function) -> Iterator[Node]:
    for node in descendants(function.body):
        if target := node.child_by_field_name("left") if node.type == "assignment_expression" else None:
            yield target
        elif node.type == "update_expression":
            yield node.named_children[0]
        elif node.type == "init_declarator" and (declarator := node.child_by_field_name("declarator")):
            yield from (name for name in descendants(declarator) if name.type == "identifier")


def _changes_input(function: Function) -> bool:
    addressed = (text_of(node) for node in descendants(function.body) if node.type == "pointer_expression")
    touched = {*map(text_of, _written(function)), *(text[1:] for text in addressed if text.startswith("&"))}
    return not touched.isdisjoint(function.parameters)


def _writes_fields(function: Function) -> bool:
    lists = (node for node in descendants(function.body) if node.type == "initializer_list")
    parts = (part for node in _written(function) for part in descendants(node))
    return any(len(node.named_children) > 1 for node in lists) or any(part.type == "field_expression" for part in parts)
