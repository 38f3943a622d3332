"""`per-input-replay`: the coverage of each corpus input, and the frontier that they leave."""

from stage_runner.context import StageContext
from stage_runner.contracts.coverage import ReplayOutput
from stage_runner.contracts.declaration import NoParams
from stage_runner.coverage.frontier import write_frontier
from stage_runner.coverage.measurement import Measurement


def run(context: StageContext, params: NoParams) -> ReplayOutput:
    measurement = Measurement.for_stage(context, is_final=False)
    return ReplayOutput(inputs=measurement.inputs, blocked_branches=write_frontier(measurement).blocked_total)
