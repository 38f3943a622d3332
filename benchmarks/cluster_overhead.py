"""From one stage's result to the next stage's first instruction on a cluster, beside a trivial Job's whole life.

It needs what `make test-cluster` needs:  scripts/load-test-images && python -m benchmarks.cluster_overhead
"""

import argparse
import os
import secrets
import statistics
import time

from benchmarks.scheduling import hand_overs, percentiles
from control_plane.executors.kubernetes.cluster import Cluster
from control_plane.executors.kubernetes.jobs import JOB_LABEL, restricted_job
from control_plane.executors.kubernetes.settings import KubernetesSettings
from stage_runner.contracts.stage import StageRecord
from tests.cluster.cluster import EXAMPLE, NAMESPACE, Deployment, until

TRIVIAL_JOBS_EACH_RUN = 5


def trivial_job_seconds(cluster: Cluster) -> float:
    """From create to Complete. It runs `true` in our image, with no volume."""
    name = f"trivial-{secrets.token_hex(4)}"
    settings = KubernetesSettings(image="localhost/harrow:test", image_pull_policy="Never")
    began = time.monotonic()
    cluster.create("jobs", restricted_job(name, {}, settings, 60, ["true"], {}))
    try:
        for event in cluster.watch("jobs", 60, labelSelector=f"{JOB_LABEL}={name}"):
            if any(each["type"] == "Complete" for each in event["object"]["status"].get("conditions", [])):
                return time.monotonic() - began
        raise TimeoutError(name)
    finally:
        cluster.delete_jobs(f"{JOB_LABEL}={name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2)
    runs = parser.parse_args().runs
    harrow, cluster, gaps, trivial = Deployment(), Cluster(NAMESPACE), [], []
    try:
        harrow.install()
        for _ in range(runs):
            trivial += [trivial_job_seconds(cluster) for _ in range(TRIVIAL_JOBS_EACH_RUN)]
            task = harrow.submit(EXAMPLE, fuzz_cpu_budget=6)
            harrow.request("GET", f"{task.path}/events")  # waits for the end, and costs less than asking
            assert task.ended()["status"] == "success"
            gaps += hand_overs([StageRecord.model_validate(record).result for record in task.records()])
            until(lambda task=task: not task.jobs(), "its Jobs to go")
    finally:
        harrow.remove()
    seconds = [gap for gap, _ in gaps]
    print(f"{len(trivial)} trivial Jobs: {percentiles(trivial)}")
    print(f"{len(gaps)} hand-overs: {percentiles(seconds)} (before {max(gaps)[1]})")
    print(
        f"ratio of medians {statistics.median(seconds) / statistics.median(trivial):.2f}, load {os.getloadavg()[0]:.1f}"
    )


if __name__ == "__main__":
    main()
