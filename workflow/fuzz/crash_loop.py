"""From a new crash to its verdict. Whatever is left unjudged, the report lists as `unknown`."""

from stage_runner.contracts.base import Name
from stage_runner.contracts.catalog import CRASH_ANALYSIS, CRASH_TRIAGE, FIX_HARNESS, RE_BUILD, RE_RUN
from stage_runner.contracts.crashes import CrashBatch, Finding
from stage_runner.contracts.declaration import Output, Stage
from workflow.fuzz.budget import stage_seconds
from workflow.fuzz.rounds import ask_beside
from workflow.fuzz.state import FuzzState, Step

SHARE = 0.5  # of the time left, for any one of these stages


def crash_triage(state: FuzzState) -> None:
    crashes = state.crashes
    if output := _work_on(state, "crash-triage", CRASH_TRIAGE, crashes.new):
        _record(state, output.findings)
        crashes.harness_bugs += output.harness_bugs
        crashes.suspects += output.suspects
        if output.harness_bugs:
            state.due.add("fix-harness")
        if output.suspects:
            state.due.add("re-build")


def fix_harness(state: FuzzState) -> None:
    output = _work_on(state, "fix-harness", FIX_HARNESS, state.crashes.harness_bugs)
    if output and output.changed:
        state.due.add("synthesize")


def re_build(state: FuzzState) -> None:
    _pass_on(state, _work_on(state, "re-build", RE_BUILD, state.crashes.suspects), "re-run")


def re_run(state: FuzzState) -> None:
    _pass_on(state, _work_on(state, "re-run", RE_RUN, state.crashes.suspects), "crash-analysis")


def crash_analysis(state: FuzzState) -> None:
    if output := _work_on(state, "crash-analysis", CRASH_ANALYSIS, state.crashes.suspects):
        _record(state, output.findings)
        if output.replan:
            state.due.add("plan")


def _record(state: FuzzState, findings: list[Finding]) -> None:
    state.result.findings = list({finding.id: finding for finding in [*state.result.findings, *findings]}.values())
    if findings:
        state.tell_model()


def _pass_on(state: FuzzState, output: CrashBatch | None, step: Step) -> None:
    if output and output.crashes:
        state.crashes.suspects += output.crashes
        state.due.add(step)


def _work_on(state: FuzzState, step: Step, stage: Stage[CrashBatch, Output], batch: list[Name]) -> Output | None:
    """Empties the batch, unless the stage fails and is to be tried again.

    The same failure twice gives up this batch and not the stage, since later crashes may not trouble it.
    """
    asked = CrashBatch(crashes=[*batch])
    outcome = ask_beside(state, stage, asked, stage_seconds(state, SHARE))
    gave_up = state.repeats(step, outcome.error.code if outcome.error else None)
    if outcome.error and not gave_up:
        state.due.add(step)
        return None
    if outcome.error:
        state.warn(f"{step} failed: {outcome.error.message}")
    batch[:] = [crash for crash in batch if crash not in asked.crashes]  # a round may have ended meanwhile
    return outcome.output
