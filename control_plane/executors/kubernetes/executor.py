"""The Kubernetes executor."""

import base64
import logging
import os
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from http import HTTPStatus

from control_plane.executors.base import Launch, Observation
from control_plane.executors.kubernetes import jobs
from control_plane.executors.kubernetes.cluster import Cluster, ClusterError, Json
from control_plane.executors.kubernetes.diagnosis import diagnose, has_finished, has_started
from control_plane.executors.kubernetes.isolation import IsolationCheck
from control_plane.executors.kubernetes.leftovers import Leftovers
from control_plane.executors.kubernetes.logs import LogCopy
from control_plane.executors.kubernetes.mirror import Mirror, Sighting, slim
from control_plane.executors.kubernetes.settings import KubernetesSettings
from control_plane.settings import Settings, from_environment
from stage_runner.contracts.base import Problem, ProblemError

log = logging.getLogger(__name__)

RETRY_SECONDS = 1
# A stage's result is seen before its pod has ended. This long is left for the rest of its log.
LAST_LINES_SECONDS = 15
RBAC_REMEDY = "Apply deploy/k8s again, and check the control plane's Role with `kubectl auth can-i --list`."


@dataclass
class _Stage:
    launch: Launch
    name: str
    job: Json | None = None  # None until the API has accepted it
    known_since: float = 0
    first_tried_at: float | None = None
    next_call_at: float = 0
    last: Observation = field(default_factory=lambda: Observation("waiting"))
    # Set when Harrow gives up on a pod that might still start. It is reported once the pod is gone.
    given_up: Observation | None = None
    log_copy: LogCopy | None = None

    @property
    def selector(self) -> str:
        return f"{jobs.JOB_LABEL}={self.name}"

    def attach(self, job: Json | None) -> None:
        self.job, self.known_since = job and slim(job), time.monotonic()


