"""Build the library from clean source, and the harnesses of the suspected bugs against it."""

import contextlib

from stage_runner.context import StageContext
from stage_runner.contracts.crashes import CrashBatch, RebuildOutput
from stage_runner.crashes.case import Bench
from stage_runner.crashes.rebuild import build_clean_library, chosen_case, prepare
from stage_runner.crashes.replay import OutOfTimeError
from stage_runner.crashes.store import CrashFolder


def run(context: StageContext, params: CrashBatch) -> RebuildOutput:
    bench = Bench(context)
    output = RebuildOutput(crashes=[], library_cpu_seconds=build_clean_library(bench, "repro"))
    with contextlib.suppress(OutOfTimeError):
        for crash in (CrashFolder.of(bench.folder, each) for each in params.crashes):
            if crash.id not in output.crashes and (prepared := prepare(chosen_case(bench, crash))):
                output.crashes += [] if prepared in output.crashes else [prepared]
    return output
