"""Replay and minimise each suspected bug in the clean build."""

import contextlib

from stage_runner.context import StageContext
from stage_runner.contracts.crashes import CrashBatch
from stage_runner.crashes.case import Bench
from stage_runner.crashes.rebuild import chosen_case
from stage_runner.crashes.replay import OutOfTimeError
from stage_runner.crashes.rerun import rerun
from stage_runner.crashes.store import CrashFolder


def run(context: StageContext, params: CrashBatch) -> CrashBatch:
    bench = Bench(context)
    with contextlib.suppress(OutOfTimeError):  # `crash-analysis` calls those that were not replayed `unknown`
        for crash in params.crashes:
            rerun(chosen_case(bench, CrashFolder.of(bench.folder, crash)))
    return params
