"""The statuses here are cut down from those of real pods. tests/cluster provokes the same faults on a real cluster."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from control_plane.executors.kubernetes.diagnosis import diagnose

CREATED, CREATED_AT = "2027-01-01T00:00:00Z", 1_798_761_600
START_SECONDS = 600
JOB = {"metadata": {"creationTimestamp": CREATED}, "status": {}}


def pod(phase, state=None, *, deleted=False, **status):
    containers = {"containerStatuses": [{"name": "stage", "state": state}]} if state else {}
    metadata = {"deletionTimestamp": CREATED} if deleted else {}
    return {"metadata": metadata, "status": {"phase": phase, **containers, **status}}


def ended(code, reason="Error"):
    return {"terminated": {"exitCode": code, "reason": reason}}


def waiting(reason, message=""):
    return pod("Pending", {"waiting": {"reason": reason, "message": message}})


def seen(pod, *, job=JOB, warning="", age=1):
    observation = diagnose(job, pod, warning, CREATED_AT + age, START_SECONDS)
    return observation.state, observation.problem and observation.problem.code, observation.retryable


DRAINED = [{"type": "DisruptionTarget", "status": "True", "message": "Eviction API: evicting"}]
UNSCHEDULABLE = pod("Pending", conditions=[{"type": "PodScheduled", "status": "False", "message": "Insufficient cpu"}])


@pytest.mark.parametrize(
    ("status", "code", "retryable"),
    [
        (pod("Succeeded", ended(0, "Completed")), None, False),
        (pod("Failed", ended(137, "OOMKilled")), "out_of_memory", True),
        (pod("Succeeded", ended(0, "OOMKilled")), "out_of_memory", True),
        (pod("Failed", ended(137)), "stage_killed", True),
        (pod("Failed", ended(137), reason="Evicted", message="low on memory"), "pod_evicted", True),
        (pod("Failed", reason="OutOfcpu"), "pod_evicted", True),
        (pod("Failed", ended(143), deleted=True, conditions=DRAINED), "pod_evicted", True),
        (pod("Failed", ended(143), deleted=True), "pod_deleted", True),
        (pod("Failed", ended(137), reason="DeadlineExceeded"), "stage_deadline", False),
        (pod("Failed", ended(124)), "stage_deadline", False),
        (pod("Failed", ended(128, "StartError")), "bad_image", False),
        (pod("Running", ended(1)), "stage_crashed", True),
        (waiting("ErrImageNeverPull"), "bad_image", False),
        (waiting("ErrImagePull", "example.com/x:1: not found"), "bad_image", False),
    ],
)
def test_each_way_of_ending_has_its_own_error(status, code, retryable):
    assert seen(status) == ("exited", code, retryable)


@pytest.mark.parametrize(
    ("status", "warning", "code", "retryable"),
    [
        (UNSCHEDULABLE, "", "pod_unschedulable", True),
        (None, "exceeded quota", "pod_refused", True),
        (waiting("ContainerCreating"), "MountVolume.SetUp failed", "pod_not_started", True),
        (waiting("ImagePullBackOff", "i/o timeout"), "", "bad_image", False),
    ],
)
def test_a_stalled_job_says_why_it_waits_and_fails_at_the_start_deadline(status, warning, code, retryable):
    assert seen(status, warning=warning) == ("waiting", code, False)
    assert seen(status, warning=warning, age=START_SECONDS) == ("exited", code, retryable)


def test_an_ordinary_start_is_no_problem():
    assert seen(None) == seen(waiting("ContainerCreating")) == ("waiting", None, False)


def test_a_running_stage_outlives_the_start_deadline():
    assert seen(pod("Running", {"running": {}}), age=10 * START_SECONDS) == ("running", None, False)


def test_a_pod_or_job_that_vanished_is_retried():
    assert seen(None, job=JOB | {"status": {"failed": 1}}) == seen(None, job=None) == ("exited", "pod_deleted", True)


def test_a_pod_being_deleted_counts_as_running_until_its_node_is_given_up():
    terminating = pod("Running", {"running": {}}, deleted=True)
    assert seen(terminating) == ("running", None, False)
    assert seen(terminating, age=600) == ("exited", "node_lost", True)


def test_an_injected_sidecar_is_not_taken_for_the_stage():
    status = pod("Running", {"running": {}})
    status["status"]["containerStatuses"].insert(0, {"name": "proxy", "state": ended(1)})
    assert seen(status) == ("running", None, False)


reasons = st.sampled_from(["Error", "OOMKilled", "Evicted", "ErrImagePull", "StartError", "SomethingNew"])
pods = st.builds(
    pod,
    st.sampled_from(["Pending", "Running", "Succeeded", "Failed", "Unknown"]),
    st.none()
    | st.just({"running": {}})
    | st.builds(ended, st.integers(0, 255), reasons)
    | st.fixed_dictionaries({"waiting": st.fixed_dictionaries({"reason": reasons})}),
    deleted=st.booleans(),
    reason=st.none() | reasons,
)


@given(st.none() | pods, st.none() | st.just(JOB), st.text(max_size=3))
def test_no_status_waits_for_ever_and_every_problem_has_a_remedy(status, job, warning):
    observation = diagnose(job, status, warning, CREATED_AT + 10 * START_SECONDS, START_SECONDS)
    assert observation.state != "waiting"
    assert observation.problem is None or observation.problem.remedy
