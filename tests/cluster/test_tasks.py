"""Whole tasks, submitted to the control plane that runs in the cluster."""

import json
import os
import subprocess
import sys

from tests.cluster.cluster import LOOP_STAGES, Task, until


def test_a_library_is_fuzzed_by_two_workers_and_its_bug_reported(harrow, buggy_library, tmp_path):
    command = [
        "fuzz",
        buggy_library,
        "--server",
        harrow.url,
        "--workers",
        "2",
        "--fuzz-cpu",
        "16s",
        "--fresh",
        "--json",
    ]
    environment = os.environ | {"HARROW_TOKEN": harrow.token, "HARROW_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-m", "control_plane.cli", *command], env=environment, capture_output=True)
    assert done.returncode == 1, done.stderr.decode()
    job = json.loads(done.stdout)
    task, result = Task(harrow, job["job_id"]), job["result"]

    assert job["output_dir"].startswith("/shared/output/")
    assert {stage["status"] for stage in job["stages"]} == {"success"}
    assert {stage["stage"] for stage in job["stages"]} >= LOOP_STAGES
    assert result["coverage"]["branches"]["covered"] > result["coverage"]["branches"]["total"] / 2
    shards = [record["result"] for record in task.records() if record["result"]["stage"] == "run"]
    assert {shard["shard"] for shard in shards if shard["output"]["executions"]} == {0, 1}

    bug = next(finding for finding in result["findings"] if finding["verdict"] == "real_bug")
    assert harrow.get(f"/api/findings/{bug['id']}")["status"] == "open"
    assert bug["function"] in harrow.request("GET", f"{task.path}/artifacts/crashes/{bug['id']}/crash_info.md").text
    until(lambda: not task.jobs() and not task.pods(), "the Jobs to be removed")


def test_a_build_script_has_no_credentials_and_sees_only_its_own_task(harrow, tmp_path):
    (tmp_path / "a.c").write_text("int a(void) { return 0; }\n")
    probes = {
        "root": '[ "$(id -u)" = 0 ]',
        "service-account": "ls /var/run/secrets/kubernetes.io",
        "other-tasks": "ls /shared/output || ls /task/../_k8s_jobs",
        "secrets": "env | grep -E 'TOKEN|PASSWORD|POSTGRES'",
        "write-source": "touch /task/source/x",
        "write-results": "touch /task/stages/init-1-0/result.json",
        "write-image": "touch /opt/harrow/x",
        "write-own-folder": "touch /task/x",
    }
    script = "".join(f"({probe}) >/dev/null 2>&1 && echo {name} >>/task/could\n" for name, probe in probes.items())
    task = harrow.submit(tmp_path, build_command=f"{script} exit 1")
    assert task.ended()["error"]["code"] == "build_failed"
    assert set(harrow.request("GET", f"{task.path}/artifacts/could").text.split()) == {"write-own-folder"}
