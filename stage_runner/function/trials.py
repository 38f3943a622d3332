"""Fuzzing one of the task's harnesses for some CPU seconds."""

import time
from dataclasses import replace

from stage_runner.context import StageContext
from stage_runner.contracts.function import TrialOutput
from stage_runner.contracts.fuzzing import RunLedger, RunParams
from stage_runner.contracts.harnesses import Harness, HarnessIndex
from stage_runner.crashes.arguments import innermost_call
from stage_runner.crashes.intake import revision_of
from stage_runner.crashes.store import CrashFolder
from stage_runner.documents import load_or_empty, save
from stage_runner.function.journal import Journal
from stage_runner.fuzzing.ledger import LEDGER
from stage_runner.stages import run as run_stage

# On a busy machine a CPU second takes longer, and every crash is symbolised on the way.
WALL_SECONDS_OF_A_CPU_SECOND = 8


def select(context: StageContext, name: str | None, new: Harness | None = None) -> None:
    """Only the one that is `ready` is fuzzed and measured. The others stay listed, for their crashes' sake."""
    known = {each.name: each for each in load_or_empty(context.folder.harness_index, HarnessIndex).harnesses}
    known |= {new.name: new} if new else {}
    for each in known.values():
        each.status, each.reason = ("ready", "") if each.name == name else ("dropped", "another harness was chosen")
    save(context.folder.harness_index, HarnessIndex(harnesses=list(known.values())))


def fuzz(
    context: StageContext, journal: Journal, name: str, cpu_seconds: float, purpose: str, *, in_all: bool = False
) -> TrialOutput:
    """With `in_all`, what an earlier try of this stage has spent counts too."""
    select(context, name)
    ledger = load_or_empty(context.folder.stage(context.request) / LEDGER, RunLedger)
    before = RunLedger().output if in_all else ledger.output
    wall_seconds = min(WALL_SECONDS_OF_A_CPU_SECOND * cpu_seconds + 2, 0.8 * context.seconds_left)
    request = context.request.model_copy(update={"cores": 1, "seconds_spent": 0, "seconds": context.seconds_left})
    params = RunParams(
        round=1, wall_seconds=wall_seconds, cpu_seconds=before.cpu_seconds + cpu_seconds, stop_at_plateau=False
    )
    after = run_stage.run(replace(context, request=request, started=time.monotonic()), params)
    crashes = crashes_of(context, name)
    output = TrialOutput(
        executions=after.executions - before.executions,
        fuzz_cpu_seconds=after.cpu_seconds - before.cpu_seconds,
        first_execution_at=after.first_execution_at,
        crashed=bool(CrashFolder.all(context.folder)),
    )
    lines = [f"{output.executions} executions in {output.fuzz_cpu_seconds:.1f} CPU seconds"]
    for crash in crashes:
        sample = next(each for each in reversed(crash.samples()) if each.harness == name)
        report = (crash.sample(sample.name) / "report.txt").read_text(errors="replace")
        frames = [
            f"    {frame.function} {frame.file}:{frame.line}"
            for frame in (innermost_call(sample.trace.stack) or sample.trace.stack)[:8]
        ]
        lines += [
            f"crash {crash.id}: {sample.trace.crash_type}, seen {crash.times_seen} times",
            *(frames or [report[-1000:]]),
        ]
    journal.ran(f"{purpose} of {name}", "\n".join(lines))
    return output


def crashes_of(context: StageContext, name: str) -> list[CrashFolder]:
    """Those of the harness as it is built now."""
    revision = revision_of(context.folder.binary(name))
    return [each for each in CrashFolder.all(context.folder) if any(each.root.glob(f"samples/{name}.{revision}.*"))]
