"""`function-verdicts`: judge the crashes, and try to reach the doubtful ones through the public API."""

from stage_runner.context import StageContext
from stage_runner.contracts.declaration import NoParams
from stage_runner.contracts.function import TrialOutput
from stage_runner.function import trials, verdicts
from stage_runner.function.confirming import confirm
from stage_runner.function.journal import Journal
from stage_runner.function.setting import within


def run(context: StageContext, params: NoParams) -> TrialOutput:
    journal = Journal(context.folder.root)
    own = within(context, journal.spec.setting)
    try:
        verdicts.triage(own, journal)
        output = confirm(context, journal) if verdicts.unconfirmed(own) else TrialOutput()
        verdicts.conclude(own)
    finally:
        trials.select(context, journal.spec.harness)
        journal.save()
    return output
