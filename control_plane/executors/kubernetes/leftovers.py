"""Clears up after a control plane that ended between storing a stage's result and releasing its Job."""

import logging
import threading

from control_plane.executors.kubernetes import jobs
from control_plane.executors.kubernetes.cluster import Cluster, ClusterError
from control_plane.executors.kubernetes.diagnosis import has_finished
from control_plane.executors.kubernetes.logs import LogCopy
from control_plane.executors.kubernetes.mirror import Mirror
from control_plane.executors.kubernetes.settings import KubernetesSettings
from control_plane.output import OutputFolder
from control_plane.settings import Settings

log = logging.getLogger(__name__)

LISTS_BETWEEN_PASSES = 6


class Leftovers(threading.Thread):
    """Only what is seen in two passes running counts as left over: until then, a live replica may be at work on it."""

    def __init__(self, cluster: Cluster, mirror: Mirror, kubernetes: KubernetesSettings, settings: Settings) -> None:
        super().__init__(name="kubernetes-leftovers", daemon=True)
        self._cluster = cluster
        self._mirror = mirror
        self._kubernetes = kubernetes
        self._output = OutputFolder(settings.output)
        self._max_log_mb = settings.stage_log_mb
        self._suspect_pods: set[str] = set()
        self._suspect_entries: set[tuple[str, str]] = set()
        self._closed = threading.Event()

    def close(self) -> None:
        self._closed.set()

    def run(self) -> None:
        while not self._closed.wait(LISTS_BETWEEN_PASSES * self._kubernetes.list_seconds):
            try:
                if not self._mirror.failure:
                    self._clear_jobs()
                    self._clear_secrets()
            except (ClusterError, OSError) as error:
                log.warning("Cannot clear what earlier stages left: %s", error)

    def _clear_jobs(self) -> None:
        earlier, self._suspect_pods = self._suspect_pods, set()
        for pod in self._mirror.pods():
            name, labels = pod["metadata"]["name"], pod["metadata"]["labels"]
            task_id, key = labels.get(jobs.TASK_LABEL), labels.get(jobs.KEY_LABEL)
            if not (task_id and has_finished(pod) and self._output.record(task_id, key, "json").exists()):
                continue
            self._suspect_pods.add(name)
            if name in earlier:
                path = self._output.record(task_id, key, "log")
                LogCopy(self._cluster, name, path, self._max_log_mb, finished=lambda: True).run()
                self._cluster.delete_jobs(f"{jobs.JOB_LABEL}={labels[jobs.JOB_LABEL]}")

    def _clear_secrets(self) -> None:
        live = self._mirror.job_names()
        orphans = {
            (secret, key)
            for secret in (self._kubernetes.model_secret, self._kubernetes.git_secret)
            for key in self._cluster.get("secrets", secret).get("data", {})
            if key.partition(".")[0] not in live
        }
        for secret, key in orphans & self._suspect_entries:
            self._cluster.patch("secrets", secret, {"data": {key: None}})
        self._suspect_entries = orphans
