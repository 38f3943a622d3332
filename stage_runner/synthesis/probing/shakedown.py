"""Looking for a caller's mistakes before fuzzing does: extreme arguments one at a time, then calls in any order."""

import random
import time
from collections.abc import Iterator
from functools import cache
from itertools import islice

from stage_runner.contracts.ownership import Constraint
from stage_runner.contracts.plan import ExecutionPlan
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.counterfactual import explain
from stage_runner.synthesis.fields import LARGEST_SIZE, SMALL, Field
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.probing.experiments import Experiment
from stage_runner.synthesis.probing.observer import Observer, Run
from stage_runner.synthesis.program import LITERAL, NOTHING, NULL_OBJECT, NULL_WORD, Program, Record, number
from stage_runner.synthesis.traces import CallTrace, Value

CHUNK = 100
RANDOM_PROGRAMS = 4000
EXTRA_CALLS = 10
OFFENDER_STATES = 4
MAX_ENUM_VALUES = 24
MAX_UNEXPLAINED = 25
EXTREMES = (-1, 2**31 - 1, -(2**31), 2**63 - 1, 70_000, SMALL, 9, 3, 1, 0)


class Shakedown:
    """The observed harness was built before these constraints, so runs that break one are simply not counted."""

    def __init__(
        self,
        knowledge: Knowledge,
        plan: ExecutionPlan,
        observer: Observer,
        experiments: dict[Call, list[Experiment]],
        samples: dict[str, list[bytes]],
    ) -> None:
        self.knowledge, self.plan, self.observer = knowledge, plan, observer
        self.samples = samples
        self.learned: list[Constraint] = []
        self.fields_of = {call: knowledge.step_of(call).fields for call in experiments}
        self.witnesses = {call: _witnesses(tried) for call, tried in experiments.items()}
        self.random = random.Random(0)
        self.unexplained = 0

    def run(self, deadline: float) -> list[Constraint]:
        self._drop_hostile_samples(deadline)
        for programs in (self._one_at_a_time(), self._in_any_order(), self._after_offenders()):
            while time.monotonic() < deadline and (chunk := [each.encode() for each in islice(programs, CHUNK)]):
                for data, trace in zip(chunk, self.observer.run([Run(data) for data in chunk]), strict=True):
                    if self._is_new_trouble(trace) and time.monotonic() < deadline:
                        self._learn(data, trace.ending)
        return self.learned

    def _drop_hostile_samples(self, deadline: float) -> None:
        """One that breaks its own pipeline would get every call that follows it blamed in turn."""
        by_key = self.knowledge.catalog.calls
        for harness in (each for each in self.plan.harnesses if each.shape == "pipeline"):
            for fed in (each for each in harness.calls if each.call in self.samples):
                script = [each for each in harness.calls if each is fed or (each.default and each.step != fed.step)]
                records = tuple(Record(by_key[each.call].id, repeats=each.repeats) for each in script)
                if time.monotonic() < deadline:
                    samples = self.samples[fed.call]
                    traces = self.observer.run([Run(Program(data, records).encode()) for data in samples])
                    tame = [data for data, trace in zip(samples, traces, strict=True) if trace.ending == "clean"]
                    self.samples[fed.call] = tame if 2 * len(tame) > len(samples) else samples

    def _learn(self, data: bytes, ending: str) -> None:
        @cache
        def trace_of(candidate: bytes) -> CallTrace:
            return self.observer.run([Run(candidate)])[0]

        def still_crashes(candidate: bytes) -> bool:
            return trace_of(candidate).ending == ending and self._is_new_trouble(trace_of(candidate))

        if self.unexplained >= MAX_UNEXPLAINED or not still_crashes(data):
            return
        # What no constraint explains may be the library's. Fuzzing will meet it, and triage will judge it.
        constraint = explain(self.knowledge, self.plan, data, still_crashes, trace_of).constraint
        if constraint and self.knowledge.constraints.add(constraint):
            self._pardon_victims_of(constraint)
            self.learned.append(constraint)
        else:
            self.unexplained += 1

    def _pardon_victims_of(self, rule: Constraint) -> None:
        """A call that was blamed for a crash of this one's gets another chance, while it can still be tried."""
        for earlier in list(self.learned) if rule.kind in ("avoid", "freezes") else ():
            if earlier.kind == "avoid" and earlier.call != rule.call and rule.call in earlier.involved:
                self.learned.remove(earlier)
                self.knowledge.constraints.all.remove(earlier)

    def _is_new_trouble(self, trace: CallTrace) -> bool:
        if trace.ending == "clean":
            return False
        earlier: set[str] = set()
        frozen = {rule.call for rule in self.learned if rule.kind == "freezes"}
        for traced in trace.calls:
            call = self.knowledge.catalog.by_id[traced.id]
            values = {
                self.fields_of[call][at].name: (self.fields_of[call][at], value) for at, value in traced.values.items()
            }
            for rule in (rule for rule in self.learned if rule.call == call.key):
                if (
                    rule.kind == "avoid"
                    or rule.other in earlier
                    or (rule.argument in values and _breaks(rule, *values[rule.argument]))
                ):
                    return False
            if frozen & earlier and self.knowledge.effects_of(call).changes:
                return False
            earlier.add(call.key)
        return True

    def _records(self, experiment: Experiment) -> list[Record]:
        """The experiment's calls, taking the youngest usable objects in place of the very ones."""
        records = []
        for record in (*experiment.prelude, experiment.record):
            fields = self.fields_of.get(self.knowledge.catalog.by_id[record.call], [])
            kept = (
                b"" if field.role == "object" else value for field, value in zip(fields, record.fields, strict=False)
            )
            records.append(Record(record.call, tuple(kept)))
        return records

    def _is_avoided(self, call: Call) -> bool:
        return any(rule.kind == "avoid" and rule.call == call.key for rule in self.learned)

    def _one_at_a_time(self) -> Iterator[Program]:
        for call, witnesses in self.witnesses.items():
            for experiment in witnesses[:2]:
                *prelude, last = self._records(experiment)
                yield Program(b"", (*prelude, last, last))
                for at, field in enumerate(self.fields_of[call]):
                    for value in _unusual(field):
                        if not self._is_avoided(call):
                            yield Program(b"", (*prelude, last.with_field(at, value)))

    def _in_any_order(self) -> Iterator[Program]:
        by_id = self.knowledge.catalog.by_id
        calls = [call for call, witnesses in self.witnesses.items() if witnesses and call.objects]
        starts = [call for call, witnesses in self.witnesses.items() if witnesses and (call.objects or call.makes)]
        for _ in range(RANDOM_PROGRAMS if calls else 0):
            records = []
            for _ in range(self.random.randint(1, 2)):
                records += self._records(self.random.choice(self.witnesses[self.random.choice(starts)]))
            records = [self._with_other_input(record) for record in records]
            at_hand = {kind for record in records for kind in by_id[record.call].makes}
            drawn = self.random.sample(calls, min(len(calls), 3 * EXTRA_CALLS))
            for call in [call for call in drawn if at_hand.issuperset(call.needs)][:EXTRA_CALLS]:
                at = self.random.randint(1, 2 * len(records))
                records.insert(at, self._with_other_input(self._random_record(call)))
            yield Program(b"", tuple(record for record in records if not self._is_avoided(by_id[record.call])))

    def _after_offenders(self) -> Iterator[Program]:
        """A call that has upset one other probably upsets more. The list grows as they are found."""
        for rule in self.learned:
            first = self.knowledge.catalog.calls.get(rule.other)
            if not first or any(each.other == rule.other for each in self.learned[: self.learned.index(rule)]):
                continue
            for call in (call for call, witnesses in self.witnesses.items() if witnesses and call.objects):
                for witness in self.witnesses[first][:OFFENDER_STATES] if set(call.needs) & set(first.needs) else ():
                    *makers, last = self._records(self.witnesses[call][0])
                    earlier = [self._with_other_input(record) for record in self._records(witness)]
                    yield Program(b"", (*makers, *earlier, last))

    def _with_other_input(self, record: Record) -> Record:
        call = self.knowledge.catalog.by_id[record.call]
        for at, field in enumerate(self.fields_of.get(call, [])):
            if field.role == "data" and self.random.random() < 0.7:
                record = record.with_field(
                    at, LITERAL + self.random.choice(self.samples.get(call.key) or self.samples[""])
                )
        return record

    def _random_record(self, call: Call) -> Record:
        record = self._records(self.random.choice(self.witnesses[call]))[-1]
        for at, field in enumerate(self.fields_of[call]):
            if field.role == "object" and self.random.random() < 0.4:
                record = record.with_field(at, bytes([self.random.randrange(4)]))
            elif self.random.random() < 0.15 and (values := _unusual(field)):
                record = record.with_field(at, self.random.choice(values))
        return record


