"""Evidence about a repository's own harness. It records no calls, so its source and its input are the witnesses."""

import re
from collections.abc import Iterator

from stage_runner.contracts.crashes import Evidence, Frame, Trace
from stage_runner.crashes import arguments
from stage_runner.crashes.case import Bench
from stage_runner.crashes.evidence import DESTRUCTOR, entry_of, place
from stage_runner.crashes.replay import Replayer
from stage_runner.crashes.signature import plain_name
from stage_runner.crashes.sources import own_frames
from stage_runner.crashes.syntax import descendants, last_name, text_of


def own_harness_evidence(trace: Trace, data: bytes, replayer: Replayer, bench: Bench) -> Iterator[Evidence]:
    entry = entry_of(trace.stack)
    callers = [frame for frame in own_frames(trace.stack) if frame.origin == "harness"]
    if entry is None or not callers:
        return
    if trace.family == "leak":
        yield from _result_never_released(entry, callers[0], bench)
    elif trace.crash_type.endswith("buffer-overflow") and _is_callers_buffer(trace):
        yield from _buffer_too_short(trace, entry, callers[0], data, replayer, bench)


def _is_callers_buffer(trace: Trace) -> bool:
    return bool(trace.allocated) and not arguments.innermost_call(trace.allocated)


def _buffer_too_short(
    trace: Trace, entry: Frame, caller: Frame, data: bytes, replayer: Replayer, bench: Bench
) -> Iterator[Evidence]:
    name, declared = plain_name(entry.function), bench.declaration(entry)
    is_raw_input = not own_frames(trace.allocated)
    if not is_raw_input:
        return
    passed = [text_of(each) for each in arguments.call_arguments(name, caller, bench.sources)]
    harness = bench.sources.function(caller)
    size = harness.parameters[-1] if harness and harness.parameters else ""
    if size and (inflated := [each for each in passed if re.fullmatch(rf"{re.escape(size)} *[+*] *[1-9]\d*", each)]):
        text = f"{place(caller)} passes `{inflated[0]}` as the length of a buffer of `{size}` bytes."
        yield Evidence(points_to="harness", source="source", text=text)
    takes_length = declared is None or any(param.type.kind == "int" for param in declared.params)
    is_unbounded = size and passed and not (takes_length and any(size in each for each in passed))
    if is_unbounded and not replayer.resembles(replayer.run(data + b"\0")):
        text = f"{name} is given no length, so it expects a C string; the crash goes once the input ends in NUL."
        yield Evidence(points_to="harness", source="experiment", text=text)


def _result_never_released(entry: Frame, caller: Frame, bench: Bench) -> Iterator[Evidence]:
    name, declared = plain_name(entry.function), bench.declaration(entry)
    harness, call = bench.sources.function(caller), arguments.call_at(name, caller, bench.sources)
    if not (declared and harness and call and call.parent) or declared.result.kind != "pointer":
        return
    holder = call.parent.child_by_field_name("declarator") or call.parent.child_by_field_name("left")
    if holder is None and call.parent.type != "expression_statement":
        return  # it is returned or passed on, and we cannot follow it
    variable = last_name(holder)
    frees = {function.short_name for function in bench.api.functions if function.may_free}
    for node in descendants(harness.body):
        callee = last_name(node.child_by_field_name("function")) if node.type == "call_expression" else ""
        releases = (
            callee in frees or DESTRUCTOR.search(callee) or node.type in ("delete_expression", "return_statement")
        )
        if variable and releases and re.search(rf"\b{re.escape(variable)}\b", text_of(node)):
            return
    text = f"{place(caller)} never passes the result of {name} to anything that frees memory."
    yield Evidence(points_to="harness", source="source", text=text)
