"""A local copy of Harrow's Jobs and pods. Periodic lists are the truth; a watch only brings news sooner."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from control_plane.executors.kubernetes.cluster import Cluster, ClusterError, Json
from control_plane.executors.kubernetes.diagnosis import has_started, last_word
from control_plane.executors.kubernetes.jobs import OURS

log = logging.getLogger(__name__)

PAUSE_SECONDS = 1


@dataclass(frozen=True)
class Sighting:
    job: Json | None
    pod: Json | None
    warning: str


@dataclass
class _Listing:
    """All keyed by the Job's uid, since a name can be used again."""

    began: float = 0
    jobs: dict[str, Json] = field(default_factory=dict)
    pods: dict[str, Json] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)


class Mirror:
    def __init__(self, cluster: Cluster, list_seconds: int) -> None:
        self._cluster = cluster
        self._list_seconds = list_seconds
        self._listing = _Listing()
        self.failure: ClusterError | None = None
        self._closed = threading.Event()

    def open(self, wake: Callable[[], None]) -> None:
        self._list()
        threading.Thread(target=self._follow, args=(wake,), name="kubernetes-mirror", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def look_up(self, job: Json, known_since: float) -> Sighting:
        """`job` is as the API gave it at `known_since`. Only a list that began later can show that it is gone."""
        listing, uid = self._listing, job["metadata"]["uid"]
        pod = listing.pods.get(uid)
        if listing.began < known_since:
            # Without its status, so that a pod which we have not heard of yet is not taken for a deleted one.
            return Sighting({**job, "status": {}}, pod, "")
        warning = listing.warnings.get(pod["metadata"]["uid"] if pod else uid, "")
        return Sighting(listing.jobs.get(uid), pod, warning)

    def job_names(self) -> set[str]:
        return {job["metadata"]["name"] for job in self._listing.jobs.values()}

    def pods(self) -> list[Json]:
        return list(self._listing.pods.values())

    def _follow(self, wake: Callable[[], None]) -> None:
        while not self._closed.is_set():
            began = time.monotonic()
            try:
                version = self._list()
                wake()
                self._watch(version, wake)
            except ClusterError as error:
                # The last listing stays: a list that failed is not an empty one.
                if not self.failure:
                    log.warning("Cannot follow stage pods: %s", error)
                self.failure = error
            # A watch that fails or ends at once must not become a stream of lists.
            self._closed.wait(began + PAUSE_SECONDS - time.monotonic())

    def _list(self) -> str:
        listing = _Listing(began=time.monotonic())
        # Jobs first: a Job that says that its pod has ended is then never newer than the list of pods.
        jobs, _ = self._cluster.list("jobs", labelSelector=OURS)
        pods, version = self._cluster.list("pods", labelSelector=OURS)
        listing.jobs = {job["metadata"]["uid"]: slim(job) for job in jobs}
        # A deleted pod's last status says why it ended, so it stays for as long as its Job does.
        gone = {uid: last_word(pod) for uid, pod in self._listing.pods.items() if uid in listing.jobs}
        listing.pods = {uid: pod for uid, pod in gone.items() if pod} | {_owner(pod): slim(pod) for pod in pods}
        # Why a pod cannot be created or mounted is told only in events.
        if any(uid not in listing.pods or not has_started(listing.pods[uid]) for uid in listing.jobs):
            events, _ = self._cluster.list("events", fieldSelector="type=Warning")
            events.sort(key=lambda event: event.get("lastTimestamp") or "")
            listing.warnings = {event["involvedObject"].get("uid"): event.get("message", "") for event in events}
        self._listing, self.failure = listing, None
        return version

    def _watch(self, version: str, wake: Callable[[], None]) -> None:
        for event in self._cluster.watch("pods", self._list_seconds, labelSelector=OURS, resourceVersion=version):
            if event["type"] == "ERROR":  # 410, as a rule: the version has expired
                return
            self._listing.pods[_owner(event["object"])] = slim(event["object"])
            wake()


def _owner(pod: Json) -> str:
    return str(pod["metadata"]["labels"].get("batch.kubernetes.io/controller-uid"))


def slim(item: Json) -> Json:
    kept = ("name", "uid", "labels", "creationTimestamp", "deletionTimestamp")
    metadata = {key: item["metadata"][key] for key in kept if key in item["metadata"]}
    return {"metadata": metadata, "status": item.get("status", {})}
