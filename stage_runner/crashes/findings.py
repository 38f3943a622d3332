"""Recording a verdict, and listing every crash of a task."""

import json

from stage_runner.context import StageContext
from stage_runner.contracts.crashes import Finding, FindingRecord, Sample, Trace, Triage, Verdict
from stage_runner.crashes.case import Bench
from stage_runner.crashes.rating import rate
from stage_runner.crashes.reports import write_reports
from stage_runner.crashes.sarif import sarif_log
from stage_runner.crashes.signature import culprit, plain_name
from stage_runner.crashes.store import CrashFolder
from stage_runner.documents import load_or_empty, save, write_atomically

VERDICTS = ["real_bug", "unknown", "false_positive"]
SEVERITIES = ["high", "medium", "low", None]


def record_finding(
    bench: Bench,
    crash: CrashFolder,
    verdict: Verdict,
    reason: str,
    trace: Trace | None = None,
    duplicate_of: str | None = None,
) -> FindingRecord:
    record = _describe(bench, crash, verdict, reason, trace)
    record.duplicate_of = duplicate_of
    write_reports(bench, crash, record)
    save(crash.finding, record)
    return record


def publish_findings(context: StageContext) -> list[Finding]:
    """Every distinct crash, the gravest first, and findings.sarif. One that was never judged is `unknown`."""
    bench = Bench(context)
    records = [_latest(bench, crash) for crash in CrashFolder.all(bench.folder)]
    records = [record for record in records if record.duplicate_of is None]
    records.sort(key=lambda each: (VERDICTS.index(each.finding.verdict), SEVERITIES.index(each.finding.severity)))
    write_atomically(bench.folder.sarif, json.dumps(sarif_log(records), indent=1).encode() + b"\n")
    return [record.finding for record in records]


def _latest(bench: Bench, crash: CrashFolder) -> FindingRecord:
    record, triage = crash.record(), load_or_empty(crash.triage, Triage)
    if record and (not triage.judgements or triage.best.sample == record.sample or crash.is_settled()):
        return record
    if triage.judgements and triage.label == "harness_bug":
        record = _describe(bench, crash, "false_positive", triage.best.reason, None)
    else:
        record = _describe(bench, crash, "unknown", "The task ended before this crash could be judged.", None)
    write_reports(bench, crash, record)  # but no finding.json: a resumed task can still judge it
    return record


def _describe(bench: Bench, crash: CrashFolder, verdict: Verdict, reason: str, trace: Trace | None) -> FindingRecord:
    sample = _chosen_sample(crash)
    if not crash.input.exists():
        write_atomically(crash.input, (crash.sample(sample.name) / "input").read_bytes())
    trace = trace or sample.trace
    frame, rating = culprit(trace, bench.sources), rate(trace)
    finding = Finding(id=crash.id, verdict=verdict, crash_type=trace.crash_type, title=rating.name)
    if frame:
        finding.function, finding.file, finding.line = plain_name(frame.function), frame.file, frame.line
    finding.title += f" in {finding.function}" if frame else f" in the harness {sample.harness}"
    if verdict == "real_bug":
        finding.severity, finding.cwe = rating.severity, rating.cwe
    return FindingRecord(finding=finding, reason=reason, sample=sample.name, trace=trace, signature=sample.signature)


def _chosen_sample(crash: CrashFolder) -> Sample:
    triage, samples = load_or_empty(crash.triage, Triage), crash.samples()
    return next((sample for sample in samples if triage.judgements and sample.name == triage.best.sample), samples[0])
