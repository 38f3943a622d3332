"""New inputs for a generated harness from old ones: with other arguments, or with one more call."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property

from stage_runner.coverage.call_map import CallMap
from stage_runner.coverage.chance import Chance
from stage_runner.coverage.gaps import Gaps
from stage_runner.coverage.quotations import Quotations
from stage_runner.coverage.wishes import Wish
from stage_runner.seeds.corpus import input_names, read_input
from stage_runner.synthesis.fields import Field
from stage_runner.synthesis.program import LITERAL, NULL_OBJECT, Program, Record, decode, number
from stage_runner.synthesis.words import words_of

RECORDS_VARIED = 2
RECORDS_QUOTED, FIELDS_QUOTED = 10, 3
WANTED_CALLS = 4
PLACES = 3
CHOICES = 24
DONOR_INPUTS = 1500


class CallVariants:
    def __init__(self, gaps: Gaps, chance: Chance) -> None:
        self._gaps, self._chance = gaps, chance
        self.map = CallMap(gaps)
        self._quotations = Quotations(gaps.measurement, chance)

    def with_other_arguments(self, program: Program, side: int, wish: Wish) -> Iterator[Program]:
        """Of the calls that come closest to the branch or may set what it reads, and any that is named like it."""
        function, setters = self._gaps.function_of(side // 2), self.map.setters(side // 2)
        records = self._known(program)
        distances = {
            at: 0 if record.call in setters else self.map.distances(record.call).get(function) for at, record in records
        }
        ranked = sorted((distance, -at) for at, distance in distances.items() if distance is not None)
        closest = {-negated for _, negated in ranked[:RECORDS_VARIED]}
        stems = _stems(*self._gaps.names_in_condition(side // 2))
        for at, record in records:
            for position, field in enumerate(self.map.fields(record.call)):
                if at in closest or (field.role != "object" and stems & _stems(field.name)):
                    for value in self._values(field, record.field(position), wish):
                        yield program.with_record(at, record.with_field(position, value))

    def with_setter(self, program: Program, side: int, wish: Wish, harness: str) -> Iterator[Program]:
        for call in (call for call in self.map.setters(side // 2) if call in self.map.offered(harness)):
            wished = [
                Record(call).with_field(position, number(value))
                for position, field in enumerate(self.map.fields(call))
                for value in wish.numbers[:1]
                if field.letter == "n"
            ]
            # After the last call, a setting would have no effect.
            places = self.map.places_for(call, program)[:-1]
            for record in [Record(call), *wished[:2], *self._chance.up_to(2, self._donors[call])]:
                for at in self._chance.up_to(PLACES, places):
                    yield program.with_record(at, record, program.records[at])

    def with_wanted_calls(self, programs: list[Program], harness: str, wanted: dict[str, float]) -> Iterator[Program]:
        calls = sorted(self.map.offered(harness))
        weights = [wanted.get(self.map.calls[call].function.name, 0) for call in calls]
        for program in programs if any(weights) else []:
            drawn = self._chance.choices(calls, weights, k=4 * WANTED_CALLS)
            for call in [call for call in drawn if self.map.places_for(call, program)][:WANTED_CALLS]:
                record = self._chance.choice([Record(call), *self._donors[call]])
                yield Program(program.payload, (*program.records, record))

    def with_quotations(self, program: Program, side: int) -> Iterator[Program]:
        names = frozenset(self._gaps.names_in_condition(side // 2))
        slots = [
            (at, position, field.role, texts)
            for at, record in self._known(program)[-RECORDS_QUOTED:]
            for position, field in enumerate(self.map.fields(record.call))
            if field.role in ("data", "word")
            and (texts := self._quotations.choose(self.map.calls[record.call].function, names))
        ]
        for at, position, role, texts in self._chance.up_to(FIELDS_QUOTED, slots):
            for text in texts:
                value = LITERAL + text if role == "data" else text
                yield program.with_record(at, program.records[at].with_field(position, value))

    def _known(self, program: Program) -> list[tuple[int, Record]]:
        return [(at, record) for at, record in enumerate(program.records) if record.call in self.map.calls]

    def _values(self, field: Field, current: bytes, wish: Wish) -> list[bytes]:
        if field.role == "object":
            return [b"\1", *([NULL_OBJECT] if field.nullable else [])]
        if field.role == "word":
            return wish.words[:3]
        if field.role == "data":
            return [LITERAL + word for word in wish.words[:3]] if current.startswith(LITERAL) else []
        if field.letter == "c":
            low, high = field.bounds or (0, 1)
            return [number(choice) for choice in self._chance.up_to(CHOICES, range(low, high + 1))]
        old = int.from_bytes(current[:8], "little") if current else field.default
        wanted = wish.numbers[:3]
        # A wanted number may as well be a mask.
        values = [*wanted, *(old ^ mask for mask in wanted), 0, 1, -1]
        return [number(value) for value in dict.fromkeys(values) if value != old]

    @cached_property
    def _donors(self) -> dict[int, list[Record]]:
        """Records of each call that the fuzzer found worth keeping."""
        donors: dict[int, dict[Record, None]] = defaultdict(dict)
        for harness in self.map.plans:
            corpus = self._gaps.measurement.folder.corpus(harness)
            for name in self._chance.up_to(DONOR_INPUTS // len(self.map.plans) + 1, input_names(corpus)):
                for record in decode(read_input(corpus, name) or b"").records:
                    donors[record.call][record] = None
        return defaultdict(list, {call: list(records) for call, records in donors.items()})


@cache
def _stems(*names: str) -> frozenset[str]:
    """So that `sorted` meets `sorting_order`."""
    return frozenset(word[:4] for name in names for word in words_of(name) if len(word) > 3)
