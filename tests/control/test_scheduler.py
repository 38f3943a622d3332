import json

import pytest

from control_plane.executors.base import Observation
from control_plane.store import schema
from stage_runner.contracts.base import Problem, ProblemError
from stage_runner.contracts.stage import StageProgress, StageRecord
from stage_runner.documents import load, save
from tests.support.scripting import ScriptedExecutor, scripted, write_result
from tests.support.waiting import wait_for
from workflow.opening import OPENINGS


def launch_of(executor, key, number=0):
    return wait_for(lambda: executor.launches(key)[number:])[0]


def checkpoints(plane):
    with plane.service.store.read() as connection:
        return connection.exec_driver_sql("SELECT count(*) FROM checkpoints").scalar()


def test_a_task_runs_its_graph_and_leaves_records_but_no_checkpoints(plane):
    plane.replica()
    job = plane.ended(plane.submit(scripted("synthesize-1-0", "run-1-0", "run-2-0")))
    keys = ["init-1-0", "synthesize-1-0", "run-1-0", "run-2-0"]
    assert (job.status, job.stage, job.result["warnings"]) == ("success", "run", keys)
    assert [(stage.key, stage.status) for stage in job.stages] == [(key, "success") for key in keys]
    record = load(plane.settings.output / "_k8s_jobs" / job.job_id / "stage-run-2-0.json", StageRecord)
    assert (record.request.task_id, record.result.attempt) == (job.job_id, 2)
    assert job.output_dir == str(plane.settings.output / f"lib-{job.job_id[:8]}")
    assert checkpoints(plane) == 0
    events = plane.service.events(job.job_id)
    assert [event.data["status"] for event in events if event.type == "status"] == ["queued", "running", "success"]
    assert plane.service.events(job.job_id, after=events[-2].id) == events[-1:]


@pytest.mark.parametrize("fails", [False, True])
def test_opening_stages_run_once_and_none_follows_one_that_failed(small_plane, monkeypatch, fails):
    monkeypatch.setitem(OPENINGS, "fuzz", ["init", "analysis"])
    executor = small_plane.replica(["init-1-0"]).executor
    job_id = small_plane.submit(scripted("analysis-1-0", "run-1-0"))
    write_result(launch_of(executor, "init-1-0"), error=Problem(code="bad_ref", message="No.") if fails else None)
    assert small_plane.ended(job_id).status == ("error" if fails else "success")
    assert [launch.request.stage for launch in executor.started] == ["init"] + ([] if fails else ["analysis", "run"])


def test_a_join_waits_for_every_shard_and_answers_in_the_order_asked(plane):
    executor = plane.replica(["run-1-0"], stage_cores=4).executor
    job_id = plane.submit(scripted("run-1-0 run-1-1", "synthesize-1-0"))
    plane.until(job_id, lambda job: [stage.status for stage in job.stages] == ["success", "running", "success"])
    assert not executor.launches("synthesize-1-0")
    write_result(launch_of(executor, "run-1-0"))
    assert plane.ended(job_id).result["warnings"] == ["init-1-0", "run-1-0", "run-1-1", "synthesize-1-0"]
    assert [launch.request.cores for launch in executor.started] == [4, 2, 2, 4]


def test_a_background_stage_runs_beside_later_ones_and_starts_once(plane):
    executor = plane.replica(["run-1-0"]).executor
    job_id = plane.submit(scripted("synthesize-1-0 &run-1-0", "synthesize-2-0 &run-1-0", "run-1-0"))
    plane.until(job_id, lambda job: job.stage == "run")
    write_result(launch_of(executor, "run-1-0"))
    assert plane.ended(job_id).result["warnings"][1:] == ["synthesize-1-0", "synthesize-2-0", "run-1-0"]
    assert len(executor.launches("run-1-0")) == 1


def test_a_retryable_fault_is_retried_within_a_bound_with_more_memory(plane):
    executor = plane.replica(["run-1-0"], stage_retries=1, stage_memory_mb=100).executor
    job_id = plane.submit(scripted("run-1-0"))
    fault = Observation("exited", Problem(code="out_of_memory", message="Too big."), retryable=True)
    for number in range(2):
        executor.tell(launch_of(executor, "run-1-0", number), fault)
    job = plane.ended(job_id)
    assert (job.status, job.error.code, job.stages[1].retries) == ("error", "out_of_memory", 1)
    assert [(one.retry, one.request.memory_mb) for one in executor.launches("run-1-0")] == [(0, 100), (1, 200)]
    assert "Too big." in plane.service.output.record(job_id, "run-1-0", "error.txt").read_text()


def test_a_stage_that_exits_without_a_result_is_no_success(small_plane):
    executor = small_plane.replica(["run-1-0"]).executor
    job_id = small_plane.submit(scripted("run-1-0"))
    launch = launch_of(executor, "run-1-0")
    launch.log.write_text("Traceback:\nKeyError: \0'x'\n")
    executor.tell(launch, Observation("exited"))
    error = small_plane.ended(job_id).error
    assert (error.code, error.message.endswith("ends with: KeyError: 'x'")) == ("stage_crashed", True)


