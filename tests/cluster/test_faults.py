"""Faults under a task that the control plane in the cluster is running. None may lose it or record a stage twice."""

import select
from collections import Counter
from contextlib import contextmanager

import pytest

from tests.cluster.cluster import (
    LOOP_STAGES,
    VOLUMES,
    has_ended,
    key_of,
    kubectl,
    on_node,
    start_kubectl,
    until,
)

# Short rounds, so that one is left for the coverage loop after the harness is repaired.
WHOLE_GRAPH = {"fuzz_cpu_budget": 16, "run_time_budget": 2, "total_time_budget": 3600}
SHORT = {"fuzz_cpu_budget": 2, "total_time_budget": 3600}
# A build that lasts until the test lets it go on.
HELD_BUILD = "touch /task/building; until [ -e /task/go ]; do sleep 0.1; done; $CC $CFLAGS -c *.c"


@pytest.fixture
def library(tmp_path):
    """Without a bug, so that its tasks are short."""
    (tmp_path / "words.h").write_text("#include <stddef.h>\nint words_parse(const char *text, size_t size);\n")
    (tmp_path / "words.c").write_text(
        '#include "words.h"\n'
        "int words_parse(const char *text, size_t size) {\n"
        "  int words = 0;\n"
        "  for (size_t i = 0; i < size; i++) if (text[i] != ' ' && (i == 0 || text[i - 1] == ' ')) words++;\n"
        "  return words;\n"
        "}\n"
    )
    return tmp_path


def held_in_its_build(harrow, library):
    task = harrow.submit(library, build_command=HELD_BUILD, **SHORT)
    task.until(lambda _: on_node(f"ls {task.folder}/building", check=False), "its build")
    return task


def let_go(task):
    on_node(f"touch {task.folder}/go")


def assert_done_once(task):
    job = task.ended()
    assert (job["status"], job["error"]) == ("success", None)
    assert job["result"]["executions"] > 0
    assert job["result"]["coverage"]["branches"]["covered"] > 0
    finished = [event["data"] for event in task.events() if event["type"] == "stage"]
    recorded = Counter(key_of(stage) for stage in finished if stage["status"] in ("success", "error"))
    assert recorded == {key_of(stage): 1 for stage in job["stages"]}
    assert {stage["status"] for stage in job["stages"]} == {"success"}
    assert len(task.records()) == len(job["stages"])
    return job


def retries(job):
    return {key_of(stage): stage["retries"] for stage in job["stages"] if stage["retries"]}


@contextmanager
def new_jobs():
    """A watch that tells of a Job sooner than its stage can have ended."""
    line = r'{.type},{.object.metadata.labels.harrow/task},{.object.metadata.labels.harrow/stage}{"\n"}'
    watch = start_kubectl("get", "jobs", "--watch", "--output-watch-events", f"--output=jsonpath={line}")
    try:
        yield watch
    finally:
        watch.terminate()
        watch.communicate()


def at_each_stage(watch, task):
    """Yields each stage's name once, as its Job appears, until the task ends."""
    seen = set()
    while True:
        if not select.select([watch.stdout], [], [], 8)[0]:
            if has_ended(task.view()):
                return
            continue
        change, task_id, stage = watch.stdout.buffer.raw.readline().decode().strip().split(",")
        if (change, task_id) == ("ADDED", task.id) and stage not in seen:
            seen.add(stage)
            yield stage
            if stage == "report":
                return


@pytest.mark.timeout(1800)
def test_a_task_survives_sigkill_of_the_control_plane_at_each_stage(harrow, buggy_library):
    killed_at = set()
    with new_jobs() as watch:
        kill = harrow.arm(harrow.running_pod())
        task = harrow.submit(buggy_library, **WHOLE_GRAPH)
        for stage in at_each_stage(watch, task):
            kill()
            killed_at.add(stage)
            kill = stage != "report" and harrow.arm(harrow.running_pod())
    job = assert_done_once(task)
    assert killed_at == {stage["stage"] for stage in job["stages"]} >= LOOP_STAGES
    assert retries(job) == {}
    until(lambda: not task.jobs(), "the Jobs that the killed ones left to be removed")
    assert "real_bug" in {finding["verdict"] for finding in job["result"]["findings"]}


