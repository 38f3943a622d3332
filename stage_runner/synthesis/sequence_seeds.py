"""First inputs for a sequence harness, derived from the plan. Nothing is run to find them."""

from collections.abc import Iterator

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.plan import ExecutionPlan, PlannedHarness
from stage_runner.fuzzing.aside import count_aside
from stage_runner.seeds.corpus import sample_inputs
from stage_runner.seeds.seeder import FALLBACK_SEEDS
from stage_runner.synthesis import words
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.candidates import find_candidates, makers_for
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.objects import ObjectType
from stage_runner.synthesis.pipelines import PULLS
from stage_runner.synthesis.priors import is_pull
from stage_runner.synthesis.program import LAST_OUTPUT, LITERAL, NULL_OBJECT, Program, Record, decode, number

MAX_INHERITED_BYTES = 8192
MAX_INHERITED = 2500
MANY_CRASHING = 500
MAX_DOCUMENT_BYTES = 1000
DOCUMENTS = 3
WRITERS = 3
OTHER_ENTRIES = 16
PAYLOADS_PER_ENTRY = 60
MAIN_USES = 8
MAX_PUT_TO_USE = 1000


class SequenceSeeds:
    """The pipelines' corpora with their calls spelled out, and each call at least once."""

    def __init__(self, folder: TaskFolder, knowledge: Knowledge, plan: ExecutionPlan, harness: PlannedHarness) -> None:
        self.knowledge, self.by_id = knowledge, knowledge.catalog.by_id
        self.calls = [knowledge.catalog.calls[each.call] for each in harness.calls]
        self.fields_of = {call: knowledge.step_of(call).fields for call in self.calls}
        self.inherited: list[list[Program]] = []
        self.documents: list[Program] = []  # sample files, with the calls that read them
        for pipeline in plan.harnesses:
            steps = [(knowledge.catalog.calls[each.call], each.repeats) for each in pipeline.calls if each.default]
            if pipeline.shape == "pipeline" and all(call in self.fields_of for call, _ in steps):
                # Where seeds crash by the hundred, those that the pipeline has yet to try will do the same.
                most = MANY_CRASHING if count_aside(folder, pipeline.name) > MANY_CRASHING else 4 * MAX_INHERITED
                script = tuple(Record(call.id, (), repeats) for call, repeats in steps)
                self._inherit(sample_inputs(folder.corpus(pipeline.name), most), script)
        self.payload = self.documents[0].payload if self.documents else FALLBACK_SEEDS[-1]

    def __iter__(self) -> Iterator[Program]:
        for programs in self.inherited:
            yield from programs
            yield from self._put_to_use(programs)
        yield from self._other_entries()
        for call in self.calls:
            yield from self._trying(call)
            yield from self._reading_back(call)

    def _inherit(self, inputs: list[bytes], script: tuple[Record, ...]) -> None:
        programs = [decode(data) for data in sorted(inputs, key=len) if 0 < len(data) <= MAX_INHERITED_BYTES]
        self.inherited.append([Program(each.payload, each.records or script) for each in programs[:MAX_INHERITED]])
        samples = [each.payload for each in programs if not each.records and len(each.payload) < MAX_DOCUMENT_BYTES]
        self.documents += [Program(payload, script) for payload in samples[:: -(len(samples) // DOCUMENTS + 1)]]

    def _made_by(self, program: Program) -> set[ObjectType]:
        return {
            kind for record in program.records if record.call in self.by_id for kind in self.by_id[record.call].makes
        }

    def _as_literal(self, document: Program) -> tuple[Record, ...]:
        """The calls with the document inside them, which leaves the payload free for another."""
        records = []
        for record in document.records:
            for at, field in enumerate(self.fields_of[self.by_id[record.call]]):
                record = record.with_field(at, LITERAL + document.payload) if field.role == "data" else record
            records.append(record)
        return tuple(records)

    def _put_to_use(self, programs: list[Program]) -> Iterator[Program]:
        """What each input makes, given in turn to the calls that do most with it, as a query is to a document."""
        made = self._made_by(programs[0]) if programs else set()
        uses = []
        for call in sorted(self.calls, key=lambda call: -call.reach.bit_count()):
            others = [each for each in self.documents if self._made_by(each) | made >= set(call.needs)]
            if made & set(call.needs) and not call.is_fed and not call.trailing and (others or len(call.needs) == 1):
                uses.append((call, others if len(call.needs) > 1 else []))
        for turn, program in enumerate(programs[:: len(programs) // MAX_PUT_TO_USE + 1] if uses else ()):
            call, others = uses[turn % min(len(uses), MAIN_USES)]
            before = self._as_literal(others[turn // MAIN_USES % len(others)]) if others else ()
            yield Program(program.payload, (*before, *program.records, Record(call.id)))

    def _other_entries(self) -> Iterator[Program]:
        """The main pipeline's payloads, through the ways in that got no pipeline of their own."""
        programs = self.inherited[0] if self.inherited else []
        payloads = [each.payload for each in programs[:: len(programs) // PAYLOADS_PER_ENTRY + 1]]
        candidates = [each for each in find_candidates(self.knowledge) if each.entry in self.fields_of]
        for candidate in candidates[:OTHER_ENTRIES]:
            early = [each[0] for each in candidate.makers if not set(each[0].needs) & set(candidate.entry.makes)]
            late = [each[0] for each in candidate.makers if each[0] not in early]
            start = (
                *(Record(each.id) for each in early),
                *self._prepared(candidate.entry),
                *(Record(each.id) for each in late),
            )
            endings = [[Record(each.id, repeats=PULLS * is_pull(each))] for each in candidate.drains] or [[]]
            yield from (Program(data, (*start, *endings[turn % len(endings)])) for turn, data in enumerate(payloads))

    def _prepared(self, call: Call) -> tuple[Record, ...]:
        preparers = self.knowledge.preparers_of(call)[:1]
        return (*(Record(self.knowledge.catalog.calls[key].id) for key in preparers), Record(call.id))

    def _makers(self, kinds: list[ObjectType]) -> tuple[Record, ...]:
        return tuple(Record(each[0].id) for kind in kinds for each in makers_for([kind], self.calls) or [])

    def _trying(self, call: Call) -> Iterator[Program]:
        """On fresh objects and on parsed ones, with null, and with each constant that the repository passes."""
        shared = makers_for(call.needs, self.calls) or []
        starts = [
            Program(
                each.payload,
                (*(self._as_literal(each) if call.is_fed else each.records), *self._makers(call.needs[1:])),
            )
            for each in self.documents
            if call.needs and call.needs[0] in self._made_by(each)
        ][:DOCUMENTS]
        starts += [Program(self.payload, tuple(Record(each[0].id) for each in shared))]
        starts += [Program(self.payload, self._makers(call.needs))] * (len(call.needs) > 1)
        yield from (Program(start.payload, (*start.records, *self._prepared(call))) for start in starts)
        for at, field in enumerate(self.fields_of[call]):
            values = [
                number(each) if isinstance(each, int) else each.encode("latin-1") for each in field.examples if each
            ]
            for value in [NULL_OBJECT] * field.nullable if field.role == "object" else values:
                if field.role == "data":
                    yield Program(value, (*starts[0].records, Record(call.id)))
                else:
                    yield Program(starts[0].payload, (*starts[0].records, Record(call.id).with_field(at, value)))

    def _reading_back(self, call: Call) -> Iterator[Program]:
        """Encode, then decode."""
        fed = [at for at, field in enumerate(self.fields_of[call]) if field.role == "data"]
        if not fed or not (call.name in words.DECODES or call.stream):
            return
        writers = [each for each in self.calls if each.name in words.WRITES or each.name in words.ENCODES]
        writers = [each for each in writers if each.stream or each.has_role("buffer") or None in each.outputs.values()]
        writers.sort(key=lambda each: (-words.shared_words(each.name, call.name), len(each.needs), len(each.name)))
        for writer in writers[:WRITERS]:
            parsed = [each for each in self.documents if writer.needs and self._made_by(each) >= set(writer.needs)]
            for start in parsed[:1] or [Program(FALLBACK_SEEDS[-1], self._makers(writer.needs))]:
                reading = Record(call.id).with_field(fed[0], LAST_OUTPUT)
                yield Program(start.payload, (*start.records, Record(writer.id), *self._makers(call.needs), reading))