def _witnesses(experiments: list[Experiment]) -> list[Experiment]:
    """Runs in which the call did something, the longest and the shortest first."""
    clean = [each for each in experiments if each.ending == "clean"]
    found = [each for each in clean if each.is_productive] or clean
    return [*found[-1:], *found[:-1]]


def _unusual(field: Field) -> list[bytes]:
    if field.role == "object":
        return [NULL_OBJECT] * field.nullable
    if field.role in ("word", "data"):
        return [NULL_WORD, bytes(2), b"\xff" * 300] if field.role == "word" else [NOTHING]
    if field.role == "real":
        return [bytes.fromhex(bits) for bits in ("000000000000f87f", "ffffffffffffef7f", "ffffffff")]
    low, high = field.bounds or (-(2**63), 2**63)
    if high - low <= MAX_ENUM_VALUES:
        return [number(value) for value in range(low, high + 1) if value != field.default]
    values = dict.fromkeys([*EXTREMES, min(high, 2**31 - 1), LARGEST_SIZE])
    return [number(value) for value in values if low <= value <= high and value != field.default]


def _breaks(rule: Constraint, field: Field, value: Value) -> bool:
    if rule.kind == "not_null":
        return value is None or (field.role == "present" and not value)
    if rule.kind == "exclude":
        return value == rule.value or value != value
    if not isinstance(value, int | float) or value == field.default:
        return False
    return rule.kind == "default" or not 0 <= value <= SMALL
