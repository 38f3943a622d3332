"""Give each replayed crash its verdict and its reports."""

from stage_runner.context import StageContext
from stage_runner.contracts.crashes import CrashAnalysisOutput, CrashBatch
from stage_runner.crashes.analysis import analyse
from stage_runner.crashes.case import Bench


def run(context: StageContext, params: CrashBatch) -> CrashAnalysisOutput:
    return analyse(Bench(context), params.crashes)
