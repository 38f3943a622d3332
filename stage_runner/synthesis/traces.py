"""What a harness says of its calls when FUZZ_TRACE is set."""

from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True)
class Slot:
    index: int
    address: int = 0


Value = Slot | int | float | bytes | None


class Heap(NamedTuple):
    """What a call did to the heap; runtime/observer.h says what is counted."""

    changed: int
    freed: int
    sharing: int
    dangling: int
    slots: str


@dataclass
class TracedCall:
    id: int
    record: int  # its position in the input, or beyond the end for a default call
    values: dict[int, Value] = field(default_factory=dict)  # by field
    kept: list[Slot | None] = field(default_factory=list)  # for each output
    returned: bool = False
    escaped: bool = False  # by a jump or an exception
    result: int = 1
    has_result: bool = False
    offered: list[int] = field(default_factory=list)  # plain memory that it handed out, and outputs that may be void
    heap: Heap | None = None


@dataclass
class Destruction:
    slot: int
    parent: int
    heap: Heap | None = None


@dataclass
class CallTrace:
    calls: list[TracedCall] = field(default_factory=list)  # those that were made
    destroyed: list[Destruction] = field(default_factory=list)
    ending: str = ""  # under observation: clean, leak, crash or timeout


def parse_trace(text: str) -> CallTrace:
    """Other output, the library's or a sanitizer's, may lie between the lines."""
    trace = CallTrace()
    current = TracedCall(0, 0)
    for line in text.split("\n"):
        if not line.startswith("#"):
            continue
        try:
            match line[1:].split():
                case ["call", record, call]:
                    current = TracedCall(int(call), int(record))
                case ["run"]:
                    trace.calls.append(current)
                case ["object", at, slot, address]:
                    current.values[int(at)] = Slot(int(slot), int(address, 16))
                case ["number", at, value]:
                    current.values[int(at)] = int(value)
                case ["bytes", at, *digits]:
                    current.values[int(at)] = bytes.fromhex("".join(digits))
                case ["done"]:
                    current.returned = True
                case ["result", value]:
                    current.result, current.has_result = int(value), True
                case ["offered", address]:
                    current.offered.append(int(address, 16))
                case ["keep", slot, address]:
                    current.kept.append(None if slot == "-1" else Slot(int(slot), int(address, 16)))
                case ["destroy", slot, parent]:
                    trace.destroyed.append(Destruction(int(slot), int(parent)))
                case ["heap", changed, freed, sharing, dangling, slots]:
                    subject = trace.destroyed[-1] if trace.destroyed else current
                    subject.heap = Heap(int(changed), int(freed), int(sharing), int(dangling), slots[1:])
                case ["null", at]:
                    current.values[int(at)] = None
                case ["real", at, value]:
                    current.values[int(at)] = float(value)
                case ["escape"]:
                    current.escaped = True
                case ["end", ending]:
                    trace.ending = ending
        except ValueError:
            continue
    return trace
