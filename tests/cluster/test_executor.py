"""The executor by itself, from outside the cluster, on faults that a task cannot be made to cause."""

import json
import os
import secrets
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from control_plane.executors.base import Launch
from control_plane.executors.kubernetes.executor import KubernetesExecutor
from control_plane.executors.kubernetes.settings import KubernetesSettings
from control_plane.settings import Settings
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.stage import StageRequest
from stage_runner.contracts.task import TaskSpec
from tests.cluster.cluster import HARROW_USER, NAMESPACE, ROOT, VOLUMES, kubectl, objects, on_node, run, until

OUTPUT = Path(VOLUMES, "output")


@pytest.fixture
def new_executor(deployment):
    with ExitStack() as stack:

        def make(**changes):
            options = {
                "namespace": NAMESPACE,
                "image": "localhost/harrow:test",
                "image_pull_policy": "Never",
                "allow_unenforced_network_policy": True,
                "cpu_request_share": 0.1,
                "list_seconds": 1,
            }
            settings = Settings(output_dir=OUTPUT, stage_grace_seconds=0)
            executor = KubernetesExecutor(settings, KubernetesSettings(**options | changes))
            executor.open(lambda: None)
            return stack.enter_context(closing(executor))

        yield make


@pytest.fixture
def hanging_stage(deployment, tmp_path):
    """Its request is a pipe that nobody writes to."""
    task_id = secrets.token_hex(8)

    def make(stage="plan", environment=None, **fields):
        fields = {"seconds": 300, "memory_mb": 256} | fields
        request = StageRequest(stage=stage, task_id=task_id, spec=TaskSpec(code_url="none"), **fields)
        folder = TaskFolder(OUTPUT / task_id)
        on_node(f"""
            mkdir -p {folder.source} {folder.inputs} {folder.stage(request)}
            mkfifo {folder.stage(request)}/request.json
            chown -R {HARROW_USER} {folder.root}""")
        return Launch(request, folder, tmp_path / "stage.log", secrets=environment or {})

    yield make
    kubectl("delete", "jobs", "--selector", f"harrow/task={task_id}")


def observed(executor, launch, state):
    executor.start(launch)
    return until(lambda: (seen := executor.observe(launch)).state == state and seen, state, pause=0.05)


def left_of(launch, kind="jobs,pods"):
    return objects(kind, f"harrow/task={launch.request.task_id}")


def pod_name(launch):
    [pod] = left_of(launch, "pods")
    return pod["metadata"]["name"]


def test_a_second_control_plane_adopts_the_job_and_copies_no_line_twice(new_executor, hanging_stage):
    first, launch = new_executor(), hanging_stage()

    def say(line):
        kubectl("exec", pod_name(launch), "--", "sh", "-c", f"echo {line} >/proc/1/fd/1")
        until(lambda: launch.log.exists() and line in launch.log.read_text(), f"{line} in the log")

    observed(first, launch, "running")
    say("one")
    first.abandon(launch.request.task_id)
    second = new_executor()
    observed(second, launch, "running")
    say("two")
    assert launch.log.read_text() == "one\ntwo\n"
    until(lambda: second.stop(launch.request.task_id), "the stop")
    assert not left_of(launch)


def test_a_stage_that_overruns_ends_at_its_deadline(new_executor, hanging_stage):
    seen = observed(new_executor(), hanging_stage(seconds=1), "exited")
    assert (seen.problem.code, seen.retryable) == ("stage_deadline", False)


def test_an_evicted_pod_is_told_from_a_deleted_one(new_executor, hanging_stage):
    executor, launch = new_executor(), hanging_stage()
    observed(executor, launch, "running")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod_name(launch)}}
    path = f"/api/v1/namespaces/{NAMESPACE}/pods/{pod_name(launch)}/eviction"
    kubectl("create", "--raw", path, "--filename", "-", stdin=json.dumps(eviction))
    seen = observed(executor, launch, "exited")
    assert (seen.problem.code, seen.retryable) == ("pod_evicted", True)


