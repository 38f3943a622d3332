"""The Job that runs a stage."""

import hashlib
import math
import re
from collections.abc import Mapping
from pathlib import Path

from control_plane.executors.base import Launch
from control_plane.executors.kubernetes.cluster import Json
from control_plane.executors.kubernetes.settings import KubernetesSettings
from stage_runner.contracts.catalog import STAGES
from stage_runner.contracts.folder import MOUNT_POINT

OURS = "app.kubernetes.io/managed-by=harrow"
JOB_LABEL = "harrow/job"
TASK_LABEL = "harrow/task"
STAGE_LABEL = "harrow/stage"
KEY_LABEL = "harrow/stage-key"
CLASS_LABEL = "harrow/class"  # the NetworkPolicies select on this

# Harrow deletes a Job once its outcome is stored. This is for when no control plane comes back.
FINISHED_JOB_SECONDS = 3600
LONGEST_DEADLINE = 2**31 - 1
# Stages that keep their cores busy. The others mostly run one process, so they request part of a core.
BUSY_STAGES = {"analysis", "build", "run", "re-build", "patch-build", "patch-verify"}
LIGHT_STAGE_CORES = 0.25


def job_name(launch: Launch) -> str:
    """The same launch always has the same name, so a restarted control plane adopts its Job."""
    request = launch.request
    identity = f"{request.task_id}/{request.key}/{launch.retry}"
    readable = re.sub(r"[^a-z0-9]+", "-", f"{request.task_id[:12]}-{request.key}".lower())
    return f"h-{readable[:44].strip('-')}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"


def secret_name(launch: Launch, settings: KubernetesSettings) -> str | None:
    """The one Secret that a stage of this class may draw on."""
    secrets = {"think": settings.model_secret, "fetch": settings.git_secret}
    return secrets.get(STAGES[launch.request.stage].trust)


def secret_key(job: str, variable: str) -> str:
    """Each Job has its own entries, so that a pod never gets a credential that was meant for another host."""
    return f"{job}.{variable}"


def stage_job(launch: Launch, settings: KubernetesSettings, output_dir: Path, grace_seconds: float) -> Json:
    request, folder = launch.request, launch.folder
    name, trust, secret = job_name(launch), STAGES[request.stage].trust, secret_name(launch, settings)
    seconds = math.ceil(min(request.seconds + grace_seconds, LONGEST_DEADLINE))

    def inside(path: Path) -> str:
        return str(MOUNT_POINT / path.relative_to(folder.root))

    def mount(path: Path, *, read_only: bool) -> Json:
        sub_path = str(path.relative_to(output_dir))
        return {"name": "output", "mountPath": inside(path), "subPath": sub_path, "readOnly": read_only}

    # The scheduler has made these. The kubelet would create a missing one, owned by root.
    guarded = [folder.inputs, folder.stage(request).parent, *([] if trust == "fetch" else [folder.source])]
    cores = request.cores if request.stage in BUSY_STAGES else LIGHT_STAGE_CORES
    job = restricted_job(
        name,
        {TASK_LABEL: request.task_id, STAGE_LABEL: request.stage, KEY_LABEL: request.key, CLASS_LABEL: trust},
        settings,
        seconds,
        # -I keeps the task's folder, which a repository's code can write, off Python's import path.
        ["python", "-I", "-m", "stage_runner", inside(folder.stage(request) / "request.json")],
        {
            "requests": {
                "cpu": f"{math.ceil(1000 * cores * settings.cpu_request_share)}m",
                "memory": f"{math.ceil(request.memory_mb * settings.memory_request_share)}Mi",
            },
            "limits": {"cpu": str(request.cores), "memory": f"{request.memory_mb}Mi"},
        },
    )
    pod = job["spec"]["template"]["spec"]
    pod["volumes"] = [
        {"name": "output", "persistentVolumeClaim": {"claimName": settings.volume_claim}},
        {"name": "scratch", "emptyDir": {"sizeLimit": f"{settings.scratch_mb}Mi"}},
    ]
    container = pod["containers"][0]
    container["workingDir"] = str(MOUNT_POINT)
    container["volumeMounts"] = [
        {"name": "scratch", "mountPath": "/tmp"},
        mount(folder.root, read_only=False),
        *(mount(path, read_only=True) for path in guarded),
        mount(folder.stage(request), read_only=False),
    ]
    if cache := launch.kernel_cache:
        place = {"mountPath": str(MOUNT_POINT.with_name(cache.name)), "subPath": str(cache.relative_to(output_dir))}
        container["volumeMounts"].append({"name": "output", **place, "readOnly": not launch.writes_kernel_cache})
    container["env"] = [{"name": "HOME", "value": "/tmp"}, {"name": "HARROW_IN_POD", "value": "1"}] + [
        {"name": variable, "valueFrom": {"secretKeyRef": {"name": secret, "key": secret_key(name, variable)}}}
        for variable in (launch.secrets if secret else ())
    ]
    # A task's own image never meets a secret, nor writes what tasks share.
    if request.spec.image and trust == "execute" and not launch.writes_kernel_cache:
        container["image"] = request.spec.image
    return job


def restricted_job(
    name: str,
    labels: Mapping[str, str],
    settings: KubernetesSettings,
    seconds: int,
    command: list[str],
    resources: Json,
) -> Json:
    """One pod that meets Pod Security `restricted`, holds no credentials, and is never restarted by Kubernetes."""
    labels = {**labels, JOB_LABEL: name, **dict([OURS.split("=")])}
    container = {
        "name": "stage",
        "image": settings.image,
        "imagePullPolicy": settings.image_pull_policy,
        # tini reaps what a build or a fuzzer leaves behind. `timeout` counts from the start of the process,
        # whereas the pod's deadline includes the image pull.
        "command": ["tini", "--", "timeout", str(seconds), *command],
        "resources": resources,
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    pod = {
        "restartPolicy": "Never",
        # On the pod, not the Job: a Job's deadline deletes the pod, and its log with it.
        "activeDeadlineSeconds": math.ceil(min(seconds + settings.start_seconds, LONGEST_DEADLINE)),
        "terminationGracePeriodSeconds": 2,
        "serviceAccountName": settings.service_account,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "nodeSelector": settings.node_selector,
        "tolerations": settings.tolerations,
        "runtimeClassName": settings.runtime_class,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": settings.user,
            "runAsGroup": settings.user,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container],
    }
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "backoffLimit": 0,
            "ttlSecondsAfterFinished": FINISHED_JOB_SECONDS,
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }
