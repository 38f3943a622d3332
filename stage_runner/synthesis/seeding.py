"""A harness's first inputs."""

from collections.abc import Iterator

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.plan import ExecutionPlan, PlannedHarness
from stage_runner.documents import load, write_atomically
from stage_runner.seeds.corpus import add_inputs, input_names, read_input, sample_inputs
from stage_runner.seeds.seeder import Seeder
from stage_runner.synthesis.callbacks import only_listens
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.program import Program, Record, decode
from stage_runner.synthesis.sequence_seeds import SequenceSeeds

MAX_LISTENERS = 32
MAX_VARIED = 150
MAX_READ = 5000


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
        add_inputs(corpus, (program.encode() for program in SequenceSeeds(folder, knowledge, plan, planned)))
    write_atomically(seeded, b"")


def vary_seeds(folder: TaskFolder, knowledge: Knowledge, pipeline: PlannedHarness) -> None:
    """A pipeline's sample files again, with every listener attached and with the other calls of each step."""
    corpus = folder.corpus(pipeline.name)
    programs = map(decode, sample_inputs(corpus, MAX_READ))
    payloads = sorted((program.payload for program in programs if not program.records), key=len)
    varied = _varied(knowledge, pipeline, payloads[:: len(payloads) // MAX_VARIED + 1])
    add_inputs(corpus, (program.encode() for program in varied))


def _varied(knowledge: Knowledge, pipeline: PlannedHarness, payloads: list[bytes]) -> Iterator[Program]:
    calls = knowledge.catalog.calls
    steps = [[each for each in pipeline.calls if each.step == step] for step in range(pipeline.calls[-1].step + 1)]
    for turn, payload in enumerate(payloads if any(len(step) > 1 for step in steps) else ()):
        chosen = []
        for step in steps:
            if any(each.default for each in step):
                chosen.append(step[turn % len(step)])
            else:
                chosen += [each for each in step if only_listens(calls[each.call].function)][:MAX_LISTENERS]
        yield Program(payload, tuple(Record(calls[each.call].id, repeats=each.repeats) for each in chosen))
