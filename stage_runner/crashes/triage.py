"""Labels each sample `harness_bug`, `upstream_bug` or `inconclusive`."""

import logging
from collections.abc import Iterator

from stage_runner.contracts.crashes import Evidence, Judgement, Trace, Triage, TriageOutput
from stage_runner.crashes import hangs
from stage_runner.crashes.case import Bench, Case
from stage_runner.crashes.evidence import documented_limit, label_of, stack_evidence
from stage_runner.crashes.findings import record_finding
from stage_runner.crashes.generated import ARGUMENT_RULES, examine_calls, is_already_cured, last_resort
from stage_runner.crashes.intake import file_sample
from stage_runner.crashes.model_harness import model_harness_evidence
from stage_runner.crashes.own_harness import own_harness_evidence
from stage_runner.crashes.replay import OutOfTimeError, Replay, Replayer
from stage_runner.crashes.store import CrashFolder
from stage_runner.documents import load_or_empty, save, write_atomically
from stage_runner.synthesis.calls import Call

log = logging.getLogger(__name__)

TRIES = 3
MAX_SUSPECTED = 3  # samples of one crash and harness that go through the clean build
COSTLY = ("out-of-memory", "timeout")
# Memory errors first: when time runs short, the costly and less serious kinds are those left unjudged.
ORDER = ["memory", "undefined", "abort", "recursion", "leak", "unparsed", *COSTLY]


def triage_all(bench: Bench, asked: list[str]) -> TriageOutput:
    """Judges every sample that has no judgement, asked for or not: a killed `run` may never have announced it."""
    touched = set(asked)
    try:
        for _ in range(2):  # a replay can turn up another crash
            for case in sorted(_waiting(bench), key=lambda case: ORDER.index(case.sample.trace.family)):
                touched.add(case.crash.id)
                store_judgement(case, _judge(case) if _could_change_verdict(case) else None)
    except OutOfTimeError:
        log.info("Out of time; what is left stays unjudged.")
    return _sort_out(bench, sorted(touched))


def _waiting(bench: Bench) -> Iterator[Case]:
    for crash in CrashFolder.all(bench.folder):
        triage = load_or_empty(crash.triage, Triage)
        seen = {judgement.sample for judgement in triage.judgements} | set(triage.skipped)
        yield from (Case(bench, crash, sample) for sample in crash.samples() if sample.name not in seen)


def _could_change_verdict(case: Case) -> bool:
    triage = load_or_empty(case.crash.triage, Triage)
    if case.crash.is_settled() or (triage.label == "upstream_bug" and case.crash.record() is None):
        return False
    # Each harness has its own allowance, as another's calls may bring the proof that these lacked.
    same = (each for each in triage.judgements if each.harness == case.sample.harness)
    suspected = sum(each.label != "harness_bug" and each.reproduced for each in same)
    return suspected < (1 if case.sample.trace.family in COSTLY else MAX_SUSPECTED)


def store_judgement(case: Case, judgement: Judgement | None) -> None:
    triage = load_or_empty(case.crash.triage, Triage)
    if judgement:
        triage.judgements.append(judgement)
        triage.label = triage.best.label
        log.info("%s %s: %s", case.crash.id, judgement.label, " ".join(each.text for each in judgement.evidence))
    else:
        triage.skipped.append(case.sample.name)
    save(case.crash.triage, triage)


def _sort_out(bench: Bench, crashes: list[str]) -> TriageOutput:
    output = TriageOutput()
    for crash in (CrashFolder.of(bench.folder, each) for each in crashes):
        triage, record = load_or_empty(crash.triage, Triage), crash.record()
        if any(judgement.lessons for judgement in triage.judgements):
            output.harness_bugs.append(crash.id)
        if not triage.judgements or crash.is_settled():
            continue
        if triage.label == "harness_bug":
            output.findings.append(record_finding(bench, crash, "false_positive", triage.best.reason).finding)
            output.harness_bugs += [] if crash.id in output.harness_bugs else [crash.id]
        elif record is None or record.sample != triage.best.sample:
            output.suspects.append(crash.id)
    return output


