"""A harness's first inputs."""

from collections.abc import Iterator
from functools import cache

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.plan import ExecutionPlan, PlannedHarness
from stage_runner.documents import load, write_atomically
from stage_runner.seeds.corpus import add_inputs, input_names, read_input
from stage_runner.seeds.seeder import Seeder
from stage_runner.synthesis import words
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.candidates import makers_for
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.program import LAST_OUTPUT, LITERAL, MAGIC, NULL_OBJECT, Program, Record, decode, number

MAX_INHERITED_BYTES = 8192
MAX_INHERITED = 2500
MAX_DOCUMENT_BYTES = 1000
DOCUMENTS = 3


def seed_harness(folder: TaskFolder, knowledge: Knowledge, seeder: Seeder, harness: Harness) -> None:
    """Once for each harness, however often it is regenerated."""
    if (seeded := folder.work / "seeded" / harness.name).exists():
        return
    seeder.prepare(harness)
    corpus, earlier = folder.corpus(harness.name), folder.earlier / "corpus" / harness.name
    add_inputs(corpus, (read_input(earlier, name) or b"" for name in input_names(earlier)))
    if harness.shape == "sequence":
        plan = load(folder.execution_plan, ExecutionPlan)
        [planned] = (each for each in plan.harnesses if each.name == harness.name)
        add_inputs(corpus, _sequence_seeds(folder, knowledge, plan, planned))
    write_atomically(seeded, b"")


def _sequence_seeds(
    folder: TaskFolder, knowledge: Knowledge, plan: ExecutionPlan, harness: PlannedHarness
) -> Iterator[bytes]:
    """The pipelines' corpora with their calls spelled out, and each call at least once."""
    calls = [knowledge.catalog.calls[each.call] for each in harness.calls]
    ids = {call.id for call in calls}
    starts: list[Program] = []
    for pipeline in (each for each in plan.harnesses if each.shape == "pipeline"):
        defaults = [each for each in pipeline.calls if each.default]
        script = tuple(Record(knowledge.catalog.calls[each.call].id, repeats=each.repeats) for each in defaults)
        if not ids.issuperset(record.call for record in script):
            continue
        corpus = folder.corpus(pipeline.name)
        inputs = [data for name in input_names(corpus) if (data := read_input(corpus, name))]
        for data in sorted((data for data in inputs if len(data) <= MAX_INHERITED_BYTES), key=len)[:MAX_INHERITED]:
            yield data if decode(data).records else Program(data, script).encode()
        samples = sorted(
            (data for data in inputs if len(data) < MAX_DOCUMENT_BYTES and not data.endswith(MAGIC)), key=len
        )
        starts += [Program(data, script) for data in samples[:: -(len(samples) // DOCUMENTS + 1)]]
    yield from (program.encode() for program in _each_call(knowledge, calls, starts))


def _each_call(knowledge: Knowledge, calls: list[Call], starts: list[Program]) -> Iterator[Program]:
    by_id = knowledge.catalog.by_id
    fields_of = cache(lambda call: knowledge.step_of(call).fields)
    payload = starts[0].payload if starts else b"0123456789 abcdefghij " * 8
    writers = [call for call in calls if call.name in words.WRITES or call.name in words.ENCODES]
    for call in calls:
        makers = [makers_for([kind], calls) or [] for kind in call.needs]
        plain = Program(payload, tuple(Record(each[0].id) for chain in makers for each in chain))
        parsed = [
            start
            for start in starts
            if call.needs and any(call.needs[0] in by_id[each.call].makes for each in start.records)
        ]
        for start in [plain, *parsed[:DOCUMENTS]]:
            yield Program(
                start.payload,
                (*start.records, *(plain.records[len(makers[0]) :] if start is not plain else ()), Record(call.id)),
            )
        start = parsed[0] if parsed else plain
        for at, field in enumerate(fields_of(call)):
            values = [NULL_OBJECT] if field.role == "object" and field.nullable else []
            values += [
                number(each) if isinstance(each, int) else each.encode("latin-1") for each in field.examples if each
            ]
            for value in values:
                literal = LITERAL + value if field.role == "data" else value
                yield Program(start.payload, (*start.records, Record(call.id).with_field(at, literal)))
            if field.role == "data" and call.name in words.DECODES:
                for writer in sorted(writers, key=lambda each: -words.shared_words(each.name, call.name))[:2]:
                    written = (Record(each[0].id) for each in makers_for(writer.needs, calls) or [])
                    records = (*written, Record(writer.id), *plain.records, Record(call.id).with_field(at, LAST_OUTPUT))
                    yield Program(payload, records)
