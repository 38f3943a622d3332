"""What the report adds to the figures that the graph hands it."""

from stage_runner.contracts.fuzzing import RunLedger, RunOutput
from stage_runner.contracts.library import RuntimeFacts
from stage_runner.contracts.summary import FuzzResult
from stage_runner.documents import load, save
from stage_runner.fuzzing.ledger import LEDGER


def test_a_shard_that_failed_still_counts_and_one_that_succeeded_counts_once(task):
    task.add("flat")
    output = task.fuzz(0.2)
    save(task.folder.root / "stages/run-2-0" / LEDGER, RunLedger(output=RunOutput(executions=7, cpu_seconds=1)))
    so_far = FuzzResult(executions=output.executions, fuzz_cpu_seconds=output.cpu_seconds)
    result = task.run("report", so_far=so_far, measure_coverage=False)
    assert (result.executions, result.fuzz_cpu_seconds) == (output.executions + 7, output.cpu_seconds + 1)
    assert load(task.folder.run_summary, FuzzResult) == result


def test_a_crash_that_was_never_judged_is_unknown(task):
    task.add("trouble", [b"assert"])
    (crash,) = task.fuzz(0.3).new_crashes
    result = task.run("report", measure_coverage=False)
    assert [(finding.id, finding.verdict) for finding in result.findings] == [(crash, "unknown")]


def test_where_leaks_cannot_be_checked_the_report_says_so(task):
    facts = load(task.folder.runtime_facts, RuntimeFacts)
    save(task.folder.runtime_facts, facts.model_copy(update={"leak_detection": False}))
    task.add("trouble", [b"leak"])
    assert task.fuzz(0.3).new_crashes == []
    (warning,) = task.run("report", measure_coverage=False).warnings
    assert "leaks were not checked" in warning