class KubernetesExecutor:
    def __init__(self, settings: Settings, kubernetes: KubernetesSettings | None = None) -> None:
        self._output_dir = settings.output
        self._grace_seconds = settings.stage_grace_seconds
        self._max_log_mb = settings.stage_log_mb
        self._settings = kubernetes or from_environment(KubernetesSettings)
        self._cluster = Cluster(self._settings.namespace)
        self._mirror = Mirror(self._cluster, self._settings.list_seconds)
        self._isolation = IsolationCheck(self._cluster, self._mirror, self._settings)
        self._stages: dict[str, _Stage] = {}
        self._releasing: set[str] = set()
        self._next_stop_at: dict[str, float] = {}
        self._wake: Callable[[], None] = lambda: None
        self._leftovers = Leftovers(self._cluster, self._mirror, self._settings, settings)

    def open(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        try:
            self._mirror.open(wake)
        except ClusterError as error:
            raise _unavailable(error) from error
        self._leftovers.start()

    def hindrance(self) -> Problem | None:
        if self._mirror.failure:
            return _unavailable(self._mirror.failure).problem
        return self._isolation.verdict.problem if self._isolation.verdict else None

    def start(self, launch: Launch) -> None:
        self.observe(launch)

    def observe(self, launch: Launch) -> Observation:
        name = jobs.job_name(launch)
        stage = self._stages.get(name) or self._stages.setdefault(name, _Stage(launch, name))
        if stage.last.state == "exited":
            return stage.last
        if stage.job is None:
            stage.last = self._isolation.hindrance(self._wake) or self._submit(stage)
        elif stage.given_up:
            stage.last = self._withdraw(stage, stage.given_up)
        else:
            stage.last = self._follow(stage)
        return stage.last

    def release(self, launch: Launch) -> None:
        name = jobs.job_name(launch)
        stage = self._stages.pop(name, None) or _Stage(launch, name)
        self._releasing.add(name)
        threading.Thread(target=self._clean_up, args=(stage,), name=f"release-{name}", daemon=True).start()

    def stop(self, task_id: str) -> bool:
        if time.monotonic() < self._next_stop_at.get(task_id, 0):
            return False
        selector = f"{jobs.OURS},{jobs.TASK_LABEL}={task_id}"
        try:
            gone = not self._cluster.delete_jobs(selector) and not self._cluster.list("pods", labelSelector=selector)[0]
        except ClusterError as error:
            log.warning("Cannot stop the Jobs of task %s: %s", task_id, error)
            gone = False
        if not gone:
            self._next_stop_at[task_id] = time.monotonic() + RETRY_SECONDS / 2
            return False
        self._next_stop_at.pop(task_id, None)
        for stage in self._stages_of(task_id):
            self.release(stage.launch)
        return True

    def abandon(self, task_id: str) -> None:
        for stage in self._stages_of(task_id):
            self._forget(stage)

    def close(self) -> None:
        """Jobs go on running, for the next control plane to adopt."""
        self._leftovers.close()
        self._mirror.close()
        for stage in list(self._stages.values()):
            self._forget(stage)

    def _stages_of(self, task_id: str) -> list[_Stage]:
        return [stage for stage in list(self._stages.values()) if stage.launch.request.task_id == task_id]

    def _submit(self, stage: _Stage) -> Observation:
        now = time.monotonic()
        if now < stage.next_call_at or stage.name in self._releasing:
            return stage.last
        stage.next_call_at, stage.first_tried_at = now + RETRY_SECONDS, stage.first_tried_at or now
        try:
            job = self._create_or_adopt(stage)
        except ClusterError as error:
            problem = Problem(code="job_refused", message=f"The stage's Job cannot be created: {error}")
            problem.remedy = f"Check the namespace's ResourceQuota and admission policies. {RBAC_REMEDY}"
            # With no answer the Job may exist, and a Job that exists must never be reported as failed.
            refused = HTTPStatus.BAD_REQUEST <= error.status < HTTPStatus.INTERNAL_SERVER_ERROR
            overdue = now - stage.first_tried_at > self._settings.start_seconds
            hopeless = error.status == HTTPStatus.UNPROCESSABLE_ENTITY or (refused and overdue)
            return Observation("exited" if hopeless else "waiting", problem)
        if "deletionTimestamp" not in job["metadata"]:
            stage.attach(job)
        return Observation("waiting")

    def _create_or_adopt(self, stage: _Stage) -> Json:
        self._share_secrets(stage, stage.launch.secrets.items())
        manifest = jobs.stage_job(stage.launch, self._settings, self._output_dir, self._grace_seconds)
        try:
            return self._cluster.create("jobs", manifest)
        except ClusterError as error:
            # A quota is checked before the name is, so a Job of ours can be behind either refusal.
            if error.status not in (HTTPStatus.CONFLICT, HTTPStatus.FORBIDDEN):
                raise
            if existing := self._find_job(stage):
                return existing
            raise

    def _find_job(self, stage: _Stage) -> Json | None:
        return next(iter(self._cluster.list("jobs", labelSelector=stage.selector)[0]), None)

    def _share_secrets(self, stage: _Stage, secrets: Iterable[tuple[str, str | None]]) -> None:
        """A value of None removes the entry."""
        entries = {
            jobs.secret_key(stage.name, variable): None if value is None else base64.b64encode(value.encode()).decode()
            for variable, value in secrets
        }
        if entries and (secret := jobs.secret_name(stage.launch, self._settings)):
            self._cluster.patch("secrets", secret, {"data": entries})

    def _sight(self, stage: _Stage) -> Sighting:
        return self._mirror.look_up(stage.job, stage.known_since) if stage.job else Sighting(None, None, "")

    def _follow(self, stage: _Stage) -> Observation:
        seen = self._sight(stage)
        self._copy_log(stage, seen.pod)
        observation = diagnose(seen.job, seen.pod, seen.warning, time.time(), self._settings.start_seconds)
        if observation.state != "exited":
            return observation
        if not (seen.pod and (has_finished(seen.pod) or has_started(seen.pod))):
            stage.given_up = observation
            return self._withdraw(stage, observation)
        # The end of the log is what explains a failure.
        still_copying = has_finished(seen.pod) and stage.log_copy and stage.log_copy.is_alive()
        return Observation("running") if still_copying else observation

    def _withdraw(self, stage: _Stage, verdict: Observation) -> Observation:
        """A stage that was reported as failed must not start afterwards."""
        if time.monotonic() >= stage.next_call_at:
            stage.next_call_at = time.monotonic() + RETRY_SECONDS
            try:
                if not self._cluster.delete_jobs(stage.selector):
                    return verdict
            except ClusterError as error:
                log.warning("Cannot delete the Job %s: %s", stage.name, error)
        return Observation("waiting", verdict.problem)

    def _copy_log(self, stage: _Stage, pod: Json | None) -> None:
        def finished() -> bool:
            latest = self._sight(stage).pod
            return latest is None or has_finished(latest)

        if stage.log_copy is None and pod and has_started(pod):
            stage.log_copy = LogCopy(
                self._cluster, pod["metadata"]["name"], stage.launch.log, self._max_log_mb, finished
            )
            stage.log_copy.start()

    def _finish_log(self, stage: _Stage) -> None:
        if stage.job is None:  # it ended while no control plane held its task
            stage.attach(self._find_job(stage))
        deadline = time.monotonic() + LAST_LINES_SECONDS
        # A quick stage can have its result before the API says that it started.
        while time.monotonic() < deadline and (seen := self._sight(stage)).job:
            self._copy_log(stage, seen.pod)
            if stage.log_copy:
                stage.log_copy.join(LAST_LINES_SECONDS)
                return
            time.sleep(0.1)

    def _clean_up(self, stage: _Stage) -> None:
        try:
            if os.path.lexists(stage.launch.folder.stage(stage.launch.request) / "result.json"):
                self._finish_log(stage)
            self._cluster.delete_jobs(stage.selector)
            self._share_secrets(stage, [(variable, None) for variable in stage.launch.secrets])
        except ClusterError as error:
            log.warning("The Job %s is left to expire: %s", stage.name, error)
        finally:
            if stage.log_copy:
                stage.log_copy.cancel()
            self._releasing.discard(stage.name)

    def _forget(self, stage: _Stage) -> None:
        self._stages.pop(stage.name, None)
        if stage.log_copy:
            stage.log_copy.cancel()


def _unavailable(error: ClusterError) -> ProblemError:
    return ProblemError("cluster_unavailable", f"Cannot list Jobs and pods: {error}", RBAC_REMEDY)
