"""A `harness` task, each stage of it in a Job."""

from tests.cluster.cluster import EXAMPLE


def test_a_static_function_gets_knowledge_and_a_harness_that_runs_it(harrow):
    task = harrow.submit(EXAMPLE, kind="harness", function="write_value", artifacts=["calls"], trial_seconds=1)
    job = task.ended()
    assert job["status"] == "success", job["error"]

    result = job["result"]
    assert (result["run"]["status"], result["function"]["static"], result["index"]) == ("success", True, "clang")
    assert 2 * result["function_coverage"]["covered"] >= result["function_coverage"]["total"] > 0
    assert {stage["stage"] for stage in job["stages"]} >= {"function-knowledge", "function-trial", "function-report"}
    expected = {
        "knowledge/calls.txt": "<- ini_write",
        result["harness"]: "LLVMFuzzerTestOneInput",
        "harness_spec.json": '"attempts"',
        "compile.log": "compiled",
        "run.log": "Trial of",
    }
    for path, text in expected.items():
        assert text in harrow.request("GET", f"{task.path}/artifacts/{path}").text
