"""`synthesize`: write the planned harnesses, with their first inputs and dictionaries."""

from stage_runner.context import StageContext
from stage_runner.contracts.declaration import NoParams
from stage_runner.contracts.harnesses import HarnessIndex, SynthesizeOutput
from stage_runner.contracts.library import LibraryBuild
from stage_runner.documents import load
from stage_runner.seeds.seeder import Seeder
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.seeding import seed_harness
from stage_runner.synthesis.writing import write_harnesses


def run(context: StageContext, params: NoParams) -> SynthesizeOutput:
    folder = context.folder
    knowledge = Knowledge.of(folder)
    written = write_harnesses(folder, knowledge)
    seeder = Seeder(folder, load(folder.build_strategy, LibraryBuild), knowledge.catalog.api)
    for harness in load(folder.harness_index, HarnessIndex).harnesses:
        if harness.status == "written":
            seed_harness(folder, knowledge, seeder, harness)
    return SynthesizeOutput(written=[harness.name for harness in written])
