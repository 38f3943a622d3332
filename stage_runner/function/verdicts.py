"""Verdicts. Triage judges as it does for any harness; this adds what a harness for one function must answer for.

A real bug needs a harness that uses the library as any program may: through public functions, with no stub in play.
"""

import contextlib

from stage_runner.context import StageContext
from stage_runner.contracts.crashes import CrashBatch, Evidence, Judgement, Side, Triage
from stage_runner.contracts.ownership import Constraint
from stage_runner.crashes.case import Bench, Case
from stage_runner.crashes.evidence import label_of
from stage_runner.crashes.findings import record_finding
from stage_runner.crashes.replay import OutOfTimeError, Replayer
from stage_runner.crashes.store import CrashFolder
from stage_runner.crashes.triage import triage_all
from stage_runner.documents import load_or_empty, save
from stage_runner.function.journal import Journal
from stage_runner.function.stubs import TRACE_MARK
from stage_runner.stages import crash_analysis, re_build, re_run
from stage_runner.synthesis.program import decode

DOUBT = "It is not shown that a real caller can cause it: "
MAX_NAMED = 5


def triage(context: StageContext, journal: Journal) -> list[Constraint]:
    """Judge the samples that wait. Gives what the harnesses' own faults have taught."""
    bench, is_waiting = Bench(context), True
    while is_waiting:
        triage_all(bench, [])
        is_waiting = sum(_add_doubts(bench, crash, journal) for crash in CrashFolder.all(context.folder)) > 0
    judged = (load_or_empty(crash.triage, Triage) for crash in CrashFolder.all(context.folder))
    return [lesson for each in judged for judgement in each.judgements for lesson in judgement.lessons]


def _add_doubts(bench: Bench, crash: CrashFolder, journal: Journal) -> bool:
    """Triage skips a crash's other samples once one blames the library. True if those must be judged after all."""
    judged, samples = load_or_empty(crash.triage, Triage), {each.name: each for each in crash.samples()}
    doubted = False
    for judgement in (each for each in judged.judgements if each.label != "harness_bug" and not _is_doubted(each)):
        if doubt := _doubt(Case(bench, crash, samples[judgement.sample]), journal):
            judgement.evidence.append(Evidence(points_to=doubt[0], source="experiment", text=DOUBT + doubt[1]))
            judgement.label, doubted = label_of(judgement.evidence), True
    if not doubted:
        return False
    skipped, judged.skipped, judged.label = judged.skipped, [], judged.best.label
    save(crash.triage, judged)
    return bool(skipped)


def unconfirmed(context: StageContext) -> list[CrashFolder]:
    """Crashes in the library's code that only a doubtful harness has shown."""
    judged = ((crash, load_or_empty(crash.triage, Triage)) for crash in CrashFolder.all(context.folder))
    return [
        crash for crash, each in judged if each.judgements and each.label == "inconclusive" and _is_doubted(each.best)
    ]


def conclude(context: StageContext) -> None:
    """Only a crash that nothing casts doubt on goes on to the clean build, where alone it can become a real bug."""
    bench, suspects = Bench(context), []
    for crash in CrashFolder.all(context.folder):
        judged, record = load_or_empty(crash.triage, Triage), crash.record()
        if not judged.judgements or crash.is_settled() or (record and record.duplicate_of):
            continue
        if judged.label == "harness_bug":
            record_finding(bench, crash, "false_positive", judged.best.reason)
        elif _is_doubted(judged.best):
            record_finding(bench, crash, "unknown", judged.best.reason)
        else:
            suspects.append(crash.id)
    if suspects:
        rebuilt = CrashBatch(crashes=re_build.run(context, CrashBatch(crashes=suspects)).crashes)
        crash_analysis.run(context, re_run.run(context, rebuilt))


def _is_doubted(judgement: Judgement) -> bool:
    return any(each.text.startswith(DOUBT) for each in judgement.evidence)


def _doubt(case: Case, journal: Journal) -> tuple[Side, str] | None:
    attempt, trace = journal.attempt(case.sample.harness), case.sample.trace
    if any(frame.file.endswith("/mocks.c") for frame in [*trace.stack, *trace.freed]):
        return "harness", "a stub is on its stack."
    if stubs := _stubs_called(case, journal):
        names = ", ".join(stubs[:MAX_NAMED])
        gave_null = any(each.behaviour == "returns null" and each.name in stubs for each in journal.spec.stubs)
        if gave_null and trace.crash_type == "null-dereference":
            return "harness", f"the null pointer follows calls of stubs that return one ({names})."
        return "neither", f"stubs ran before it ({names}), and the real functions may have prevented it."
    if invented := [each.name for each in journal.spec.stubs if each.kind != "function"]:
        return "neither", f"it was compiled with stand-ins for {', '.join(invented[:MAX_NAMED])}."
    if attempt is None or attempt.doubt:
        return "neither", f"{attempt.doubt if attempt else 'its harness is not known'}."
    reduced = case.crash.reduced(case.sample.name)
    calls = case.bench.knowledge.catalog.by_id
    listed = {calls[each.call].key for each in decode(reduced.read_bytes()).records if each.call in calls}
    listed = listed or {
        each.call
        for plan in case.bench.plan.harnesses
        if plan.name == attempt.harness
        for each in plan.calls
        if each.default
    }
    if extra := sorted(listed.intersection(attempt.extra_calls)):
        return "neither", f"it needs {', '.join(extra[:MAX_NAMED])} first, which may not be allowed in that order."
    return None


def _stubs_called(case: Case, journal: Journal) -> list[str]:
    """All of them, where the input cannot be run to see."""
    stubs = [each.name for each in journal.spec.stubs if each.kind == "function"]
    with contextlib.suppress(OutOfTimeError):
        replayer = Replayer(case.bench.sources, case.binary, case.sample.trace, case.bench.deadline)
        if stubs and (replay := replayer.run(case.data, traced=True)).trace and "bytes left out]" not in replay.output:
            return [name for name in stubs if f"\n{TRACE_MARK}{name}\n" in replay.output]
    return stubs
