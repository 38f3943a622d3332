"""The routes of a fuzz task, one story each."""

import pytest

from stage_runner.contracts.base import Problem
from tests.workflow.simulation import (
    BROKEN,
    CORES,
    COVERAGE,
    NO_HARNESS,
    by_stage,
    finding,
    simulate,
    simulate_in_langgraph,
)

START = ["init", "analysis", "plan", "synthesize", "build", "run", "probe"]
JUDGE = ["crash-triage", "re-build", "re-run", "crash-analysis"]
REPLAN = ["plan", "synthesize", "build"]
CRASH = {"new_crashes": ["c1"]}
PLATEAU = {"signals": ["run_no_progress"], "seconds": 30}


def deciding(decision):
    return {"coverage": COVERAGE, "decision": decision}


def follows(stages, expected):
    return any(stages[start : start + len(expected)] == expected for start in range(len(stages)))


def test_fuzzing_starts_before_the_probe_and_planning_follows_it():
    task = simulate(by_stage(build=[{"ready": ["a"]}, {"ready": ["a", "b"]}]), fuzz_cpu_budget=60)
    assert task.stages[:11] == [*START, *REPLAN, "run"]
    assert [params["round"] for params in task.params("plan")] == [1, 2]
    assert task.stages[-2:] == ["run", "report"]
    assert task.error is None


def test_the_first_round_takes_a_fifth_of_a_cpu_budget_and_the_rest_is_spent():
    task = simulate(fuzz_cpu_budget=60)
    assert task.params("run")[0]["cpu_seconds"] == pytest.approx(12)
    assert task.result["fuzz_cpu_seconds"] == pytest.approx(60)
    assert task.result["seconds_to_first_execution"] == pytest.approx(5.25)


def test_rounds_scale_with_the_budget():
    counts = [simulate(total_time_budget=0, fuzz_cpu_budget=cpu).result["rounds"] for cpu in (2, 10, 60, 3600)]
    assert counts == sorted(set(counts))


def test_a_round_is_no_longer_than_the_run_time_budget():
    assert {params["wall_seconds"] <= 20 for params in simulate(run_time_budget=20).params("run")} == {True}


def test_workers_are_shards_that_divide_the_cpu():
    task = simulate(fuzz_cpu_budget=60, workers=3)
    first = [call for call in task.calls if call.stage == "run" and call.attempt == 1]
    assert [(call.shard, call.params["cpu_seconds"]) for call in first] == [(0, 4), (1, 4), (2, 4)]


def test_a_ten_minute_task_keeps_fuzzing_beside_slow_analysis():
    slow = {"seconds": 10}
    script = by_stage(
        analysis=slow, probe={"seconds": 40}, build=slow, coverage_analysis=slow | deciding("improve"), run=CRASH
    )
    task = simulate(script)
    assert task.stages.count("improve-harness") >= 3
    assert task.result["fuzz_cpu_seconds"] > 0.85 * CORES * 600
    assert task.clock <= 600


def test_when_the_clock_ends_the_task_the_first_build_is_hurried_and_finished_beside_the_first_round():
    task = simulate()
    assert task.stages[4:8] == ["build", "run", "build", "probe"]
    assert [params["hurried"] for params in task.params("build")] == [True, False, False]
    assert not any(params["hurried"] for params in simulate(fuzz_cpu_budget=60).params("build"))


def test_one_round_follows_another_beside_a_stage_that_outlasts_them():
    task = simulate(by_stage(probe={"seconds": 170}, run=[CRASH]))
    assert task.stages[7:9] == ["probe", "run"]
    assert task.result["fuzz_cpu_seconds"] > 0.95 * CORES * task.clock
    assert [each["id"] for each in task.result["findings"]] == ["c1"]


def test_a_crash_that_comes_in_during_triage_is_judged_next():
    rounds = [CRASH, {"new_crashes": ["c2"], "seconds": 5}]
    task = simulate(by_stage(run=rounds, crash_triage=[{"seconds": 20}]))
    assert [params["crashes"] for params in task.params("crash-triage")] == [["c1"], ["c2"]]


def test_a_cpu_budget_is_saved_for_after_the_improvements():
    task = simulate(by_stage(coverage_analysis=deciding("improve")), fuzz_cpu_budget=60)
    assert follows(task.stages, ["run", "coverage-analysis", "per-input-replay", "improve-harness", "build", "run"])
    assert not any(params["background"] for params in task.params("run"))


def test_a_real_bug_is_recorded_and_fuzzing_goes_on():
    task = simulate(by_stage(run=[CRASH]), fuzz_cpu_budget=60)
    assert task.stages[:11] == START + JUDGE
    assert [found["id"] for found in task.result["findings"]] == ["c1"]
    assert task.result["fuzz_cpu_seconds"] == pytest.approx(60)


def test_stop_on_first_ends_at_a_real_bug_and_at_nothing_less():
    unknown = {"findings": [finding("c1", "unknown")]}
    task = simulate(by_stage(run=[CRASH, {"new_crashes": ["c2"]}], crash_analysis=[unknown]), stop_on_first=True)
    assert task.stages[-6:] == ["run", *JUDGE, "report"]
    assert [params["stop_at_crash"] for params in task.params("run")] == [True, True]


def test_a_harness_bug_is_fixed_after_the_suspects_are_judged():
    triage = {"harness_bugs": ["c1"], "suspects": ["c2"]}
    task = simulate(by_stage(run=[None, {"new_crashes": ["c1", "c2"]}], crash_triage=triage), fuzz_cpu_budget=60)
    assert follows(task.stages, [*JUDGE, "fix-harness", "synthesize", "build"])
    assert task.params("fix-harness") == [{"crashes": ["c1"]}]


