"""The routes of a `livepatch` task, with scripted stages."""

from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langgraph.graph import END

from stage_runner.contracts.base import Problem
from stage_runner.contracts.livepatch import REWRITABLE, kernel_cache_access
from stage_runner.contracts.task import TaskSpec
from tests.workflow import simulation
from workflow.livepatch import STEPS, State

KERNEL = {"release": "6.1.0-1-amd64", "version": "6.1.4"}
MODULE = {"path": "m.ko", "name": "m", "sha256": "", "builder": "own", "functions": []}


def run(outcomes, fixes=1, stages=None, **spec):
    """`outcomes` has a problem's code, or None, for each build in turn. Its last one repeats."""
    builds = iter(outcomes)

    def build(params):
        code = next(builds, outcomes[-1])
        if code is None:
            return {"attempt": {"patch": f"{len(params['earlier'])}.patch"}, "build": MODULE}
        asks = params["may_ask"] and code in REWRITABLE
        return {"attempt": {"problem": {"code": code, "message": "Why."}}, "questions": int(asks)}

    usual = {
        "fetch-kernel": lambda _: {"indexed": KERNEL},
        "fetch-fixes": lambda _: {"fixes": [{"id": str(n), "name": str(n)} for n in range(fixes)]},
        "patch-build": build,
        "ask": lambda _: {"answered": 1},
        "patch-verify": lambda _: {},
        "patch-report": lambda params: {"reported": len(params["names"])},
    }
    control = simulation.Simulation(simulation.by_stage(**stages or {}))
    state = State(spec=TaskSpec(kind="livepatch", kernel=KERNEL["release"], **{"total_time_budget": 0} | spec))
    with mock.patch.dict(simulation.USUAL, usual), mock.patch("workflow.asking.interrupt", control.answer):
        while state.step != END:
            state.step = STEPS[state.step](state)
    return state, control


def test_a_fix_is_rewritten_at_most_five_times_and_keeps_its_own_reason():
    state, control = run(["changed_layout", "does_not_compile"], model="m")
    (fix,) = state.fixes
    assert (fix.retries, control.stages.count("ask"), fix.outcome, fix.module) == (5, 5, "refused", None)
    assert fix.reason == "changed_layout: Why."


@pytest.mark.parametrize("code", ["missing_tool", "kernel_mismatch", "kernel_does_not_compile", "already_fixed"])
def test_what_no_rewrite_can_cure_is_not_retried(code):
    assert "ask" not in run([code], model="m")[1].stages


def test_a_model_that_is_gone_is_not_asked_again_and_the_batch_goes_on():
    stages = {"ask": Problem(code="model_unavailable", message="Gone.")}
    state, control = run(["does_not_apply", "does_not_apply", None], 3, stages, model="m")
    assert [fix.outcome for fix in state.fixes] == ["refused", "refused", "verified"]
    assert control.stages.count("ask") == 1


def test_a_module_that_fails_verification_is_not_offered():
    (fix,) = run([None], stages={"patch_verify": {"problem": {"code": "oops", "message": "Oops."}}})[0].fixes
    assert (fix.success, fix.outcome, fix.module) == (False, "failed", None)


def test_fixes_for_which_no_time_is_left_are_still_reported():
    state, control = run([None], 4, {"patch_verify": {"seconds": 100}}, total_time_budget=50)
    assert [fix.problem and fix.problem.code for fix in state.fixes] == [None, *["out_of_time"] * 3]
    assert len(control.params("patch-report")[-1]["names"]) == 4


@given(
    st.lists(st.sampled_from([None, "does_not_apply", "missing_tool", "no_change"]), min_size=1, max_size=12),
    st.integers(1, 4),
    st.sampled_from([None, "m"]),
    st.booleans(),
)
def test_every_fix_is_reported_once_and_succeeds_only_if_verified(outcomes, fixes, model, verify):
    state, control = run(outcomes, fixes, model=model, verify=verify)
    reported = [fix["id"] for params in control.params("patch-report") for fix in params["ended"]]
    assert reported == [str(n) for n in range(fixes)]
    assert sum(fix.success for fix in state.fixes) == control.stages.count("patch-verify")
    assert all(fix.needs_review == bool(fix.build and fix.retries) for fix in state.fixes)
    assert all(fix.success != bool(fix.reason) for fix in state.fixes)


def test_nothing_that_a_user_supplies_runs_where_the_shared_kernels_can_be_written():
    debian, tree = (TaskSpec(kind="livepatch", kernel=kernel) for kernel in (KERNEL["release"], "/src/linux"))
    assert [step for step in STEPS if kernel_cache_access(debian, step) == "write"] == ["fetch-kernel", "index-kernel"]
    assert not any(kernel_cache_access(tree, step) for step in STEPS)
