"""What holds for a fuzz task whatever its stages answer."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from stage_runner.contracts.base import Problem
from tests.workflow.simulation import BROKEN, COVERAGE, NO_HARNESS, finding, simulate
from workflow.fuzz.budget import SHORTEST_REPORT
from workflow.fuzz.routes import MAX_TAKEN_PER_ROUND

CRASHES = [{}, {"new_crashes": ["c1"]}, {"new_crashes": ["c2", "c3"]}]
ANSWERS = {
    "plan": [{"changed": True}, {"changed": False}],
    "build": [{"ready": []}, {"ready": ["a", "b"]}, {}, NO_HARNESS],
    "run": [*CRASHES, {"executions": 0}, {"signals": ["run_no_progress"], "seconds": 30}, {"seconds": 1} | CRASHES[1]],
    "coverage-analysis": [{"coverage": COVERAGE, "decision": each} for each in ("run", "improve", "plan", "stop")],
    "improve-harness": [{"next": each} for each in ("build", "run", "plan")],
    "crash-triage": [{}, {"harness_bugs": ["c1"], "suspects": []}, {"harness_bugs": ["c2"]}],
    "fix-harness": [{}, {"changed": []}],
    "re-build": [{}, {"crashes": []}],
    "crash-analysis": [{}, {"findings": [finding("c1", "false_positive")]}, {"findings": [finding("c2", "unknown")]}],
}
MISHAPS = [BROKEN, Problem(code="stage_deadline", message="Too slow."), {"seconds": 45}]


def cycling(answers):
    return lambda call: answers[call.stage][(call.attempt + call.shard) % len(answers[call.stage])]


LATER_STAGES = [*ANSWERS, "probe", "synthesize", "per-input-replay", "re-run", "report"]
scripts = st.fixed_dictionaries(
    {"init": st.just([{}]), "analysis": st.sampled_from([[{}], [{"seconds": 45}]])}
    | {
        stage: st.lists(st.sampled_from(ANSWERS.get(stage, [{}]) * 4 + MISHAPS), min_size=1, max_size=4)
        for stage in LATER_STAGES
    }
).map(cycling)
specs = st.fixed_dictionaries(
    {
        "total_time_budget": st.sampled_from([5, 60, 600, 3600]),
        "fuzz_cpu_budget": st.sampled_from([0, 0.5, 7, 60, 100_000]),
        "run_time_budget": st.sampled_from([0, 40]),
        "workers": st.sampled_from([None, 3]),
        "stop_on_first": st.booleans(),
    }
)


@settings(max_examples=200)
@given(scripts, specs)
def test_every_task_ends_within_its_budgets_and_keeps_what_it_found(script, spec):
    task = simulate(script, **spec)
    outputs = [(call, task.results[call.key].output) for call in task.calls]

    assert task.unjoined == []
    assert task.result["fuzz_cpu_seconds"] <= (spec["fuzz_cpu_budget"] or 1e9) + 1e-6
    assert task.clock <= spec["total_time_budget"] + 2 * SHORTEST_REPORT + 3

    executed = sum(output.get("executions", 0) for call, output in outputs if call.stage == "run")
    judged = {each["id"] for call, output in outputs if call.stage != "report" for each in output.get("findings", [])}
    assert task.result["executions"] == executed
    assert {each["id"] for each in task.result["findings"]} == judged
    found_bug = any(each["verdict"] == "real_bug" for each in task.result["findings"])
    assert (task.error is None) == (executed > 0 or found_bug)
    if task.error is None:
        assert task.stages[-1] == "report"


@settings(max_examples=100)
@given(scripts, specs)
def test_no_stage_repeats_without_bound_between_rounds(script, spec):
    since_round = Counter()
    for stage in simulate(script, **spec).stages:
        since_round = Counter() if stage == "run" else since_round + Counter([stage])
        assert max(since_round.values(), default=0) <= MAX_TAKEN_PER_ROUND


@settings(max_examples=50)
@given(scripts, st.sampled_from([0.5, 60, 5000]))
def test_a_task_without_a_clock_ends_within_its_cpu(script, cpu):
    task = simulate(script, total_time_budget=0, fuzz_cpu_budget=cpu)
    assert task.result["fuzz_cpu_seconds"] <= cpu + 1e-6
