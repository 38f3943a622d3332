"""`function-trial`: fuzz the chosen harness."""

from stage_runner.context import StageContext
from stage_runner.contracts.declaration import NoParams
from stage_runner.contracts.function import TrialOutput
from stage_runner.function import trials
from stage_runner.function.journal import Journal


def run(context: StageContext, params: NoParams) -> TrialOutput:
    journal = Journal(context.folder.root)
    assert journal.spec.harness
    return trials.fuzz(context, journal, journal.spec.harness, context.request.spec.trial_seconds, "Trial", in_all=True)