def test_a_stage_past_its_deadline_is_ended(small_plane):
    executor = small_plane.replica(["run-1-0"], stage_grace_seconds=0).executor
    assert small_plane.ended(small_plane.submit(scripted("run-1-0", seconds=0.1))).error.code == "stage_deadline"
    assert launch_of(executor, "run-1-0") in executor.released


def test_the_view_says_why_a_stage_waits(small_plane):
    executor = small_plane.replica(["run-1-0"]).executor
    job_id = small_plane.submit(scripted("run-1-0"))
    executor.tell(
        launch_of(executor, "run-1-0"), Observation("waiting", Problem(code="unschedulable", message="Full."))
    )
    assert small_plane.until(job_id, lambda job: job.stages[-1].error).stages[-1].status == "waiting"


@pytest.mark.parametrize(
    "content",
    [
        "not json",
        json.dumps({"stage": "run", "attempt": 2, "output": {"executions": 1, "cpu_seconds": 1}}),
        json.dumps({"stage": "run", "output": {"executions": "many"}}),
        '{"stage": "run", "wall_seconds": NaN, "error": {"code": "x", "message": ""}}',
        " " * (5 << 20),
    ],
    ids=["text", "another stage's", "wrong output", "not a number", "huge"],
)
def test_an_unusable_result_never_reaches_the_graph(small_plane, content):
    executor = small_plane.replica(["run-1-0"]).executor
    job_id = small_plane.submit(scripted("run-1-0"))
    launch = launch_of(executor, "run-1-0")
    (launch.folder.root / "partial").write_text(content)
    (launch.folder.root / "partial").rename(launch.folder.stage(launch.request) / "result.json")
    assert small_plane.ended(job_id).error.code == "invalid_result"


def test_a_nul_in_a_result_is_stored(plane):
    executor = plane.replica(["run-1-0"]).executor
    job_id = plane.submit(scripted("run-1-0"))
    write_result(launch_of(executor, "run-1-0"), error=Problem(code="odd", message="a\0b \\u0000"))
    assert plane.ended(job_id).error.message == "a\ufffdb \\u0000"


def test_progress_is_summed_over_stages_and_kept_as_a_series(plane):
    executor = plane.replica(["run-1-0", "run-2-0"]).executor
    job_id = plane.submit(scripted("run-1-0", "run-2-0", result={"coverage": {"branches": {"covered": 3, "total": 9}}}))
    for key, total in (("run-1-0", 100), ("run-2-0", 200)):
        launch = launch_of(executor, key)
        progress = StageProgress(executions=100, executions_per_second=50, edges=total)
        save(launch.folder.stage(launch.request) / "progress.json", progress)
        live = plane.until(job_id, lambda job, total=total: job.progress and job.progress.executions == total).progress
        assert (live.executions_per_second, live.edges) == (50, total)
        write_result(launch)
    plane.ended(job_id)
    series = plane.service.series(job_id)
    assert (series[0].executions, series[-1].executions, series[-1].branches_covered) == (100, 200, 3)


@pytest.mark.parametrize("key", ["init-1-0", "synthesize-1-0", "run-1-1"])
def test_a_stopped_task_resumes_at_its_stage_with_its_time_spent(plane, key):
    executor = plane.replica([key]).executor
    job_id = plane.submit(scripted("synthesize-1-0", "run-1-0 run-1-1"))
    plane.running(job_id, key)
    plane.service.stop(job_id)
    stopped = plane.ended(job_id)
    assert (stopped.status, stopped.resumable, stopped.stages[-1].status) == ("stopped", True, "stopped")
    assert plane.service.stop(job_id) == stopped
    executor.held.clear()
    plane.service.resume(job_id)
    assert plane.ended(job_id).result["warnings"] == ["init-1-0", "synthesize-1-0", "run-1-0", "run-1-1"]
    first, second = executor.launches(key)
    assert second.retry == first.retry + 1
    assert second.request.seconds_spent > 0
    assert second.request.seconds == pytest.approx(first.request.seconds - second.request.seconds_spent)
    assert len(executor.started) == 5
    for change in (plane.service.stop, plane.service.resume):
        with pytest.raises(ProblemError) as failure:
            change(job_id)
        assert failure.value.problem.code == "conflict"


def test_a_task_is_not_called_stopped_until_its_stages_are_gone(small_plane):
    executor = small_plane.replica(["run-1-0"]).executor
    executor.gone = False
    job_id = small_plane.submit(scripted("run-1-0"))
    small_plane.running(job_id, "run-1-0")
    small_plane.service.stop(job_id)
    wait_for(lambda: len(executor.stopped) > 2)
    assert small_plane.service.get(job_id).stopping
    executor.gone = True
    assert small_plane.ended(job_id).status == "stopped"