@pytest.mark.timeout(1800)
def test_a_task_can_be_stopped_and_resumed_in_each_stage(harrow, buggy_library):
    stopped_in = set()
    with new_jobs() as watch:
        task = harrow.submit(buggy_library, **WHOLE_GRAPH)
        for stage in at_each_stage(watch, task):
            task.order("stop")
            assert task.ended()["status"] == "stopped"
            assert not task.pods()
            stopped_in.add(stage)
            task.order("resume")
    assert stopped_in == {stage["stage"] for stage in assert_done_once(task)["stages"]} >= LOOP_STAGES


def test_the_other_replica_adopts_the_pod_of_a_killed_one(harrow, library):
    task = held_in_its_build(harrow, library)
    [holder], [pod] = harrow.replicas(), task.pods("analysis")
    lease = f"SELECT holder FROM tasks WHERE id = '{task.id}'"
    first_holder = harrow.sql(lease)
    harrow.scale(2)
    try:
        # So that only the replica that was already there can take over.
        kubectl("create", "quota", "no-replacement", "--hard=count/pods=0")
        harrow.arm(holder)()
        until(lambda: harrow.sql(lease) not in (first_holder, [""]), "a new holder")
    finally:
        harrow.scale(1)
        kubectl("delete", "quota", "no-replacement")
    assert [each["metadata"]["uid"] for each in task.pods("analysis")] == [pod["metadata"]["uid"]]
    let_go(task)
    assert retries(assert_done_once(task)) == {}


def test_a_task_survives_a_deleted_pod_and_a_restart_of_postgres(harrow, library):
    task = held_in_its_build(harrow, library)
    kubectl("delete", "pod", task.pods("analysis")[0]["metadata"]["name"])
    task.until(retries, "a second try")
    assert "pod_deleted" in str(task.events())
    until(lambda: task.pods("analysis"), "a second pod")

    # The stage ends while there is no database to record that in.
    server = harrow.replicas()
    kubectl("scale", "statefulset/postgres", "--replicas=0")
    try:
        kubectl("wait", "--for=delete", "pod/postgres-0", "--timeout=120s")
        let_go(task)
        until(lambda: on_node(f"ls {task.folder}/stages/analysis-1-0/result.json", check=False), "the stage's result")
    finally:
        kubectl("scale", "statefulset/postgres", "--replicas=1")
    assert retries(assert_done_once(task)) == {"analysis-1-0": 1}
    assert harrow.replicas() == server


def test_a_stage_out_of_memory_is_tried_again_with_more(harrow, library):
    hungry = "python3 -c 'b\"x\" * (2200 << 20)' && $CC $CFLAGS -c *.c"
    task = harrow.submit(library, build_command=hungry, **SHORT)
    assert retries(assert_done_once(task)) == {"analysis-1-0": 1}
    assert "out_of_memory" in str(task.events())


def test_a_full_volume_ends_a_task_with_its_cause_and_the_task_resumes(harrow, library):
    task = held_in_its_build(harrow, library)
    on_node(f"cat /dev/zero >{VOLUMES}/output/filler || true")
    try:
        let_go(task)
        job = task.ended()
        refused = harrow.request("POST", "/api/uploads", content=b"x" * 100_000, expect=507)
    finally:
        on_node(f"rm {VOLUMES}/output/filler")
    assert (job["status"], job["error"]["code"]) == ("error", "disk_full")
    assert refused.json()["error"]["code"] == "disk_full"
    task.order("resume")
    assert_done_once(task)


def test_an_image_that_does_not_exist_fails_the_task_at_once(harrow, library):
    task = harrow.submit(library, image="localhost/absent:test")
    job = task.ended()
    assert (job["status"], job["error"]["code"], retries(job)) == ("error", "bad_image", {})
    assert not task.pods("analysis")
