"""`harrow fuzz` as a user runs it: every stage is real, and runs in its sandbox."""

import json
import shutil
import signal
from pathlib import Path

from stage_runner.contracts.fuzzing import RunLedger
from stage_runner.documents import load
from tests.support.tasks import LIBRARIES, REPOSITORY
from tests.support.waiting import wait_for

PROMISED_FILES = [
    "fuzz/harnesses/*.c",
    "fuzz/corpus/*/*",
    "fuzz/*.dict",
    "fuzz/build.py",
    "fuzz/PLAN.md",
    *(f"fuzz/{name}.json" for name in ("targets", "selected_targets", "execution_plan", "repo_understanding")),
    *(f"fuzz/{name}.json" for name in ("analysis_context", "build_strategy", "build_runtime_facts")),
    *(f"fuzz/{name}.json" for name in ("harness_index", "constraint_memory", "coverage/frontier")),
    "fuzz/coverage/html/index.html",
    "fuzz/coverage/lcov.info",
    *(f"crashes/*/{name}" for name in ("crash_info.md", "crash_triage.json", "repro_context.json")),
    "crashes/*/crash_analysis.md",
]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_every_stage_succeeded(job):
    assert (job["status"], job["error"]) == ("success", None)
    assert [stage for stage in job["stages"] if stage["error"]] == []


def test_the_examples_bug_is_found_and_every_promised_file_is_written(harrow, tmp_path):
    source = shutil.copytree(REPOSITORY / "examples" / "inifile", tmp_path / "my café")
    before = contents(source)
    status, job = harrow.run("fuzz", source, "--stop-on-first", "--fuzz-cpu", "30s")

    assert_every_stage_succeeded(job)
    assert status == 1
    bugs = [finding for finding in job["result"]["findings"] if finding["verdict"] == "real_bug"]
    assert [(bug["function"], bug["file"]) for bug in bugs] == [("read_quoted", "src/parse.c")]
    assert [pattern for pattern in PROMISED_FILES if not harrow.files(pattern)] == []
    assert json.loads(Path(job["output_dir"], "run_summary.json").read_text()) == job["result"]
    assert contents(source) == before


def test_a_sound_library_killed_while_it_fuzzes_resumes_within_its_cpu_budget(harrow):
    first = harrow.start("fuzz", LIBRARIES / "meson", "--fuzz-cpu", "8s", "--workers", "2")

    def spent():
        return sum(load(path, RunLedger).output.cpu_seconds for path in harrow.files("stages/run-2-*/ledger.json"))

    wait_for(spent, seconds=500)
    first.kill()
    first.wait()
    (request,) = harrow.files("stages/init-1-0/request.json")
    status, job = harrow.run("resume", json.loads(request.read_text())["task_id"])

    assert_every_stage_succeeded(job)
    assert status == 0
    result = job["result"]
    assert 6 < result["fuzz_cpu_seconds"] <= 8
    assert result["findings"] == []
    assert result["coverage"]["branches"]["covered"] > 0.8 * result["coverage"]["branches"]["total"]
    assert 0 < result["seconds_to_first_execution"] < job["elapsed_seconds"]
    assert {stage["shard"] for stage in job["stages"] if stage["stage"] == "run"} == {0, 1}


def test_without_a_cpu_budget_the_probe_and_the_second_plan_run_beside_the_first_round(harrow):
    process = harrow.start("fuzz", LIBRARIES / "cmake", "--time", "1h")
    wait_for(lambda: harrow.files("stages/plan-2-0/result.json"), seconds=500)
    process.send_signal(signal.SIGINT)
    _, job = harrow.finish(process)

    assert (job["status"], job["resumable"]) == ("stopped", True)
    stages = {(stage["stage"], stage["attempt"]): stage for stage in job["stages"]}
    assert stages["probe", 1]["status"] == "success"
    assert stages["run", 1]["started_at"] < stages["probe", 1]["finished_at"]
    assert load(harrow.files("stages/run-1-0/ledger.json")[0], RunLedger).output.executions > 0
