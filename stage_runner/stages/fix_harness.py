"""Remember what the harness bugs taught, and write the harnesses again. The library is never edited."""

from stage_runner.context import StageContext
from stage_runner.contracts.crashes import CrashBatch, FixOutput, Triage
from stage_runner.contracts.harnesses import HarnessIndex
from stage_runner.crashes.store import CrashFolder
from stage_runner.documents import load, load_or_empty
from stage_runner.synthesis.constraints import remember
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.writing import write_harnesses


def run(context: StageContext, params: CrashBatch) -> FixOutput:
    folder = context.folder
    triages = [load_or_empty(CrashFolder.of(folder, crash).triage, Triage) for crash in params.crashes]
    lessons = [lesson for triage in triages for judgement in triage.judgements for lesson in judgement.lessons]
    if lessons:
        remember(folder, lessons)
        write_harnesses(folder, Knowledge.of(folder))
    # Read from the index, so that those which a killed attempt wrote count too.
    index = load(folder.harness_index, HarnessIndex)
    return FixOutput(changed=[harness.name for harness in index.harnesses if harness.status == "written"])
