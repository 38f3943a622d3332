"""`build`: compile the harnesses that have changed, and gate the new ones."""

from concurrent.futures import ThreadPoolExecutor

from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.harnesses import BuildOutput, BuildParams, HarnessIndex
from stage_runner.documents import load, save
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
    with ThreadPoolExecutor(context.request.cores) as pool:
        list(pool.map(builder.build, pending))
    builder.store_what_was_learned()
    allowed = LONGEST_SEEDING if params.fuzz_cpu_seconds is None else params.fuzz_cpu_seconds
    seeded = [harness for harness in pending if harness.status == "ready" and harness.shape != "sequence"]
    seeder = Seeder(folder, builder.library, builder.knowledge.catalog.api)
    cpu_seconds = seeder.add_accepted(seeded, min(allowed, LONGEST_SEEDING), context.seconds_left / 2)
    for planned in builder.plan.harnesses:
        if planned.name in builder.newly_passed and planned.shape == "pipeline":
            vary_seeds(folder, builder.knowledge, planned)
    save(folder.harness_index, index)
    if not index.ready:
        reasons = "; ".join(f"{harness.name}: {harness.reason}" for harness in index.harnesses[:3])
        raise ProblemError(
            "no_harness",
            f"No harness could be made for this library ({reasons or 'no public function can be called safely'}).",
            "fuzz/PLAN.md says why each function was left out. A libFuzzer harness in the repository is used as it is.",
        )
    return BuildOutput(
        ready=[harness.name for harness in index.ready],
        dropped=[harness.name for harness in pending if harness.status == "dropped"],
        fuzz_cpu_seconds=cpu_seconds,
    )
