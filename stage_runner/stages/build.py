"""`build`: compile the harnesses that have changed, and gate the new ones."""

from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.harnesses import BuildOutput, BuildParams, Harness, HarnessIndex
from stage_runner.documents import load, save, write_atomically
from stage_runner.fuzzing.linking import runtime_object
from stage_runner.seeds.seeder import Seeder
from stage_runner.synthesis.building import HarnessBuilder
from stage_runner.synthesis.seeding import vary_seeds

LONGEST_SEEDING = 30.0


def run(context: StageContext, params: BuildParams) -> BuildOutput:
    folder = context.folder
    index = load(folder.harness_index, HarnessIndex)
    builder = HarnessBuilder(context)
    pending = [
        harness
        for harness in index.harnesses
        if harness.status == "written" or (harness.status == "ready" and not folder.binary(harness.name).exists())
    ]
    runtime_object(folder)
    if not (params.hurried and builder.build_first(pending)):
        builder.build_all(pending)
    builder.store_what_was_learned()
    save(folder.harness_index, index)  # a round that is under way takes them up now, and their seeds as they come
    if not index.ready:
        reasons = "; ".join(f"{harness.name}: {harness.reason}" for harness in index.harnesses[:3])
        raise ProblemError(
            "no_harness",
            f"No harness could be made for this library ({reasons or 'no public function can be called safely'}).",
            "fuzz/PLAN.md says why each function was left out. A libFuzzer harness in the repository is used as it is.",
        )
    allowed = LONGEST_SEEDING if params.fuzz_cpu_seconds is None else min(params.fuzz_cpu_seconds, LONGEST_SEEDING)
    return BuildOutput(
        ready=[harness.name for harness in index.ready],
        dropped=[harness.name for harness in pending if harness.status == "dropped"],
        fuzz_cpu_seconds=0 if params.hurried else _try_seeds(context, builder, index.ready, allowed),
    )


def _try_seeds(context: StageContext, builder: HarnessBuilder, ready: list[Harness], cpu_seconds: float) -> float:
    """Once for each harness, however often it is built. Gives the CPU seconds of executing them."""
    folder, done = context.folder, context.folder.work / "seeds-tried"
    new = {each.name: each for each in ready if each.shape != "sequence" and not (done / each.name).exists()}
    seeder = Seeder(folder, builder.library, builder.knowledge.catalog.api)
    spent = seeder.add_accepted([*new.values()], cpu_seconds, context.seconds_left / 2)
    for planned in builder.plan.harnesses:
        if planned.name in new:
            vary_seeds(folder, builder.knowledge, planned)
    for name in new:
        write_atomically(done / name, b"")
    return spent