def test_a_batch_waits_in_the_queue_for_free_and_shows_its_children(plane):
    executor = plane.replica(["run-1-0"], max_running_tasks=1).executor
    batch = plane.submit(scripted("run-1-0"), scripted())
    job = plane.until(batch, lambda job: job.children[0].elapsed_seconds > 0 and job.children[0].stage == "run")
    assert (job.status, job.children[1].status, job.children[1].elapsed_seconds) == ("running", "queued", 0)
    plane.service.update_config(lambda _: {"max_running_tasks": 2})
    plane.ended(job.children[1].job_id)
    write_result(launch_of(executor, "run-1-0"))
    assert plane.ended(batch).status == "success"


def test_a_replica_that_shuts_down_hands_its_tasks_over_for_adoption(plane):
    first = plane.replica(["run-1-0"], lease_seconds=3600)
    job_id = plane.submit(scripted("run-1-0"))
    plane.running(job_id, "run-1-0")
    second = plane.replica(own_store=True)
    first.close()
    assert plane.ended(job_id).result["warnings"] == ["init-1-0", "run-1-0"]
    assert [(one.request.key, one.retry) for one in second.executor.started] == [("run-1-0", 0)]


def test_a_replica_whose_lease_was_taken_lets_go_without_stopping_the_stages(plane):
    first = plane.replica(["run-1-0"])
    job_id = plane.submit(scripted("run-1-0"))
    plane.running(job_id, "run-1-0")
    second = plane.replica(["run-1-0"], own_store=True)
    with plane.service.store.write() as connection:
        second.holder.take(connection, job_id)
    write_result(launch_of(second.executor, "run-1-0"))
    assert plane.ended(job_id).result["warnings"] == ["init-1-0", "run-1-0"]
    wait_for(lambda: first.executor.abandoned)
    assert first.executor.stopped == []


def test_a_foreground_scheduler_and_a_server_leave_each_others_tasks_alone(plane):
    cli = plane.replica(["run-1-0"], foreground=True, own_store=True)
    queued, own = plane.submit(scripted()), plane.submit(scripted("run-1-0"), holder=cli.holder)
    plane.running(own, "run-1-0")
    assert plane.service.get(queued).status == "queued"
    server = plane.replica(max_running_tasks=1)
    plane.ended(queued)
    cli.close()
    assert plane.ended(own).status == "stopped"
    assert {launch.request.task_id for launch in server.executor.started} == {queued}


def test_a_fault_of_ours_ends_one_task_resumably_and_rolls_its_step_back(plane):
    class Faulty(ScriptedExecutor):
        def start(self, launch):
            if launch.request.key == "run-1-0" and launch.retry == 0:
                raise RuntimeError("no luck")
            super().start(launch)

    plane.replica(executor=Faulty())
    unknown_stage, faulty, sound = (plane.submit(scripted(key)) for key in ("nosuch-1-0", "run-1-0", "run-2-0"))
    assert plane.ended(sound).status == "success"
    assert plane.ended(unknown_stage).error.code == plane.ended(faulty).error.code == "internal_error"
    plane.service.resume(faulty)
    assert plane.ended(faulty).result["warnings"] == ["init-1-0", "run-1-0"]


def test_credentials_reach_only_the_fetch_stage_and_are_stored_nowhere_afterwards(plane):
    executor = plane.replica().executor
    plane.service.update_config(lambda _: {"git_credentials": {"other.invalid": "token2"}})
    job = plane.ended(plane.submit(scripted("run-1-0", code_url="https://me:hunter2@example.invalid/a/b.git")))
    init, run = executor.started
    assert json.loads(init.secrets["HARROW_GIT_CREDENTIALS"])["example.invalid"] == "me:hunter2"
    assert run.secrets == {}
    with plane.service.store.read() as connection:
        rows = [connection.execute(table.select()).all() for table in (schema.tasks, schema.stages, schema.events)]
    files = [path.read_text() for path in plane.settings.output.rglob("*") if path.is_file()]
    assert "hunter2" not in repr([job, init, files, [tuple(row) for table in rows for row in table]])


def test_tasks_outlive_a_restart_of_postgres_and_the_loss_of_every_connection(new_plane, postgres):
    plane = new_plane(postgres.new_database())
    replicas = [plane.replica(["run-1-0"], own_store=True, max_running_tasks=4, lease_seconds=1) for _ in range(2)]
    keys = [f"run-{attempt}-0" for attempt in range(1, 9)]
    batch = plane.submit(*[scripted(*keys)] * 4)
    plane.until(batch, lambda job: all(child.stages[1:] and child.stages[1].started_at for child in job.children))
    postgres.stop()
    for replica in replicas:
        for launch in replica.executor.launches("run-1-0"):
            write_result(launch)
    wait_for(lambda: all(replica.trouble for replica in replicas))
    postgres.start()
    for _ in range(20):
        postgres.drop_connections()
    for child in plane.ended(batch).children:
        assert (child.error, child.result["warnings"]) == (None, ["init-1-0", *keys])
