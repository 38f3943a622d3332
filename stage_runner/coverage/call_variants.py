"""New inputs for a generated harness from old ones: with other arguments, or with one more call."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import islice

from stage_runner.contracts.plan import ExecutionPlan, PlannedCall
from stage_runner.coverage.chance import Chance
from stage_runner.coverage.gaps import Gaps
from stage_runner.coverage.quotations import Quotations
from stage_runner.coverage.wishes import Wish
from stage_runner.documents import load_or_empty
from stage_runner.seeds.corpus import input_names, read_input
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.fields import Field
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.program import LITERAL, NULL_OBJECT, Program, Record, decode, number
from stage_runner.synthesis.words import words_of

RELATED_CALLS = 4
# A name that more of the API's functions use than this says nothing about any of them.
MOST_USERS_OF_A_NAME = 12
RECORDS_VARIED = 3
RECORDS_QUOTED = 10
WANTED_CALLS = 4
PLACES = 4
CHOICES = 12
DONOR_INPUTS = 1500


class CallVariants:
    def __init__(self, gaps: Gaps, chance: Chance) -> None:
        self._gaps, self._chance = gaps, chance
        self._folder = gaps.measurement.folder
        self._plans = {plan.name: plan for plan in load_or_empty(self._folder.execution_plan, ExecutionPlan).harnesses}
        self._quotations = Quotations(gaps.measurement, chance)
        self._fields = cache(lambda call: self._knowledge.step_of(self._calls[call]).fields)
        self._distances = cache(self._find_distances)
        self._related = cache(self._find_related)

    def program(self, harness: str, data: bytes) -> Program:
        """With a pipeline's default calls spelled out, so that their arguments can be changed."""
        program = decode(data)
        if program.records or harness not in self._plans:
            return program
        defaults = [planned for planned in self._plans[harness].calls if planned.default]
        return Program(program.payload, tuple(Record(self._id_of(one), repeats=one.repeats) for one in defaults))

    def with_other_arguments(self, program: Program, side: int, wish: Wish) -> Iterator[Program]:
        """Of the calls that come closest to the branch or may set what it reads, and any that is named like it."""
        function, related = self._gaps.function_of(side // 2), self._related(side // 2)
        records = {at: record for at, record in enumerate(program.records) if record.call in self._calls}
        distances = {
            at: 0 if record.call in related else self._distances(record.call).get(function)
            for at, record in records.items()
        }
        ranked = sorted((distance, -at) for at, distance in distances.items() if distance is not None)
        closest = {-negated for _, negated in ranked[:RECORDS_VARIED]}
        stems = _stems(*self._gaps.names_in_condition(side // 2))
        for at, record in records.items():
            for position, field in enumerate(self._fields(record.call)):
                if at in closest or (field.role != "object" and stems & _stems(field.name)):
                    for value in self._values(field, record.field(position), wish):
                        yield program.with_record(at, record.with_field(position, value))

    def with_related_call(self, program: Program, side: int, wish: Wish, harness: str) -> Iterator[Program]:
        """A branch on a flag or a handler is opened by the function that sets it, and that uses the same names."""
        offered = self._offered.get(harness, set())
        count = len(program.records)
        for call in islice((call for call in self._related(side // 2) if call in offered), RELATED_CALLS):
            wished = [
                Record(call).with_field(position, number(value))
                for position, field in enumerate(self._fields(call))
                for value in wish.numbers[:1]
                if field.letter == "n"
            ]
            for record in [Record(call), *wished[:2], *self._chance.up_to(2, self._donors[call])]:
                for at in self._chance.up_to(PLACES, range(1, count + 1)):
                    yield program.with_record(at - 1, program.records[at - 1], record)

    def with_wanted_calls(self, programs: list[Program], harness: str, wanted: dict[str, float]) -> Iterator[Program]:
        calls = sorted(self._offered.get(harness, set()) & self._calls.keys())
        weights = [wanted.get(self._calls[call].function.name, 0) for call in calls]
        for program in programs if any(weights) else []:
            for call in self._chance.choices(calls, weights, k=WANTED_CALLS):
                record = self._chance.choice([Record(call), *self._donors[call]])
                yield Program(program.payload, (*program.records, record))

    def with_quotations(self, program: Program, side: int) -> Iterator[Program]:
        names = frozenset(self._gaps.names_in_condition(side // 2))
        slots = [
            (at, position, field.role, texts)
            for at, record in list(enumerate(program.records))[-RECORDS_QUOTED:]
            if record.call in self._calls
            for position, field in enumerate(self._fields(record.call))
            if field.role in ("data", "word")
            and (texts := self._quotations.choose(self._calls[record.call].function, names))
        ]
        for at, position, role, texts in self._chance.up_to(RECORDS_VARIED, slots):
            for text in texts:
                value = LITERAL + text if role == "data" else text
                yield program.with_record(at, program.records[at].with_field(position, value))

    def _values(self, field: Field, current: bytes, wish: Wish) -> list[bytes]:
        if field.role == "object":
            return [b"\1", b"\2", *([NULL_OBJECT] if field.nullable else [])]
        if field.role == "word":
            return wish.words[:3]
        if field.role == "data":
            return [LITERAL + word for word in wish.words[:3]] if current.startswith(LITERAL) else []
        if field.letter == "c":
            return [bytes([choice]) for choice in range(CHOICES if field.role == "enum" else 2)]
        old = int.from_bytes(current[:8], "little") if current else field.default
        wanted = wish.numbers[:3]
        # A wanted number may as well be a mask.
        values = [*wanted, *(old ^ mask for mask in wanted), 0, 1, -1, *(field.bounds or ())]
        return [number(value) for value in dict.fromkeys(values) if value != old]

    def _find_related(self, branch: int) -> list[int]:
        """Calls, by how rare the names are that they share with the condition."""
        scores: dict[int, float] = defaultdict(float)
        for name in self._gaps.names_in_condition(branch):
            users = self._users.get(name, [])
            for call in users if len(users) <= MOST_USERS_OF_A_NAME else []:
                scores[call] += 1 / len(users)
        return sorted(scores, key=lambda call: (-scores[call], call))

    def _find_distances(self, call: int) -> dict[int, int]:
        return dict(self._gaps.calls_from(self._function_of(call), lambda _: True))

    def _id_of(self, planned: PlannedCall) -> int:
        return self._knowledge.catalog.calls[planned.call].id

    def _function_of(self, call: int) -> list[int]:
        function = self._gaps.by_symbol(self._calls[call].function.symbol)
        return [] if function is None else [function]

    @cached_property
    def _users(self) -> dict[str, list[int]]:
        """The calls that use each name, themselves or in a helper that few others share."""
        helpers = {call: [one for one, away in self._distances(call).items() if away <= 1] for call in self._calls}
        sharers = Counter(function for functions in helpers.values() for function in functions)
        users = defaultdict(list)
        for call, functions in helpers.items():
            own = [function for function in functions if sharers[function] <= 3 or function == functions[0]]
            for name in set().union(*map(self._gaps.names_in_function, own)):
                users[name].append(call)
        return users

    @cached_property
    def _donors(self) -> dict[int, list[Record]]:
        """Records of each call that the fuzzer found worth keeping."""
        donors: dict[int, dict[Record, None]] = defaultdict(dict)
        for harness in self._plans:
            corpus = self._folder.corpus(harness)
            names = input_names(corpus)
            for name in self._chance.up_to(DONOR_INPUTS // len(self._plans) + 1, names):
                for record in decode(read_input(corpus, name) or b"").records:
                    donors[record.call][record] = None
        return defaultdict(list, {call: list(records) for call, records in donors.items()})

    @cached_property
    def _offered(self) -> dict[str, set[int]]:
        return {name: {self._id_of(one) for one in plan.calls} for name, plan in self._plans.items()}

    @cached_property
    def _calls(self) -> dict[int, Call]:
        planned = {call for calls in self._offered.values() for call in calls}
        return {call.id: call for call in self._knowledge.usable if call.id in planned} if planned else {}

    @cached_property
    def _knowledge(self) -> Knowledge:
        return Knowledge.of(self._folder)


@cache
def _stems(*names: str) -> frozenset[str]:
    """So that `sorted` meets `sorting_order`."""
    return frozenset(word[:4] for name in names for word in words_of(name) if len(word) > 3)
