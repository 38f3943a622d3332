"""What the fault, allocation and free stacks, and the source at their lines, say about whose fault a crash is."""

import re
from collections.abc import Iterator

from stage_runner.contracts.crashes import Evidence, Frame, Label, Side, Trace
from stage_runner.crashes import arguments
from stage_runner.crashes.case import Bench
from stage_runner.crashes.signature import plain_name
from stage_runner.crashes.sources import library_frames, own_frames
from stage_runner.knowledge.warnings import hostile_input_warning

DESTRUCTOR = re.compile(
    r"(?i:free|delete|destroy|release|close|dispose|decref|unref|deinit|cleanup|_fini$|_end$)|End$|^~"
)
UNCHECKED = re.compile(r"(?i)unsafe|unchecked|no_?bounds|trusted(?<!untrusted)")
FORWARDING_STATEMENTS = 2


def label_of(evidence: list[Evidence]) -> Label:
    """One sign of misuse outweighs a fault in library code, since that is where misuse faults."""
    sides = {each.points_to for each in evidence}
    if "harness" in sides:
        return "harness_bug"
    return "upstream_bug" if sides == {"library"} else "inconclusive"


def stack_evidence(trace: Trace, bench: Bench) -> Iterator[Evidence]:
    frames = own_frames(trace.stack)
    # A hang or a recursion can end anywhere, and an allocator that the harness supplies only does as it is told.
    if trace.family in ("timeout", "recursion", "leak", "out-of-memory"):
        frames = library_frames(frames) or frames
    if not frames:
        yield _stack("neither", "The report has no stack that leads into the library or the harness.")
    elif frames[0].origin == "harness":
        yield _fault_in_harness(trace, frames)
    else:
        verb = "The memory is allocated" if trace.family in ("leak", "out-of-memory") else "It happens"
        yield _stack("library", f"{verb} in the library's own code, in {place(frames[0])}.")
        if trace.freed:
            yield _freed_memory(trace, bench)
        elif trace.crash_type == "null-dereference":
            yield from _null_argument(trace, bench)
        elif trace.family == "abort":
            yield from _stated_precondition(trace, bench)


def documented_limit(trace: Trace, bench: Bench) -> Evidence | None:
    """A function that says that it is not for hostile input has promised nothing about a fuzzer's.

    Nor has one that only forwards to such a function.
    """
    for frame in reversed(arguments.innermost_call(trace.stack)):
        name, declared, body = plain_name(frame.function), bench.declaration(frame), bench.sources.function(frame)
        if declared and (warning := hostile_input_warning(declared.doc)):
            text = f'The documentation of {name} says: "{warning}"'
            return Evidence(points_to="harness", source="documentation", text=text)
        if UNCHECKED.search(name):
            text = f"The input goes straight to {name}, whose name says that it checks nothing."
            return Evidence(points_to="harness", source="documentation", text=text)
        if body is None or body.branches or body.statements > FORWARDING_STATEMENTS:
            break
    return None


def place(frame: Frame) -> str:
    return f"{plain_name(frame.function)} ({frame.file}:{frame.line})"


def entry_of(stack: list[Frame]) -> Frame | None:
    """The library function that the harness called."""
    return next(reversed(arguments.innermost_call(stack)), None)


def _stack(side: Side, text: str) -> Evidence:
    return Evidence(points_to=side, source="stack", text=text)


def _fault_in_harness(trace: Trace, frames: list[Frame]) -> Evidence:
    where = place(frames[0])
    maker, freer = entry_of(trace.allocated), entry_of(trace.freed)
    if freer and _same_call(trace.allocated, trace.freed):
        return _stack("library", f"{place(freer)} gave its caller a pointer to memory that it had already freed.")
    if freer:
        return _stack("harness", f"The harness uses memory in {where} after its own call to {place(freer)} freed it.")
    if maker and trace.crash_type.endswith("buffer-overflow"):
        text = f"The harness runs past a block from {place(maker)}: one of the two is wrong about its size."
        return _stack("neither", text)
    if callers := library_frames(frames):
        return _stack("neither", f"The fault is in {where}, a callback, on what {place(callers[0])} passed to it.")
    if trace.family == "abort":
        return _stack("neither", f"The harness gave up in {where}, which may be a check of the library's results.")
    return _stack("harness", f"The fault is in the harness's own code, in {where}, with no library call under way.")


def _freed_memory(trace: Trace, bench: Bench) -> Evidence:
    user, freer = entry_of(trace.stack), entry_of(trace.freed)
    if not own_frames(trace.freed) or user is None:
        return _stack("neither", "The report does not show who freed the memory.")
    if freer is None:
        return _stack("harness", f"The harness itself freed the memory, in {place(own_frames(trace.freed)[0])}.")
    if passed := arguments.caller_pointers(trace.stack, bench.sources):
        text = f"The harness passed `{min(passed)}` to {place(user)} after {place(freer)} had freed it."
        return Evidence(points_to="harness", source="source", text=text)
    if plain_name(freer.function) != plain_name(user.function) and DESTRUCTOR.search(plain_name(freer.function)):
        return _stack("harness", f"The harness called {place(freer)} on memory that {place(user)} still needed.")
    return _stack("library", f"The library freed it in {place(library_frames(trace.freed)[0])}, and kept a pointer.")


def _same_call(one: list[Frame], other: list[Frame]) -> bool:
    def call(stack: list[Frame]) -> list[tuple[str, int]]:
        depth = len(arguments.innermost_call(stack))
        return [(frame.function, frame.line) for frame in own_frames(stack)[depth : depth + 1] if depth]

    return call(one) == call(other) != []


def _null_argument(trace: Trace, bench: Bench) -> Iterator[Evidence]:
    if (passed := arguments.caller_pointers(trace.stack, bench.sources)) and (entry := entry_of(trace.stack)):
        names = " or ".join(f"`{name}`" for name in sorted(passed))
        text = f"The null pointer is the harness's own argument {names} to {plain_name(entry.function)}."
        yield Evidence(points_to="harness", source="source", text=text)


def _stated_precondition(trace: Trace, bench: Bench) -> Iterator[Evidence]:
    """An assertion on a function's arguments, as they were given, is its contract with the caller."""
    frames = arguments.innermost_call(trace.stack)
    for depth, frame in enumerate(frames[:2]):  # the assertion may be a function of its own
        names = arguments.asserted_parameters(frame, bench.sources)
        origins = {arguments.caller_argument(name, frames[depth:], bench.sources) for name in names}
        if origins and None not in origins:
            passed = ", ".join(f"`{origin}`" for origin in sorted(map(str, origins)))
            text = f"{place(frame)} asserts a precondition on {passed}, which the harness supplied."
            yield Evidence(points_to="harness", source="source", text=text)
            return