def test_a_pod_that_no_node_can_take_is_removed_before_it_is_reported(new_executor, hanging_stage):
    launch = hanging_stage(memory_mb=100_000_000)
    patient = new_executor()
    patient.start(launch)
    until(lambda: patient.observe(launch).problem, "the scheduler's refusal")
    patient.abandon(launch.request.task_id)
    seen = observed(new_executor(start_seconds=1), launch, "exited")
    assert seen.problem.code == "pod_unschedulable"
    assert "Insufficient memory" in seen.problem.message
    assert not left_of(launch)


def test_a_job_held_back_by_a_quota_says_so_and_starts_when_it_is_lifted(new_executor, hanging_stage):
    executor, launch = new_executor(), hanging_stage()
    kubectl("create", "quota", "no-pods", "--hard=pods=0")
    try:
        until(lambda: kubectl("get", "quota/no-pods", "-o", "jsonpath={.status.used}"), "the quota")
        problem = until(lambda: executor.observe(launch).problem, "a reason")
    finally:
        kubectl("delete", "quota", "no-pods")
    assert problem.code == "pod_refused"
    assert "exceeded quota" in problem.message
    observed(executor, launch, "running")


def test_credentials_reach_the_pod_through_the_secret_and_go_with_the_job(new_executor, hanging_stage):
    executor, launch = new_executor(), hanging_stage("init", {"A_CREDENTIAL": "hunter2"})
    observed(executor, launch, "running")
    assert kubectl("exec", pod_name(launch), "--", "printenv", "A_CREDENTIAL") == "hunter2\n"
    assert "hunter2" not in json.dumps(left_of(launch))
    executor.release(launch)
    until(lambda: "A_CREDENTIAL" not in kubectl("get", "secret/stage-git-credentials", "-o", "json"), "its removal")
    until(lambda: not left_of(launch), "the Job's removal")


@pytest.mark.usefixtures("deployment")
def test_a_credential_that_a_killed_control_plane_left_is_removed(new_executor):
    kubectl("patch", "secret/stage-git-credentials", "--patch", '{"stringData": {"h-gone.LEFT_OVER": "hunter2"}}')
    new_executor()
    until(lambda: "LEFT_OVER" not in kubectl("get", "secret/stage-git-credentials", "-o", "json"), "it", pause=2)


def test_stages_run_only_where_network_policy_is_enforced(new_executor, hanging_stage):
    executor, launch = new_executor(allow_unenforced_network_policy=False), hanging_stage()
    if os.environ.get("CLUSTER_ENFORCES_POLICY"):
        observed(executor, launch, "running")
        assert executor.hindrance() is None
    else:
        with pytest.raises(ProblemError, match="does not enforce NetworkPolicy"):
            observed(executor, launch, "running")
        assert executor.hindrance().code == "network_policy_not_enforced"
        assert not left_of(launch)


@pytest.mark.usefixtures("deployment")
def test_the_control_plane_has_no_rights_that_it_does_not_use():
    def may(account, *action):
        return kubectl("auth", "can-i", *action, f"--as=system:serviceaccount:{NAMESPACE}:{account}", check=False)

    assert may("control-plane", "create", "jobs") == "yes\n"
    for action in (["get", "secrets/harrow"], ["list", "secrets"], ["create", "pods", "--subresource=exec"]):
        assert may("control-plane", *action) == "no\n"
    assert may("stage", "list", "pods") == "no\n"


@pytest.mark.parametrize("overlay", ["bundled-postgres", "external-postgres"])
@pytest.mark.usefixtures("deployment")
def test_the_api_server_accepts_each_overlay(overlay):
    manifests = run("kubectl", "kustomize", ROOT / "deploy/k8s/overlays" / overlay)
    assert "stage-image: registry.example.com/harrow:" in manifests
    here = manifests.replace("namespace: harrow\n", f"namespace: {NAMESPACE}\n")
    # Under other names, as the test overlay's objects are in the way. Pod Security only warns about a Deployment.
    renamed = here.replace("\n  name: ", "\n  name: another-")
    kubectl("create", "--dry-run=server", "--warnings-as-errors", "--filename", "-", stdin=renamed)
