"""`function-report`: the gate, the coverage report, the findings and run_summary.json."""

from stage_runner.context import StageContext
from stage_runner.contracts.function import Attempt, HarnessReportParams, HarnessResult, Trial
from stage_runner.contracts.harnesses import HarnessIndex
from stage_runner.contracts.library import RuntimeFacts
from stage_runner.coverage.measurement import Measurement
from stage_runner.coverage.report import write_coverage_reports
from stage_runner.crashes.findings import publish_findings
from stage_runner.documents import load, load_or_empty, save
from stage_runner.function import trials
from stage_runner.function.journal import Journal
from stage_runner.function.measuring import reach_of
from stage_runner.function.setting import within
from stage_runner.stages.report import LEAKS_UNCHECKED
from stage_runner.synthesis.writing import drop


def run(context: StageContext, params: HarnessReportParams) -> HarnessResult:
    journal, result = Journal(context.folder.root), params.so_far
    spec, context = journal.spec, within(context, journal.spec.setting)
    result.stubs, result.retries = spec.stubs, spec.setting_repairs + sum(each.repairs for each in spec.attempts)
    result.findings = publish_findings(context) if spec.setting else []
    _put_away_others(context, journal)
    if attempt := journal.attempt(spec.harness):
        result.harness, result.author, result.route, result.entry = (
            spec.source,
            attempt.author,
            attempt.route,
            attempt.entry,
        )
        _measure(context, journal, attempt, result)
    else:
        reasons = "; ".join(dict.fromkeys(each.rejected for each in spec.attempts))
        detail = spec.problem.message if spec.problem else f"No harness could be made: {reasons or 'time ran out'}."
        result.run = Trial(status="no_harness", detail=detail)
    save(context.folder.run_summary, result)
    return result


def _measure(context: StageContext, journal: Journal, attempt: Attempt, result: HarnessResult) -> None:
    if not result.rounds:
        result.run = Trial(status="not_run", detail="The harness was built, but its trial executed nothing.")
        return
    reach = reach_of(context, journal, attempt)
    result.run, result.function_coverage = reach.trial, reach.branches
    if not load(context.folder.runtime_facts, RuntimeFacts).leak_detection:
        result.warnings.append(LEAKS_UNCHECKED)
    save(context.folder.run_summary, result)
    result.coverage = write_coverage_reports(Measurement.for_stage(context))


def _put_away_others(context: StageContext, journal: Journal) -> None:
    folder = context.folder
    trials.select(context, journal.spec.harness)
    index = load_or_empty(folder.harness_index, HarnessIndex)
    for harness in (each for each in index.harnesses if each.status == "dropped"):
        drop(folder, harness, harness.reason)
    save(folder.harness_index, index)
    # Those that never compiled are not in the index, nor are adapters.
    kept = (folder.root / journal.spec.source).read_text("latin-1") if journal.spec.source else ""
    rejected = (
        path for each in journal.spec.attempts if each.rejected for path in folder.harnesses.glob(f"{each.harness}.c*")
    )
    for path in [
        *rejected,
        *(path for path in folder.harnesses.glob("feed_target*.h") if f"<{path.name}>" not in kept),
    ]:
        (folder.fuzz / "dropped").mkdir(exist_ok=True)
        path.replace(folder.fuzz / "dropped" / path.name)
