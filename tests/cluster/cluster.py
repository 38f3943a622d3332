"""Harrow deployed on the cluster in KUBECONFIG, as its tests and its benchmark drive it."""

import json
import os
import re
import secrets
import shlex
import subprocess
import tarfile
import time
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]
OVERLAY = ROOT / "deploy/k8s/overlays/test"
EXAMPLE = ROOT / "examples/inifile"
CRASH_LOOP = {"crash-triage", "fix-harness", "re-build", "re-run", "crash-analysis"}
LOOP_STAGES = CRASH_LOOP | {"coverage-analysis", "per-input-replay", "improve-harness"}
NAMESPACE = "harrow-test"
VOLUMES = "/tmp/harrow-test-volumes"
CONTROL_PLANE = "app.kubernetes.io/name=control-plane"
HARROW_USER, POSTGRES_USER = 10001, 999


def run(*command, stdin=None, check=True):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, errors="replace")
    assert not (check and done.returncode), f"{shlex.join(map(str, command))}\n{done.stdout}{done.stderr}"
    return done.stdout


def kubectl(*arguments, **options):
    return run("kubectl", "--namespace", NAMESPACE, *arguments, **options)


def start_kubectl(*arguments):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(["kubectl", "--namespace", NAMESPACE, *arguments], text=True, **pipes)


def objects(kind, selector):
    return json.loads(kubectl("get", kind, "--selector", selector, "--output", "json"))["items"]


def on_node(script, **options):
    return run(*os.environ.get("NODE_EXEC", "").split(), "sh", "-ec", script, **options)


def until(condition, what, seconds=300, pause=0.25):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting for {what} after {seconds} s"
        time.sleep(pause)
    return value


class Deployment:
    def __init__(self):
        self.token = secrets.token_hex(16)
        self._forward = None
        self._http = httpx.Client(headers={"Authorization": f"Bearer {self.token}"}, timeout=60, trust_env=False)

    def install(self):
        self.remove()
        # A small file system of its own, so that a test can fill it.
        on_node(f"""
            mkdir -p {VOLUMES}/output
            mount -t tmpfs -o size=1g,uid={HARROW_USER},gid={HARROW_USER},mode=755 tmpfs {VOLUMES}/output
            install -d -o {POSTGRES_USER} -g {POSTGRES_USER} {VOLUMES}/postgres""")
        kubectl("create", "namespace", NAMESPACE)
        literals = [f"--from-literal=HARROW_TOKEN={self.token}", f"--from-literal=PGPASSWORD={secrets.token_hex(16)}"]
        kubectl("create", "secret", "generic", "harrow", *literals)
        kubectl("apply", "--kustomize", OVERLAY)
        self.get("/readyz")

    def remove(self):
        self.disconnect()
        kubectl("delete", "--kustomize", OVERLAY, "--ignore-not-found")
        on_node(f"! mountpoint -q {VOLUMES}/output || umount {VOLUMES}/output; rm -rf {VOLUMES}")

    def replicas(self):
        """The names of the control plane's pods that are ready."""
        return [
            pod["metadata"]["name"]
            for pod in objects("pods", CONTROL_PLANE)
            if "deletionTimestamp" not in pod["metadata"]
            and any(container["ready"] for container in pod["status"].get("containerStatuses", []))
        ]

    def scale(self, count):
        kubectl("scale", "deployment/control-plane", f"--replicas={count}")
        until(lambda: len(self.replicas()) == len(objects("pods", CONTROL_PLANE)) == count, f"{count} replicas")

    def arm(self, pod):
        """Returns a function that kills the pod's server at once, with SIGKILL."""
        script = "echo armed; read _ && kill -KILL $(cat /proc/1/task/1/children)"
        shell = start_kubectl("exec", "--stdin", pod, "--", "sh", "-c", script)
        assert shell.stdout.readline() == "armed\n"

        def fire():
            shell.communicate("\n")
            # Replaced, since restarts in place come ever more slowly.
            kubectl("delete", "pod", pod, "--grace-period=0", "--force")
            self.disconnect()

        return fire

    def running_pod(self):
        """As soon as its process exists, which is before it takes up any task."""

        def running():
            pods = objects("pods", CONTROL_PLANE)
            return next((pod["metadata"]["name"] for pod in pods if pod["status"]["phase"] == "Running"), None)

        return until(running, "a control plane's pod")

    def sql(self, query):
        return kubectl("exec", "postgres-0", "--", "psql", "--username=harrow", "-At", "-c", query).splitlines()

    @property
    def url(self):
        if self._forward is None or self._forward.poll() is not None:
            pod = until(self.replicas, "a control plane", pause=0.5)[0]
            self._forward = start_kubectl("port-forward", "--address=127.0.0.1", pod, ":8000")
            port = re.search(r":(\d+)", self._forward.stdout.readline())
            if port is None:
                raise httpx.ConnectError(f"{pod} has gone")
            self._url = f"http://127.0.0.1:{port[1]}"
        return self._url

    def disconnect(self):
        if self._forward:
            self._forward.terminate()
            self._forward.communicate()
            self._forward = None

    def request(self, method, path, expect=200, **options):
        """Through any outage that a test has caused."""

        def answer():
            with suppress(httpx.TransportError):
                reply = self._http.request(method, self.url + path, **options)
                return None if reply.status_code == 503 else reply
            return self.disconnect()

        reply = until(answer, f"an answer to {path}")
        assert reply.status_code == expect, reply.text
        return reply

    def get(self, path, **query):
        return self.request("GET", path, params=query).json()

    def submit(self, source, **job):
        """`source` is a folder."""
        archive = BytesIO()
        with tarfile.open(fileobj=archive, mode="w:gz") as tar:
            tar.add(source, "source")
        code_url = self.request("POST", "/api/uploads", content=archive.getvalue()).json()["code_url"]
        body = {"jobs": [{"code_url": code_url, "repository": f"{source.name}-{secrets.token_hex(2)}", **job}]}
        reply = self.request("POST", "/api/task", json=body, headers={"Idempotency-Key": secrets.token_hex(8)})
        return Task(self, reply.json()["job_id"])


class Task:
    def __init__(self, deployment, job_id):
        self.deployment = deployment
        self.id = job_id
        self.path = f"/api/task/{job_id}"

    def view(self):
        return self.deployment.get(self.path)

    @cached_property
    def folder(self):
        """On the node."""
        return self.view()["output_dir"].replace("/shared", VOLUMES)

    def until(self, condition, what, seconds=600):
        def reached():
            job = self.view()
            assert condition(job) or job["status"] in ("queued", "running"), f"it ended before {what}: {job}"
            return condition(job) and job

        return until(reached, what, seconds)

    def ended(self):
        return self.until(has_ended, "its end")

    def order(self, verb):
        self.deployment.request("POST", f"{self.path}/{verb}")

    def pods(self, stage=None):
        return objects("pods", f"harrow/task={self.id}" + (f",harrow/stage={stage}" if stage else ""))

    def jobs(self):
        return objects("jobs", f"harrow/task={self.id}")

    def events(self):
        lines = self.deployment.request("GET", f"{self.path}/events", params={"follow": False}).text.splitlines()
        return [json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: ")][:-1]

    def records(self):
        """The stage results that the control plane copied out."""
        text = on_node(f"for f in {VOLUMES}/output/_k8s_jobs/{self.id}/stage-*.json; do tr -d '\\n' <$f; echo; done")
        return [json.loads(line) for line in text.splitlines()]


def has_ended(job):
    return job["status"] not in ("queued", "running")


def key_of(stage):
    return f"{stage['stage']}-{stage['attempt']}-{stage['shard']}"
