"""What the mirror keeps between two lists. The API is scripted, as no cluster can be made to time this."""

from types import SimpleNamespace

import pytest

from control_plane.executors.kubernetes.diagnosis import diagnose
from control_plane.executors.kubernetes.mirror import Mirror

JOB = {"metadata": {"name": "job", "uid": "1"}, "status": {"failed": 1}}
EVICTED = [{"type": "DisruptionTarget", "status": "True", "message": "Eviction API: evicting"}]


def pod(state, conditions):
    metadata = {"uid": "2", "labels": {"batch.kubernetes.io/controller-uid": "1"}}
    status = {"containerStatuses": [{"name": "stage", "state": state}], "conditions": conditions}
    return {"metadata": metadata, "status": status}


@pytest.mark.parametrize(
    ("last_seen", "code"),
    [
        (pod({"terminated": {"exitCode": 143}}, EVICTED), "pod_evicted"),
        (pod({"running": {}}, EVICTED), "pod_evicted"),
        (pod({"running": {}}, []), "pod_deleted"),
    ],
)
def test_why_a_pod_ended_outlasts_the_pod_but_not_its_job(last_seen, code):
    objects = {"jobs": [JOB], "pods": [last_seen], "events": []}
    mirror = Mirror(SimpleNamespace(list=lambda kind, **_: (objects[kind], "1")), list_seconds=1)
    mirror.close()  # so that it lists only when it is opened
    mirror.open(lambda: None)
    objects["pods"] = []
    for _ in range(2):
        mirror.open(lambda: None)
    seen = mirror.look_up(JOB, known_since=0)
    assert diagnose(seen.job, seen.pod, seen.warning, now=0, start_seconds=60).problem.code == code
    objects["jobs"] = []
    mirror.open(lambda: None)
    assert mirror.pods() == []
