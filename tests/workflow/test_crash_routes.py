"""The routes that a crash's verdict decides, and those of a `repro` task."""

from tests.workflow.simulation import BROKEN, by_stage, finding, simulate, simulate_in_langgraph

CRASH = {"new_crashes": ["c1"]}


def test_a_false_positive_that_taught_something_leads_back_to_the_plan():
    def plans(replan):
        analysis = {"findings": [finding("c1", "false_positive")], "replan": replan}
        return simulate(by_stage(run=[None, CRASH], crash_analysis=analysis), fuzz_cpu_budget=60).stages.count("plan")

    assert plans(replan=True) == plans(replan=False) + 1


def test_a_crash_is_replayed_under_the_id_that_the_clean_build_gave_it():
    task = simulate(by_stage(run=[CRASH], re_build={"crashes": ["exact"]}), fuzz_cpu_budget=60)
    assert task.params("re-run") == [{"crashes": ["exact"]}]
    assert [found["id"] for found in task.result["findings"]] == ["exact"]


def test_repro_builds_the_source_and_replays_the_finding():
    task = simulate_in_langgraph(kind="repro", finding="c1")
    assert task.stages == ["init", "analysis", "repro"]
    assert (task.result["finding"], task.result["outcome"], task.error) == ("c1", "fixed", None)


def test_repro_never_says_fixed_of_source_that_does_not_build():
    task = simulate_in_langgraph(by_stage(analysis=BROKEN), kind="repro", finding="c1")
    assert (task.stages, task.result, task.error["code"]) == (["init", "analysis"], None, "broken")
