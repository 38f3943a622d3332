"""Whose fault is a crash? Minimise the calls, repair the arguments that are not data, and see what cures it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from stage_runner.contracts.ownership import Constraint
from stage_runner.contracts.plan import ExecutionPlan
from stage_runner.synthesis.blame import Need, ProperUse, blame
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.program import STRETCHED, Program, Record, decode, number
from stage_runner.synthesis.traces import CallTrace

MODES = ("enum", "flags", "truth")
UNRELATED_PAYLOADS = (b"", b"0123456789 abcdefghij " * 4, bytes(range(255, 0, -1)))
ORDINARY_NUMBERS = (1, 2, 8, 20, 64)
BATCH = 24
SLIGHT_STRETCH = 400  # adds twice as many bytes

# Runs inputs in turn in one process. Says of each, up to the first that crashes, whether it gives this crash.
Screen = Callable[[list[bytes]], list[bool]]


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
    screen: Screen | None = None,
) -> Explanation:
    """`data` crashes a generated harness. Payload bytes are never changed to learn a constraint: that hides bugs."""
    lab = _Lab(knowledge, decode(data), still_crashes, screen)
    lab.keep_only(trace_of(data))
    for _ in range(2):
        lab.remove_calls()
        count = len(lab.program.records)
        lab.repair_arguments()
        if count == 1:
            break
    minimal = lab.program.encode() if lab.program != decode(data) else data
    if screen and not still_crashes(minimal):  # one input of a batch left state that another tripped over
        return explain(knowledge, plan, data, still_crashes, trace_of)
    trace = trace_of(minimal)
    needs = lab.needs(trace)
    verdict = blame(knowledge, plan, trace, needs)
    names = ", ".join(dict.fromkeys(knowledge.catalog.by_id[call.id].function.name for call in trace.calls))
    evidence = [f"The shortest list of calls that still crashes is: {names}.", verdict.reason]
    return Explanation(minimal, trace, verdict.constraint, evidence, verdict.proper_use)


class _Lab:
    def __init__(
        self, knowledge: Knowledge, program: Program, still_crashes: Callable[[bytes], bool], screen: Screen | None
    ) -> None:
        self.knowledge, self.program = knowledge, program
        self._still_crashes, self._screen = still_crashes, screen
        self._crashes = {program: True}

    def adopt(self, candidate: Program, otherwise: Iterable[Program] = ()) -> bool:
        """Those to be tried `otherwise` share its process, since starting one is most of an experiment's cost."""
        if candidate not in self._crashes and self._screen:
            untried = (each for each in otherwise if each not in self._crashes)
            batch = list(dict.fromkeys([candidate, *islice(untried, BATCH)]))
            self._crashes |= zip(batch, self._screen([each.encode() for each in batch]), strict=False)
        if candidate not in self._crashes:
            self._crashes[candidate] = self._still_crashes(candidate.encode())
        if self._crashes[candidate]:
            self.program = candidate
        return self._crashes[candidate]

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
                if len(self.program.records) > size:
                    self.adopt(self._without(start, size), self._later_removals(start, size))
            size //= 2

    def _without(self, start: int, size: int) -> Program:
        return Program(self.program.payload, self.program.records[:start] + self.program.records[start + size :])

    def _later_removals(self, start: int, size: int) -> Iterator[Program]:
        while size:
            yield from (self._without(each, size) for each in reversed(range(0, start, size)))
            start, size = len(self.program.records), size // 2
        yield from self._later_repairs(0)

    def _later_repairs(self, first: int, first_field: int = 0) -> Iterator[Program]:
        for at, record in enumerate(self.program.records[first:], first):
            yield self.program.with_record(at, Record(record.call))
            for index, value in enumerate(record.fields):
                if value and (at > first or index >= first_field):
                    yield self.program.with_record(at, record.with_field(index, b""))

    def repair_arguments(self) -> None:
        for at in range(len(self.program.records)):
            if self.adopt(self.program.with_record(at, Record(self.program.records[at].call)), self._later_repairs(at)):
                continue
            record = self.program.records[at]
            if record.repeats and not self.adopt(self.program.with_record(at, replace(record, repeats=0))):
                self.adopt(self.program.with_record(at, replace(record, repeats=2)))
            for index, value in enumerate(record.fields):
                if value and not self._set(at, index, b"", self._later_repairs(at, index)):
                    self._stretch_less(at, index)

    def _stretch_less(self, at: int, index: int) -> None:
        """An endless loop may need a few copies of the payload. With thousands it passes for a long input's work."""
        record = self.program.records[at]
        value, call = record.field(index), self.knowledge.catalog.by_id.get(record.call)
        is_long = value[:1] == STRETCHED and int.from_bytes(value[1:3], "little") > SLIGHT_STRETCH
        fields = self.knowledge.step_of(call).fields if is_long and call and call in self.knowledge.usable else []
        if index < len(fields) and fields[index].role == "data":
            self._set(at, index, STRETCHED + SLIGHT_STRETCH.to_bytes(2, "little"))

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

    def _set(self, at: int, index: int, value: bytes, otherwise: Iterable[Program] = ()) -> bool:
        return self.adopt(self.program.with_record(at, self.program.records[at].with_field(index, value)), otherwise)
