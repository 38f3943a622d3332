"""Waiting for the first of two stages, and ending one that the graph no longer wants."""

from tests.support.scripting import ScriptedExecutor, scripted


def test_a_graph_hears_the_first_stage_to_end_and_a_forgotten_one_is_ended_for_good(plane):
    executor = ScriptedExecutor(held={"run-1-0", "analysis-1-0"})
    replica = plane.replica(executor=executor)
    job_id = plane.submit(scripted("run-1-0 run-1-1 synthesize-1-0", "analysis-1-0"))
    plane.until(job_id, lambda job: {stage.key: stage.status for stage in job.stages}.get("run-1-0") == "stopped")
    assert "run-1-0" in [launch.request.key for launch in executor.released]

    replica.close()
    plane.replica(executor=(successor := ScriptedExecutor()))
    assert plane.ended(job_id).result["warnings"] == ["init-1-0", "synthesize-1-0", "analysis-1-0"]
    assert not successor.launches("run-1-0")