def _judge(case: Case) -> Judgement | None:
    """None where the sample is really another crash's."""
    bench, sample, data = case.bench, case.sample, case.data
    replayer = Replayer(bench.sources, case.binary, sample.trace, bench.deadline)
    replay = _replay(replayer, data)
    if replay.trace and replay.signature and not replayer.resembles(replay):
        other = file_sample(
            bench.folder, sample.harness, case.binary, data, replay.output, replay.trace, replay.signature
        )
        # A process that is stopped or slowed while it reports looks like these, and several leaks come in any order.
        if sample.trace.family in ("unparsed", *COSTLY) or sample.trace.family == replay.trace.family == "leak":
            if case.crash.record() is None:
                record_finding(bench, case.crash, "unknown", "Run again, it is another crash.", duplicate_of=other.id)
            return None
    write_atomically(case.crash.reduced(sample.name), data)
    judgement = Judgement(sample=sample.name, harness=sample.harness, reproduced=replayer.resembles(replay))
    if judgement.reproduced and replay.trace:
        replayer.cpu_limit = hangs.BRIEF_SECONDS if replay.trace.family == "timeout" else 0.3 + 2 * replay.cpu_seconds
        _experiment(case, replay.trace, replayer, judgement)
    else:
        judgement.evidence = _without_replay(case, replay)
        judgement.label = label_of(judgement.evidence)
    return judgement


def _experiment(case: Case, trace: Trace, replayer: Replayer, judgement: Judgement) -> None:
    judgement.evidence = list(stack_evidence(trace, case.bench))
    constraint, made = None, list[Call]()
    if warning := documented_limit(trace, case.bench):
        judgement.evidence.append(warning)
    elif case.is_generated:
        found = examine_calls(case, replayer)
        write_atomically(case.crash.reduced(case.sample.name), found.data)
        judgement.calls, constraint, made = found.spelled_out, found.constraint, found.calls
        judgement.evidence.append(found.evidence)
    else:
        judgement.evidence += own_harness_evidence(trace, case.data, replayer, case.bench)
        if case.harness.shape == "model":
            judgement.evidence += model_harness_evidence(case, trace, replayer)
    judgement.label = label_of(judgement.evidence)
    if judgement.label == "harness_bug" and case.is_generated and not is_already_cured(case, replayer):
        is_forbidden = warning is not None
        judgement.lessons = (
            [constraint] if constraint else last_resort(case, trace, judgement.reason, made, is_forbidden=is_forbidden)
        )
        # The batch's later crashes may have the same cause, and then need no rule of their own.
        for lesson in judgement.lessons:
            if lesson.kind not in ARGUMENT_RULES:
                case.bench.knowledge.constraints.add(lesson)


def _replay(replayer: Replayer, data: bytes) -> Replay:
    if replayer.expected.family == "timeout":
        return replayer.run(data, cpu_limit=hangs.CONFIRM_SECONDS)
    for _ in range(1 if replayer.expected.family == "out-of-memory" else TRIES):
        if (replay := replayer.run(data)).trace:
            break
    return replay


def _without_replay(case: Case, replay: Replay) -> list[Evidence]:
    family = case.sample.trace.family
    if not replay.ran:
        text = f"The harness could not be run again: {replay.output.strip()[-300:]}"
    elif replay.trace:
        text = f"Run again, the input gave {replay.trace.crash_type} instead."
    elif family in COSTLY:
        text = f"Alone, the input ends normally in {replay.cpu_seconds:.2f} CPU seconds, within the memory limit: "
        text += "the fuzzer's process had been starved, or had grown over many inputs."
        return [Evidence(points_to="harness", source="experiment", text=text)]
    else:
        text = f"The input alone did not crash in {TRIES} runs; it may need state left by earlier inputs."
    stacks = stack_evidence(case.sample.trace, case.bench)
    return [*stacks, Evidence(points_to="neither", source="experiment", text=text)]
