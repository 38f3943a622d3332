"""A model thinks beside the fuzzers, and whatever it does, they lose nothing by it."""

from itertools import pairwise
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stage_runner.contracts.base import Problem
from tests.workflow import simulation
from tests.workflow.simulation import BROKEN, EPOCH, NO_HARNESS, by_stage
from workflow.fuzz.budget import SHORTEST_REPORT

USUAL = {
    "consult": lambda params: {
        "ready": 1,
        "questions": int(params["may_ask"] and not params["answers"]),
        "seconds": 0.1,
    },
    "repair-library": lambda params: {"built": False},
    "ask": lambda params: {"answered": 1, "seconds": 5},
}
STALLS = {"answered": 0, "seconds": 10**6}


def simulate(script=None, run=simulation.simulate, **spec):
    with mock.patch.dict(simulation.USUAL, USUAL):
        return run(script, **{"model": "some"} | spec)


def spans(task, stage):
    results = [task.results[call.key] for call in task.calls if call.stage == stage]
    return [(each.started_at - EPOCH, each.started_at - EPOCH + each.wall_seconds) for each in results]


def test_with_no_model_nothing_is_asked():
    crashing = by_stage(run=[{"new_crashes": ["c1"]}])
    assert not {"ask", "consult"} & set(simulate(crashing, model=None).stages)


@pytest.mark.parametrize("spec", [{}, {"fuzz_cpu_budget": 60}, {"stop_on_first": True}, {"total_time_budget": 90}])
def test_a_model_that_stalls_delays_no_fuzzing_and_takes_none_away(spec):
    alone, stalled = simulate(model=None, **spec), simulate(by_stage(ask=STALLS), **spec)
    assert "ask" in stalled.stages
    assert stalled.result["seconds_to_first_execution"] == alone.result["seconds_to_first_execution"]
    assert stalled.result["fuzz_cpu_seconds"] >= 0.98 * alone.result["fuzz_cpu_seconds"]


def test_a_round_that_ends_early_is_followed_at_once_while_the_model_thinks():
    task = simulate(by_stage(ask=STALLS, run={"seconds": 10, "signals": ["run_no_progress"]}))
    rounds = spans(task, "run")
    assert len(rounds) > 10 and all(later[0] == earlier[1] for earlier, later in pairwise(rounds))


def test_an_answer_is_tried_during_the_round_in_which_it_comes():
    task = simulate()
    (_, answered), (tried, _) = spans(task, "ask")[0], spans(task, "consult")[1]
    assert tried == answered and any(start < tried < end for start, end in spans(task, "run"))
    assert task.params("consult")[1]["answers"] == "ask-1-0"


def test_cpu_is_saved_for_the_models_harness_where_time_is_plenty():
    stages = simulate(fuzz_cpu_budget=20).stages
    assert stages[stages.index("ask") :][:3] == ["ask", "consult", "run"]


def test_a_model_can_supply_the_only_harness():
    script = by_stage(build=NO_HARNESS, consult=[{"ready": 0}, {"ready": 1, "improved": True}])
    task = simulate(script)
    assert task.error is None and task.stages.index("ask") < task.stages.index("run")
    assert simulate(by_stage(build=NO_HARNESS, consult={"ready": 0, "questions": 0})).error["code"] == "no_harness"


@pytest.mark.parametrize("failure", [{"answered": 0, "stopped": "It broke."}, BROKEN])
def test_the_task_carries_on_without_a_model_that_failed_and_says_so(failure):
    task = simulate(by_stage(ask=failure, run=[{"new_crashes": ["c1"]}]), fuzz_cpu_budget=60)
    assert task.error is None and task.stages.count("ask") == 1
    assert task.result["warnings"] == ["The task carried on without the model. It broke."]


def test_the_bug_that_ends_a_task_is_still_explained():
    script = by_stage(run=[{"new_crashes": ["c1"], "seconds": 1}])
    task = simulate(script, simulation.simulate_in_langgraph, stop_on_first=True)
    assert task.stages[-5:] == ["crash-analysis", "consult", "ask", "consult", "report"]
    assert task.params("consult")[-1]["closing"]


@pytest.mark.parametrize("built", [True, False])
def test_a_library_that_does_not_build_gets_a_models_help_or_keeps_its_own_error(built):
    failed = Problem(code="build_failed", message="No such tool.")
    task = simulate(
        by_stage(analysis=failed, repair_library=[{"questions": 1}, {"built": True}] if built else {"questions": 1})
    )
    assert task.error == (None if built else failed.model_dump())
    assert task.stages.count("repair-library") == (2 if built else 4)


def test_a_models_harnesses_are_still_looked_over_after_it_has_failed():
    script = by_stage(
        consult={"improved": True},
        ask={"answered": 0, "stopped": "It broke."},
        run=[{}, {}, {}, {"new_crashes": ["c1"]}],
        crash_analysis={"findings": [simulation.finding("c1", "false_positive")]},
    )
    task = simulate(script, fuzz_cpu_budget=60)
    assert task.stages[-3:] == ["crash-analysis", "consult", "report"] and task.stages.count("ask") == 1


def cycle_of(*answers):
    return st.lists(st.sampled_from(answers), min_size=1, max_size=4)


@settings(max_examples=60)
@given(
    st.fixed_dictionaries(
        {
            "consult": cycle_of({}, {"questions": 3}, {"improved": True, "ready": 2}, {"seconds": 45}, BROKEN),
            "ask": cycle_of({}, STALLS, {"seconds": 0.1}, {"stopped": "Limit."}, Problem(code="x", message="y")),
            "run": cycle_of({}, {"new_crashes": ["c1"]}, {"signals": ["run_no_progress"], "seconds": 20}),
        }
    ),
    st.sampled_from([10, 60, 600]),
    st.sampled_from([0, 7, 60]),
    st.booleans(),
)
def test_whatever_a_model_does_the_task_ends_well_within_its_budgets(answers, seconds, cpu, stop_on_first):
    def script(call):
        return answers[call.stage][call.attempt % len(answers[call.stage])] if call.stage in answers else None

    task = simulate(script, total_time_budget=seconds, fuzz_cpu_budget=cpu, stop_on_first=stop_on_first)
    assert task.error is None and task.stages[-1] == "report"
    assert task.clock <= seconds + SHORTEST_REPORT
    assert task.result["fuzz_cpu_seconds"] <= (cpu or 1e9) + 1e-6
    assert "consult" not in task.stages[: task.stages.index("run")]
