"""A task that asks a model, and which pods are given its key."""

import json
import subprocess
from contextlib import contextmanager

from tests.cluster.cluster import (
    CONTROL_PLANE,
    NAMESPACE,
    ROOT,
    VOLUMES,
    kubectl,
    objects,
    on_node,
    start_kubectl,
    until,
)
from tests.support import model_server, parcel
from tests.support.model_server import KEY

# It holds back its first answer until it reads a line, so that the pod which asks can be looked into.
SERVE = """
import sys
go_on = threading.Event()

def held_back(asked):
    if not go_on.is_set():
        print(asked.headers["authorization"], flush=True)
        go_on.wait()
    return json.loads(sys.argv[2])

with ModelServer(host=sys.argv[1], improve_harness=[held_back, Status(401)]) as server:
    print(server.url, flush=True)
    sys.stdin.readline()
    go_on.set()
    sys.stdin.read()
"""
BUILD = "env >/task/build-environment; $CC -c parcel.c && ar rcs libparcel.a parcel.o"


@contextmanager
def scripted_model(harrow, serve=SERVE, answer=parcel.OPENING):
    """It runs in the control plane's pod, which has Python and an address, and it is not told the key."""
    (pod,) = (pod for pod in objects("pods", CONTROL_PLANE) if pod["metadata"]["name"] == harrow.replicas()[0])
    code = (ROOT / "tests/support/model_server.py").read_text().replace(KEY, "") + serve
    arguments = [code, pod["status"]["podIP"], json.dumps(answer)]
    server = start_kubectl("exec", "--stdin", pod["metadata"]["name"], "--", "python", "-c", *arguments)
    try:
        settings = {"model": "scripted", "model_base_url": server.stdout.readline().strip(), "model_api_key": KEY}
        harrow.request("PUT", "/api/config", json=settings)
        yield server
    finally:
        harrow.request("PUT", "/api/config", json={"model": None, "model_base_url": None, "model_api_key": None})
        server.terminate()
        server.communicate()


@contextmanager
def watching_pods(log):
    """Writes a line for every state of every stage's pod: its task, its stage and its whole spec."""
    fields = "{.metadata.labels.harrow/task} {.metadata.labels.harrow/stage} {.spec}"
    command = ["kubectl", "--namespace", NAMESPACE, "get", "pods", "--selector=harrow/task", "--watch"]
    with log.open("w") as output:
        watch = subprocess.Popen([*command, f'--output=jsonpath={fields}{{"\\n"}}'], stdout=output)
    try:
        yield
    finally:
        watch.terminate()
        watch.wait()


def test_the_key_is_in_the_pod_that_asks_and_in_no_other(harrow, tmp_path):
    with scripted_model(harrow) as server, watching_pods(tmp_path / "pods"):
        task = harrow.submit(ROOT / "tests/libraries/parcel", fuzz_cpu_budget=5, build_command=BUILD)
        task.until(lambda job: job["stage"] == "ask", "the first question")
        assert server.stdout.readline() == f"Bearer {KEY}\n"
        (asking,) = (pod["metadata"]["name"] for pod in task.pods("ask"))
        assert kubectl("exec", asking, "--", "printenv", "HARROW_MODEL_API_KEY") == f"{KEY}\n"
        print(file=server.stdin, flush=True)
        job = task.ended()

    assert job["status"] == "success" and job["model"]["tokens"] >= model_server.PROMPT_TOKENS
    matters = harrow.get(f"{task.path}/artifacts/fuzz/proposals.json")["matters"]
    assert [matter["skill"] for matter in matters if matter["status"] == "kept"] == ["improve_harness"]

    lines = (line.split(" ", 2) for line in (tmp_path / "pods").read_text().splitlines() if line.startswith(task.id))
    specs = [(stage, spec) for _, stage, spec in lines]
    assert {stage for stage, _ in specs} == {stage["stage"] for stage in job["stages"]}
    assert {stage for stage, spec in specs if "stage-model-key" in spec} == {"ask"}
    assert not [stage for stage, spec in specs if KEY in spec]

    assert "HARROW_IN_POD=1" in harrow.request("GET", f"{task.path}/artifacts/build-environment").text
    assert on_node(f"grep -rl {KEY} {VOLUMES}/output || true") == ""
    until(lambda: "API_KEY" not in kubectl("get", "secret", "stage-model-key", "-o", "jsonpath={.data}"), "its removal")
