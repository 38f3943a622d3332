"""Say of each new crash whether the harness or the library is at fault."""

from stage_runner.context import StageContext
from stage_runner.contracts.crashes import CrashBatch, TriageOutput
from stage_runner.crashes.case import Bench
from stage_runner.crashes.triage import triage_all


def run(context: StageContext, params: CrashBatch) -> TriageOutput:
    return triage_all(Bench(context), params.crashes)
