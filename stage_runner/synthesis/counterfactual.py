"""Whose fault is a crash? Minimise the calls, repair the arguments that are not data, and see what cures it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from stage_runner.contracts.ownership import Constraint
from stage_runner.contracts.plan import ExecutionPlan
from stage_runner.synthesis.blame import Need, ProperUse, blame
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.program import Program, Record, decode, number
from stage_runner.synthesis.traces import CallTrace

MODES = ("enum", "flags", "truth")
UNRELATED_PAYLOADS = (b"", b"0123456789 abcdefghij " * 4, bytes(range(255, 0, -1)))
ORDINARY_NUMBERS = (1, 2, 8, 20, 64)


@dataclass
class Explanation:
    data: bytes  # the input, with only the calls and arguments that the crash needs
    trace: CallTrace
    constraint: Constraint | None  # the rule that the caller broke; None where no experiment found one
    evidence: list[str] = field(default_factory=list)
    proper_use: ProperUse | None = None


def explain(
    knowledge: Knowledge,
    plan: ExecutionPlan,
    data: bytes,
    still_crashes: Callable[[bytes], bool],
    trace_of: Callable[[bytes], CallTrace],
) -> Explanation:
    """`data` crashes a generated harness. Payload bytes are never changed to learn a constraint: that hides bugs."""
    lab = _Lab(knowledge, decode(data), still_crashes)
    lab.keep_only(trace_of(data))
    for _ in range(2):
        lab.remove_calls()
        count = len(lab.program.records)
        lab.repair_arguments()
        if count == 1:
            break
    minimal = lab.program.encode() if lab.program != decode(data) else data
    trace = trace_of(minimal)
    needs = lab.needs(trace)
    verdict = blame(knowledge, plan, trace, needs)
    names = ", ".join(dict.fromkeys(knowledge.catalog.by_id[call.id].function.name for call in trace.calls))
    evidence = [f"The shortest list of calls that still crashes is: {names}.", verdict.reason]
    return Explanation(minimal, trace, verdict.constraint, evidence, verdict.proper_use)


class _Lab:
    def __init__(self, knowledge: Knowledge, program: Program, still_crashes: Callable[[bytes], bool]) -> None:
        self.knowledge, self.program = knowledge, program
        self._still_crashes = still_crashes
        self._cured: set[Program] = set()

    def adopt(self, candidate: Program) -> bool:
        if candidate != self.program and (candidate in self._cured or not self._still_crashes(candidate.encode())):
            self._cured.add(candidate)
            return False
        self.program = candidate
        return True

    def keep_only(self, trace: CallTrace) -> None:
        """Spell out the calls that were made, default ones included."""
        records = self.program.records
        made = dict.fromkeys((call.record, call.id) for call in trace.calls)
        listed = tuple(records[at] if at < len(records) else Record(call) for at, call in made)
        self.adopt(Program(self.program.payload, listed))

    def remove_calls(self) -> None:
        size = max(len(self.program.records) // 3, 1)
        while size:
            for start in reversed(range(0, len(self.program.records), size)):
                records = self.program.records
                if len(records) > size:
                    self.adopt(Program(self.program.payload, records[:start] + records[start + size :]))
            size //= 2

    def repair_arguments(self) -> None:
        for at in range(len(self.program.records)):
            if self.adopt(self.program.with_record(at, Record(self.program.records[at].call))):
                continue
            record = self.program.records[at]
            if record.repeats and not self.adopt(self.program.with_record(at, replace(record, repeats=0))):
                self.adopt(self.program.with_record(at, replace(record, repeats=2)))
            for index, value in enumerate(record.fields):
                if value:
                    self._set(at, index, b"")

    def needs(self, trace: CallTrace) -> list[Need]:
        """The arguments without whose unusual value there is no crash."""
        found = []
        for traced in {call.record: call for call in trace.calls if call.record < len(self.program.records)}.values():
            call = self.knowledge.catalog.by_id[traced.id]
            for index, described in enumerate(self.knowledge.step_of(call).fields):
                if not self.program.records[traced.record].field(index) or index not in traced.values:
                    continue
                need = Need(call, described, traced.values[index])
                if described.role in ("number", "size"):
                    before = self.program
                    usual = [each for each in described.examples[:3] if isinstance(each, int)] or ORDINARY_NUMBERS
                    need.is_ordinary = any(self._set(traced.record, index, number(value)) for value in usual)
                    self.program = before
                found.append(need)
        modes = [need for need in found if need.field.role in MODES and need.call.makes and not need.call.is_fed]
        if modes and not any(need.field.role == "data" for need in found):
            others = (replace(self.program, payload=payload).encode() for payload in UNRELATED_PAYLOADS)
            ignores_input = all(map(self._still_crashes, others))
            for need in modes:
                need.ignores_input = ignores_input
        return found

    def _set(self, at: int, index: int, value: bytes) -> bool:
        return self.adopt(self.program.with_record(at, self.program.records[at].with_field(index, value)))
