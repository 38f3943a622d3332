"""What a Job and its pod say about a stage, as a pure function."""

import re
from datetime import datetime

from control_plane.executors.base import Observation
from control_plane.executors.kubernetes.cluster import Json
from stage_runner.contracts.base import Problem

TIMEOUT_EXIT = 124  # of timeout(1)
CANNOT_EXECUTE_EXITS = (126, 127)
KILLED_EXIT = 137
# A pod still there this long after its deletion was due is on a node that no longer answers.
LOST_NODE_SECONDS = 120

HOPELESS_IMAGE = {"InvalidImageName", "ErrImageNeverPull"}
FAILING_PULL = {"ErrImagePull", "ImagePullBackOff", "ImageInspectError", "RegistryUnavailable"}
IMAGE_IS_ABSENT = re.compile(r"not found|manifest unknown|repository does not exist", re.IGNORECASE)

REMEDIES = {
    "out_of_memory": "Give stages more memory with HARROW_STAGE_MEMORY_MB, then submit the task again.",
    "pod_evicted": "Check the node's memory and disk. If the pod outgrew /tmp, raise HARROW_K8S_SCRATCH_MB.",
    "pod_deleted": "Find what deletes stage pods, such as a node drain or an autoscaler, then submit the task again.",
    "node_lost": "Check the node with `kubectl get nodes`, then submit the task again.",
    "bad_image": "Check the image's name and pull secret. A task's own image must be built FROM Harrow's.",
    "pod_unschedulable": "Add nodes, or lower HARROW_STAGE_CORES and HARROW_STAGE_MEMORY_MB.",
    "pod_refused": "Check the namespace's ResourceQuota, LimitRange and admission policies.",
    "pod_not_started": "See `kubectl describe pod`; usually the volume cannot be mounted on that node.",
    "stage_deadline": "Look at the end of the stage's log for what hung, or give the task more time.",
    "stage_killed": "The node probably ran out of memory. Raise HARROW_K8S_MEMORY_REQUEST_SHARE towards 1.",
    "stage_crashed": "The stage's log has the details.",
}


def diagnose(job: Json | None, pod: Json | None, warning: str, now: float, start_seconds: float) -> Observation:
    """`warning` is the latest Warning event of either. An `exited` pod that has not finished must be deleted."""
    if pod is not None and has_finished(pod):
        return _ending(pod)
    if pod is not None and "deletionTimestamp" in pod["metadata"]:
        if now - _time(pod["metadata"]["deletionTimestamp"]) > LOST_NODE_SECONDS:
            return _failed("node_lost", "The node that ran the stage no longer answers.", retryable=True)
        return Observation("running")
    if pod is not None and has_started(pod):
        return Observation("running")
    if job is None or (pod is None and _had_pod(job)):
        return _failed("pod_deleted", "The stage's pod was deleted while it ran.", retryable=True)

    waiting = _container_state(pod).get("waiting", {}) if pod else {}
    reason, message = waiting.get("reason"), waiting.get("message", "")
    if reason in HOPELESS_IMAGE or (reason in FAILING_PULL and IMAGE_IS_ABSENT.search(message)):
        return _failed("bad_image", f"The stage's image cannot be used: {message}", retryable=False)
    obstacle = _obstacle(pod, waiting, warning)
    if now - _time(job["metadata"]["creationTimestamp"]) < start_seconds:
        return Observation("waiting", obstacle)
    problem = obstacle or _problem("pod_not_started", f"The stage's pod did not start in {start_seconds:g} seconds.")
    return Observation("exited", problem, retryable=problem.code != "bad_image")


def has_started(pod: Json) -> bool:
    return bool(_container_state(pod).keys() & {"running", "terminated"})


def has_finished(pod: Json) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed") or "terminated" in _container_state(pod)


def last_word(pod: Json) -> Json | None:
    """What to remember of a pod that is gone, if its last status tells why it ended."""
    if has_finished(pod):
        return pod
    is_evicted = _condition(pod, "DisruptionTarget", "True")
    return {**pod, "status": {**pod["status"], "phase": "Failed"}} if is_evicted else None


def exit_code(pod: Json) -> int | None:
    code: int | None = _container_state(pod).get("terminated", {}).get("exitCode")
    return code


def _ending(pod: Json) -> Observation:
    status, ended = pod["status"], _container_state(pod).get("terminated", {})
    code, disruption = exit_code(pod), _condition(pod, "DisruptionTarget", "True")
    # Reasons come before the exit code: when only a child is killed for memory, the code is 0.
    if ended.get("reason") == "OOMKilled":
        return _failed("out_of_memory", "The stage used more memory than its pod's limit.", retryable=True)
    if status.get("reason") == "DeadlineExceeded" or code == TIMEOUT_EXIT:
        return _failed("stage_deadline", "The stage did not end in the time that it was given.", retryable=False)
    if code == 0:
        return Observation("exited")
    # A pod has a reason of its own when the kubelet evicted or rejected it.
    if disruption or status.get("reason"):
        why = status.get("message") or (disruption or {}).get("message") or status.get("reason")
        return _failed("pod_evicted", f"The stage's pod was evicted: {why}", retryable=True)
    if "deletionTimestamp" in pod["metadata"]:
        return _failed("pod_deleted", "The stage's pod was deleted while it ran.", retryable=True)
    if ended.get("reason") in ("StartError", "ContainerCannotRun") or code in CANNOT_EXECUTE_EXITS:
        why = ended.get("message") or f"exit status {code}"
        return _failed("bad_image", f"The image cannot run Harrow's stages: {why}", retryable=False)
    if code == KILLED_EXIT:
        return _failed("stage_killed", "The stage was killed with SIGKILL.", retryable=True)
    return _failed("stage_crashed", f"The stage ended with exit status {code}.", retryable=True)


def _obstacle(pod: Json | None, waiting: Json, warning: str) -> Problem | None:
    if pod is None:
        return _problem("pod_refused", f"The stage's pod cannot be created: {warning}") if warning else None
    if waiting.get("reason") in FAILING_PULL:
        return _problem("bad_image", f"The stage's image cannot be pulled: {waiting.get('message', '')}")
    if unscheduled := _condition(pod, "PodScheduled", "False"):
        return _problem("pod_unschedulable", f"No node can take the stage's pod: {unscheduled.get('message', '')}")
    why = waiting.get("message") or warning
    return _problem("pod_not_started", f"The stage's pod cannot start: {why}") if why else None


def _had_pod(job: Json) -> bool:
    return bool(job["status"].get("failed") or job["status"].get("succeeded"))


def _container_state(pod: Json) -> Json:
    # An admission webhook may have added containers of its own.
    containers = pod["status"].get("containerStatuses", [])
    return next((container.get("state", {}) for container in containers if container["name"] == "stage"), {})


def _condition(pod: Json, kind: str, status: str) -> Json | None:
    conditions: list[Json] = pod["status"].get("conditions", [])
    return next((each for each in conditions if (each["type"], each["status"]) == (kind, status)), None)


def _time(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def _problem(code: str, message: str) -> Problem:
    return Problem(code=code, message=message, remedy=REMEDIES[code])


def _failed(code: str, message: str, *, retryable: bool) -> Observation:
    return Observation("exited", _problem(code, message), retryable)
