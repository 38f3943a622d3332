"""Replays a finding of an earlier task against this task's source."""

import logging
import shutil
from collections.abc import Iterator

from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.crashes import FindingRecord, Reproduction, ReproResult
from stage_runner.crashes import hangs
from stage_runner.crashes.case import Bench
from stage_runner.crashes.evidence import place
from stage_runner.crashes.rebuild import link
from stage_runner.crashes.replay import OutOfTimeError, Replay, Replayer
from stage_runner.crashes.signature import culprit, statements_beside
from stage_runner.crashes.standalone import asan_options, link_reproducer
from stage_runner.crashes.store import CrashFolder
from stage_runner.documents import load

log = logging.getLogger(__name__)

# A crash that showed only sometimes gets more chances before it is called fixed.
FLAKY_TRIES = 20
EARLIER_SHARE = 0.4  # of the stage's time


def recheck(bench: Bench, finding: str) -> ReproResult:
    """Fixed means that everything which could be run ended cleanly. Another crash is never a fix."""
    crash = CrashFolder(bench.folder.earlier / "crashes" / finding)
    if not (crash.finding.exists() and crash.reproduction.exists()):
        message = f"Finding {finding} was never replayed in a clean build, so there is nothing to run again."
        raise ProblemError("bad_finding", message, "Its folder under crashes/ holds the input and the raw report.")
    record, reproduction = load(crash.finding, FindingRecord), load(crash.reproduction, Reproduction)
    scratch = CrashFolder(bench.folder.work / "recheck" / finding)
    shutil.rmtree(scratch.root, ignore_errors=True)
    shutil.copytree(crash.root, scratch.root, ignore=shutil.ignore_patterns("samples", "inputs"))

    replayer = Replayer(bench.sources, scratch.root / "program", record.trace, bench.deadline)
    replayer.cpu_limit = hangs.PATIENT_SECONDS if record.trace.family == "timeout" else replayer.cpu_limit
    runs, other = 0, None
    for replay in _replays(bench, scratch, reproduction, replayer):
        if replayer.resembles(replay) and _same_statement(bench, record, replay):
            return ReproResult(finding=finding, outcome="still_crashes", detail=_describe(bench, replay))
        runs += replay.ran
        other = other or (replay if replay.trace else None)
    if other:
        return ReproResult(finding=finding, outcome="crashes_differently", detail=_describe(bench, other))
    if not reproduction.reproduced:
        message = f"Finding {finding} did not crash here, but it never reproduced before either, so that shows nothing."
        raise ProblemError("never_reproduced", message)
    if not runs:
        raise ProblemError("repro_failed", f"The programs of finding {finding} were built, but did not start.")
    return ReproResult(finding=finding, outcome="fixed", detail=f"No crash in {runs} run{'s' * (runs != 1)}.")


def recheck_earlier(context: StageContext) -> list[str]:
    """The ids of earlier tasks' findings that are fixed. Those that still crash become this task's findings too."""
    bench, fixed = Bench(context, EARLIER_SHARE), []
    for earlier in sorted(bench.folder.earlier.glob("crashes/*")):
        if (bench.folder.crashes / earlier.name).exists():
            continue
        try:
            outcome = recheck(bench, earlier.name).outcome
        except ProblemError as failure:
            log.info("%s was not replayed: %s", earlier.name, failure)
            continue
        except OutOfTimeError:
            break
        if outcome == "fixed":
            fixed.append(earlier.name)
        elif outcome == "still_crashes":
            shutil.copytree(earlier, bench.folder.crashes / earlier.name)
    return fixed


def _replays(bench: Bench, crash: CrashFolder, reproduction: Reproduction, replayer: Replayer) -> Iterator[Replay]:
    """The original input too: a patch may cure the minimised one alone."""
    tries = 1 if 0 < reproduction.reproduced == reproduction.replays else FLAKY_TRIES
    flavour, harness, reproducer = reproduction.flavour, reproduction.harness, reproduction.reproducer
    failure = None
    try:
        link(bench, bench.saved_in(crash.harness_files, harness), replayer.binary, flavour, None)
    except ProblemError as error:
        failure = error
    else:
        inputs = dict.fromkeys(path.read_bytes() for path in (crash.minimised, crash.input) if path.exists())
        yield from (replayer.run(data) for data in inputs for _ in range(tries))
    # It uses less of the API than its harness, so it may still build where that does not.
    is_standalone = reproducer is not None and not reproducer.needs_harness
    if (
        reproducer
        and is_standalone
        and link_reproducer(bench, crash, reproducer, harness, replayer.binary, flavour, None)
    ):
        replayer.asan_options = asan_options(replayer.expected)
        yield from (replayer.run_program() for _ in range(tries))
    elif failure:
        raise failure


def _same_statement(bench: Bench, record: FindingRecord, replay: Replay) -> bool:
    """Another line of the function is another bug, unless the patch has reworded the line that crashed."""
    assert replay.trace
    frame = culprit(replay.trace, bench.sources)
    if replay.signature == record.signature or frame is None or record.trace.family == "timeout":
        return True
    is_reworded = record.signature.site[0] not in statements_beside(frame, bench.sources)
    return is_reworded and replay.trace.crash_type == record.trace.crash_type


def _describe(bench: Bench, replay: Replay) -> str:
    assert replay.trace
    frame = culprit(replay.trace, bench.sources)
    return f"{replay.trace.crash_type} in {place(frame)}" if frame else replay.trace.crash_type
