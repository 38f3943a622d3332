"""`report`: findings, coverage and run_summary.json."""

from stage_runner.context import StageContext
from stage_runner.contracts.library import RuntimeFacts
from stage_runner.contracts.summary import FuzzResult, ReportParams
from stage_runner.coverage.measurement import Measurement
from stage_runner.coverage.report import write_coverage_reports
from stage_runner.crashes.findings import publish_findings
from stage_runner.crashes.recheck import recheck_earlier
from stage_runner.documents import load, save
from stage_runner.exporting.projects import write_export
from stage_runner.fuzzing.ledger import unreported_rounds
from stage_runner.proposals.ledger import close_ledger

LEAKS_UNCHECKED = "Memory leaks were not checked: LeakSanitizer needs ptrace, which is not allowed where the task ran."


def run(context: StageContext, params: ReportParams) -> FuzzResult:
    folder, result = context.folder, params.so_far
    for output in unreported_rounds(folder):
        result.executions += output.executions
        result.fuzz_cpu_seconds += output.cpu_seconds
    close_ledger(folder)
    if not load(folder.runtime_facts, RuntimeFacts).leak_detection:
        result.warnings.append(LEAKS_UNCHECKED)
    result.fixed = recheck_earlier(context)
    result.findings = publish_findings(context)
    # Coverage is the part that can run out of time or memory, and the rest must not be lost with it.
    save(folder.run_summary, result)
    if params.measure_coverage:
        measurement = Measurement.for_stage(context)
        result.coverage = write_coverage_reports(measurement)
        save(folder.run_summary, result)
        write_export(measurement, context.request.spec)
    return result
