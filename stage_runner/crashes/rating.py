"""A crash's weakness class, and how much it matters."""

from typing import NamedTuple

from stage_runner.contracts.crashes import Severity, Trace


class Rating(NamedTuple):
    name: str
    cwe: int
    severity: Severity
    reason: str


CORRUPTS = "It corrupts memory, which an attacker who controls the input may turn into running code."
REUSES = "Freed memory can be handed out again, which may let an attacker who controls the input run code."
DISCLOSES = "It reads memory that it should not, which can crash the process or disclose that memory."
CRASHES = "The input crashes the process, but no memory is corrupted."
UNDEFINED = "The behaviour is undefined, but no memory error followed from it here."

BY_TYPE = {
    "heap-use-after-free": Rating("Use after free", 416, "high", REUSES),
    "stack-use-after-return": Rating("Use of a local variable after return", 562, "high", REUSES),
    "stack-use-after-scope": Rating("Use of a local variable after its scope", 825, "medium", DISCLOSES),
    "double-free": Rating("Double free", 415, "high", REUSES),
    "bad-free": Rating("Free of a pointer that was not allocated", 763, "high", CORRUPTS),
    "alloc-dealloc-mismatch": Rating("Mismatched allocation and release", 762, "low", UNDEFINED),
    "new-delete-type-mismatch": Rating("Delete through the wrong type", 762, "low", UNDEFINED),
    "negative-size-param": Rating("Negative size in a copy", 805, "high", CORRUPTS),
    "null-dereference": Rating("Null dereference", 476, "medium", CRASHES),
    "out-of-bounds-index": Rating("Array index out of bounds", 129, "high", f"It may read or write. {CORRUPTS}"),
    "overwrites-const-input": Rating("Write to constant input", 471, "low", UNDEFINED),
    "integer-divide-by-zero": Rating("Division by zero", 369, "medium", CRASHES),
    "signed-integer-overflow": Rating("Signed integer overflow", 190, "low", UNDEFINED),
    "invalid-shift": Rating("Invalid shift", 1335, "low", UNDEFINED),
    "float-cast-overflow": Rating("Out-of-range conversion to an integer", 681, "low", UNDEFINED),
    "assertion-failure": Rating("Reachable assertion", 617, "low", "It ends a process built with assertions on."),
    "uncaught-exception": Rating("Uncaught exception", 248, "medium", CRASHES),
}
BY_FAMILY = {
    "undefined": Rating("Undefined behaviour", 758, "low", UNDEFINED),
    "abort": Rating("Process ended by the library", 617, "medium", CRASHES),
    "leak": Rating("Memory leak", 401, "low", "Repeated, the input slowly exhausts a long-lived process's memory."),
    "recursion": Rating("Unbounded recursion", 674, "medium", CRASHES),
    "timeout": Rating("Endless or excessive loop", 834, "medium", "A small input keeps a processor busy."),
    "out-of-memory": Rating(
        "Excessive allocation", 789, "low", "A small input makes it ask for a great deal of memory."
    ),
    "unparsed": Rating("Crash with no readable report", 710, "low", "Nothing is known of its effect."),
}


def rate(trace: Trace) -> Rating:
    if trace.crash_type in BY_TYPE:
        return BY_TYPE[trace.crash_type]
    if trace.family in BY_FAMILY:
        return BY_FAMILY[trace.family]
    if trace.crash_type.endswith("param-overlap"):
        return Rating("Overlapping copy", 475, "low", UNDEFINED)
    area = next((f"{area} " for area in ("heap", "stack", "global") if area in trace.crash_type), "")
    if trace.access == "write":
        return Rating(f"Out-of-bounds {area}write", {"heap ": 122, "stack ": 121}.get(area, 787), "high", CORRUPTS)
    if trace.access == "read":
        return Rating(f"Out-of-bounds {area}read", 125, "medium", DISCLOSES)
    return Rating("Invalid memory access", 119, "medium", DISCLOSES)
