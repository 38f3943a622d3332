"""Say whether an earlier finding still crashes this source."""

from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.crashes import ReproParams, ReproResult
from stage_runner.crashes.case import Bench
from stage_runner.crashes.recheck import recheck
from stage_runner.crashes.replay import OutOfTimeError


def run(context: StageContext, params: ReproParams) -> ReproResult:
    try:
        return recheck(Bench(context), params.finding)
    except OutOfTimeError:
        raise ProblemError(
            "out_of_time", "Time ran out during the replay.", "Run again with a longer --time."
        ) from None
