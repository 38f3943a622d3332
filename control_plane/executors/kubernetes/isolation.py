"""Finds out whether the cluster enforces NetworkPolicy, which many accept and ignore.

A pod that is labelled as an `execute` stage tries the control plane's own Service, and must fail. Before and after it
a pod with no policy must get through, or that failure might only mean that the Service was down.
"""

import logging
import secrets
import threading
import time
from collections.abc import Callable

from control_plane.executors.base import Observation
from control_plane.executors.kubernetes.cluster import Cluster, ClusterError
from control_plane.executors.kubernetes.diagnosis import diagnose, exit_code, has_finished
from control_plane.executors.kubernetes.jobs import CLASS_LABEL, JOB_LABEL, restricted_job
from control_plane.executors.kubernetes.mirror import Mirror
from control_plane.executors.kubernetes.settings import KubernetesSettings
from stage_runner.contracts.base import Problem, ProblemError

log = logging.getLogger(__name__)

UNREACHED_EXIT = 10
CANARY = f"""
import socket, sys, time
for _ in range(int(sys.argv[3])):
    try:
        socket.create_connection((sys.argv[1], int(sys.argv[2])), timeout=1).close()
        sys.exit(0)
    except OSError:
        time.sleep(0.5)
sys.exit({UNREACHED_EXIT})
"""
OPEN_TRIES, ISOLATED_TRIES = 40, 3
CANARY_SECONDS = 120
CANARY_RESOURCES = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"cpu": "1", "memory": "128Mi"}}
POLL_SECONDS = 0.2
# A refusal is checked again for a later task, so mending the cluster needs no restart.
REFUSAL_SECONDS = 30

CHECKING = Problem(code="checking_isolation", message="Checking that the cluster enforces NetworkPolicy.")


class IsolationCheck:
    def __init__(self, cluster: Cluster, mirror: Mirror, settings: KubernetesSettings) -> None:
        self._cluster = cluster
        self._mirror = mirror
        self._settings = settings
        self.verdict: Observation | None = None
        self._expires = float("inf") if settings.allow_unenforced_network_policy else 0.0

    def hindrance(self, wake: Callable[[], None]) -> Observation | None:
        """What to tell a stage in place of starting it, or None once stages may run. Does not wait.

        A refusal is raised: as a stage's result it would end the graph, and the task could not be resumed.
        """
        if time.monotonic() > self._expires:
            self.verdict, self._expires = Observation("waiting", CHECKING), float("inf")
            threading.Thread(target=self._check, args=(wake,), name="isolation-check", daemon=True).start()
        verdict = self.verdict
        if verdict and verdict.state == "exited" and verdict.problem:
            raise ProblemError(**verdict.problem.model_dump())
        return verdict

    def _check(self, wake: Callable[[], None]) -> None:
        try:
            self._require_isolation()
            self.verdict = None
        except ProblemError as refusal:
            log.error("%s %s", refusal.problem.message, refusal.problem.remedy)
            self.verdict = Observation("exited", refusal.problem)
            self._expires = time.monotonic() + REFUSAL_SECONDS
        except ClusterError as error:
            message = f"The isolation check cannot run: {error}"
            self.verdict = Observation("waiting", Problem(code=CHECKING.code, message=message))
            self._expires = time.monotonic() + self._settings.list_seconds
        wake()

    def _require_isolation(self) -> None:
        service = self._cluster.get("services", self._settings.service)["spec"]
        address = [service["clusterIP"], str(service["ports"][0]["port"])]
        self._require_service(address, OPEN_TRIES)
        if self._reaches(address, "execute", ISOLATED_TRIES):
            raise ProblemError(
                "network_policy_not_enforced",
                "This cluster does not enforce NetworkPolicy: a repository's code could reach the network.",
                "Install a network plugin that enforces it and apply Harrow's policies. To accept the risk, set "
                "HARROW_K8S_ALLOW_UNENFORCED_NETWORK_POLICY=true. Then resume the task.",
            )
        self._require_service(address, 1)

    def _require_service(self, address: list[str], tries: int) -> None:
        if not self._reaches(address, "canary", tries):
            raise ProblemError(
                "isolation_unverified",
                f"A pod with no NetworkPolicy cannot reach the Service {self._settings.service}, "
                "so the isolation of stages cannot be checked.",
                "Let pods labelled harrow/class=canary reach the control plane, and check HARROW_K8S_SERVICE.",
            )

    def _reaches(self, address: list[str], trust: str, tries: int) -> bool:
        name = f"canary-{secrets.token_hex(5)}"
        command = ["python", "-I", "-c", CANARY, *address, str(tries)]
        manifest = restricted_job(name, {CLASS_LABEL: trust}, self._settings, CANARY_SECONDS, command, CANARY_RESOURCES)
        job, created = self._cluster.create("jobs", manifest), time.monotonic()
        try:
            while True:
                seen = self._mirror.look_up(job, created)
                if seen.pod and has_finished(seen.pod) and exit_code(seen.pod) in (0, UNREACHED_EXIT):
                    return exit_code(seen.pod) == 0
                outcome = diagnose(seen.job, seen.pod, seen.warning, time.time(), self._settings.start_seconds)
                if outcome.state == "exited" and outcome.problem:
                    raise ProblemError(**outcome.problem.model_dump())
                self.verdict = Observation("waiting", outcome.problem or CHECKING)
                time.sleep(POLL_SECONDS)
        finally:
            self._cluster.delete_jobs(f"{JOB_LABEL}={name}")
