from unittest import mock

import pytest

from tests.workflow import simulation
from tests.workflow.simulation import BROKEN, by_stage, finding, simulate_in_langgraph

PLACE = {"name": "f", "file": "a.c", "line": 1, "end_line": 2, "signature": "int f(void)", "language": "c"}
USUAL = {
    "function-knowledge": lambda params: {"function": PLACE, "index": "clang"},
    "function-harness": lambda params: {"ready": True, "executions": 10},
    "function-trial": lambda params: {"executions": 100},
    "function-verdicts": lambda params: {},
    "function-report": lambda params: params["so_far"] | {"run": {"status": "success"}},
}
MISSED = {"run": {"status": "not_reached", "detail": "It never ran."}}


def run(**scripts):
    with mock.patch.dict(simulation.USUAL, USUAL):
        done = simulate_in_langgraph(by_stage(**scripts), kind="harness", function="f")
    return done, [stage.removeprefix("function-") for stage in done.stages[2:]]


def test_verdicts_are_given_only_after_a_crash():
    done, stages = run()
    assert (stages, done.error, done.result["executions"]) == (["harness", "trial", "report"], None, 110)
    assert run(function_trial={"crashed": True})[1] == ["harness", "trial", "verdicts", "report"]


@pytest.mark.parametrize("stage", ["function_harness", "function_trial"])
def test_a_stage_that_fails_is_the_tasks_error_and_the_report_is_still_written(stage):
    done, stages = run(**{stage: BROKEN})
    assert (done.error["code"], stages[-1], done.result["function"]["name"]) == ("broken", "report", "f")


def test_a_harness_that_fails_the_gate_fails_the_task_unless_it_found_a_real_bug():
    assert run(function_report=MISSED)[0].error["code"] == "not_reached"
    assert run(function_report=MISSED | {"findings": [finding("a")]})[0].error is None