def test_a_library_with_no_pipeline_is_probed_for_call_sequences():
    task = simulate(by_stage(build=[NO_HARNESS]))
    assert task.stages[4:10] == ["build", "probe", *REPLAN, "run"]
    assert task.error is None
    assert simulate(by_stage(build=NO_HARNESS)).error["message"] == NO_HARNESS.message


def test_trying_seeds_counts_toward_the_cpu_budget():
    def greedy(call):
        return {"fuzz_cpu_seconds": call.params["fuzz_cpu_seconds"]} if call.stage == "build" else None

    task = simulate(greedy, fuzz_cpu_budget=60)
    assert task.result["fuzz_cpu_seconds"] == pytest.approx(60)
    assert sum(params["cpu_seconds"] for params in task.params("run")) < 55


def test_seeds_that_overrun_the_cpu_budget_still_leave_a_round():
    task = simulate(by_stage(build={"fuzz_cpu_seconds": 4}), fuzz_cpu_budget=3)
    assert [params["cpu_seconds"] for params in task.params("run")] == [1]


def test_a_crash_is_not_judged_without_the_probe_even_after_the_only_round():
    assert simulate(by_stage(run=[CRASH]), fuzz_cpu_budget=1).stages[5:8] == ["run", "probe", "crash-triage"]


def test_the_last_rounds_crashes_are_judged_in_time():
    task = simulate(lambda call: {"new_crashes": [call.key]} if call.stage == "run" else None, total_time_budget=120)
    assert len(task.result["findings"]) == task.result["rounds"]
    assert task.clock <= 120


@pytest.mark.parametrize("stage", ["init", "analysis", "plan", "synthesize", "build"])
def test_a_failure_before_there_is_anything_to_fuzz_ends_the_task(stage):
    task = simulate(by_stage(**{stage: BROKEN}))
    assert task.stages[-1] == stage
    assert task.error["code"] == "broken"


@pytest.mark.parametrize(
    "stage", ["probe", "coverage_analysis", "per_input_replay", "improve_harness", "crash_triage", "re_build", "report"]
)
def test_a_failure_in_an_optional_stage_is_a_warning_and_is_tried_at_most_twice(stage):
    task = simulate(by_stage(**{"run": [CRASH], "coverage_analysis": deciding("improve"), stage: BROKEN}))
    name = stage.replace("_", "-")
    assert task.error is None
    assert task.result["executions"] > 0
    assert task.result["warnings"] == [f"{name} failed: It broke."]
    assert task.stages.count(name) <= 2


def test_when_improving_keeps_failing_the_task_plans_again_instead():
    task = simulate(by_stage(coverage_analysis=deciding("improve"), improve_harness=BROKEN))
    assert "plan" in task.stages[len(task.stages) - task.stages[::-1].index("improve-harness") :]


def test_a_second_try_at_the_report_leaves_out_coverage():
    task = simulate(by_stage(report=[BROKEN]))
    assert [params["measure_coverage"] for params in task.params("report")] == [True, False]


def test_a_run_that_fails_is_tried_once_more_after_a_build():
    task = simulate(by_stage(run=BROKEN))
    assert task.stages.count("run") == 2
    assert task.stages[-2:] == ["build", "run"]
    assert task.error["code"] == "broken"


def test_a_run_that_its_executor_ended_is_a_signal_and_its_cpu_counts_as_spent():
    killed = Problem(code="out_of_memory", message="It ran out of memory.")
    task = simulate(by_stage(run=[None, killed]), fuzz_cpu_budget=60)
    assert task.error is None
    assert task.result["signals"] == ["run_resource_exhaustion"]
    assert sum(params["cpu_seconds"] for params in task.params("run")) == pytest.approx(60)


@pytest.mark.parametrize(
    ("script", "code"),
    [
        (by_stage(build={"ready": []}), "no_harness"),
        (by_stage(run={"executions": 0}), "no_library_code_executed"),
        (by_stage(report={"coverage": {"functions": {"covered": 0, "total": 9}}}), "no_library_code_executed"),
        (by_stage(analysis={"seconds": 600}, build={"ready": []}), "out_of_time"),
    ],
)
def test_a_task_that_executed_no_library_code_is_an_error(script, code):
    assert simulate(script).error["code"] == code


def test_plateaus_end_rounds_early_only_until_that_stops_paying():
    task = simulate(lambda call: PLATEAU if call.params.get("stop_at_plateau") else None)
    assert [params["stop_at_plateau"] for params in task.params("run")][:3] == [True, True, False]
    assert task.clock > 550


def test_a_finite_budget_is_spent_even_when_nothing_is_left_to_improve():
    task = simulate(by_stage(coverage_analysis=deciding("stop")), fuzz_cpu_budget=60)
    assert task.result["rounds"] == 2
    assert task.result["fuzz_cpu_seconds"] == pytest.approx(60)


@pytest.mark.parametrize("script", [by_stage(run=PLATEAU), by_stage(coverage_analysis=deciding("stop"))])
def test_an_unlimited_task_ends_when_it_stops_gaining(script):
    task = simulate(script, total_time_budget=0)
    assert task.error is None
    assert task.result["rounds"] <= 4


@pytest.mark.parametrize("spec", [{"fuzz_cpu_budget": 30, "workers": 2}, {"total_time_budget": 60}])
def test_a_task_resumed_from_its_checkpoint_at_every_stage_takes_the_same_course(spec):
    script = by_stage(run=[CRASH], coverage_analysis=deciding("improve"))
    resumed, unbroken = simulate_in_langgraph(script, **spec), simulate(script, **spec)
    assert resumed.calls == unbroken.calls
    assert resumed.result == unbroken.result
