"""An audit on the cluster, which has no DNS and no internet: the advisories are uploaded, and a pod is the index."""

import base64
import json
import os
import subprocess
import sys

import pytest

from tests.cluster.cluster import HARROW_USER, Task, kubectl, objects, until
from tests.support.audits import APP, Index, advisory_zip, zipped
from tests.support.tasks import write_files

SERVE = """
import base64, http.server, io, os, sys, zipfile
zipfile.ZipFile(io.BytesIO(base64.b64decode(sys.argv[1]))).extractall("/tmp/site")
os.chdir("/tmp/site")
http.server.HTTPServer.server_bind = http.server.socketserver.TCPServer.server_bind  # which looks up no name
http.server.ThreadingHTTPServer(("", 8080), http.server.SimpleHTTPRequestHandler).serve_forever()
"""


def index_pod(site):
    container = {
        "name": "index",
        "image": "localhost/harrow:test",
        "imagePullPolicy": "Never",
        "command": ["python", "-c", SERVE, base64.b64encode(zipped(site)).decode()],
        "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "scratch", "mountPath": "/tmp"}],
    }
    spec = {
        "containers": [container],
        "volumes": [{"name": "scratch", "emptyDir": {}}],
        "terminationGracePeriodSeconds": 0,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": HARROW_USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "index", "labels": {"app": "index"}}, "spec": spec}


def configure(harrow, variable):
    kubectl("set", "env", "deployment/control-plane", variable)
    kubectl("rollout", "status", "deployment/control-plane", "--timeout=300s")
    harrow.scale(1)
    harrow.disconnect()


@pytest.fixture
def advisories(harrow, tmp_path):
    """The zip. Meanwhile the control plane's package index is a pod with the packages that it speaks of."""
    with Index() as index:
        records = index.publish_examples()
    kubectl("apply", "--filename", "-", stdin=json.dumps(index_pod(index.as_folder())))
    try:
        kubectl("wait", "--for=condition=Ready", "pod/index", "--timeout=300s")
        configure(
            harrow, f"HARROW_PACKAGE_INDEX=http://{objects('pods', 'app=index')[0]['status']['podIP']}:8080/simple"
        )
        yield advisory_zip(tmp_path / "all.zip", records)
    finally:
        kubectl("delete", "pod", "index")
        configure(harrow, "HARROW_PACKAGE_INDEX-")


def test_an_audit_fetches_in_pods_and_reports_what_is_reachable(harrow, advisories, tmp_path):
    write_files(tmp_path / "shop", APP)
    harrow.get("/readyz")
    command = ["audit", tmp_path / "shop", "--advisories", advisories, "--server", harrow.url, "--json"]
    environment = os.environ | {"HARROW_TOKEN": harrow.token, "HARROW_HOME": str(tmp_path / "home")}
    done = subprocess.run([sys.executable, "-m", "control_plane.cli", *command], env=environment, capture_output=True)
    assert done.returncode == 1, done.stderr.decode()
    job = json.loads(done.stdout)
    task, findings = Task(harrow, job["job_id"]), job["result"]["findings"]

    verdicts = {finding["id"]: finding["verdict"] for finding in findings}
    assert verdicts == {"TEST-1": "reachable", "TEST-2": "unreachable", "TEST-3": "unknown"}
    assert (findings[0]["evidence"][0]["file"], findings[0]["evidence"][0]["line"]) == ("app.py", 7)
    assert "TEST-1" in harrow.request("GET", f"{task.path}/artifacts/audit/report.md").text
    until(lambda: not task.jobs() and not task.pods(), "the Jobs to be removed")
