"""`harrow mcp` as a process, driven by the SDK's own client."""

import json
import subprocess
import sys

import httpx
import pytest

from tests.mcp_server.conftest import CVE, TOKEN, call, environment_for, over_http, over_stdio, refusal, serving
from tests.support.scripting import scripted
from tests.support.tasks import write_files

pytestmark = pytest.mark.anyio

BUG = {"id": "bug1", "verdict": "real_bug", "crash_type": "overflow", "function": "f", "file": "a.c", "line": 7}
LISTING = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


def job_on(folder, **files):
    write_files(folder, {"a.c": "", "run-1-0.sh": "printf 'caf\\303\\251 notes' > notes.txt", **files})
    spec = scripted("run-1-0", result={"executions": 9, "findings": [BUG]}, code_url=str(folder))
    return spec.model_dump(exclude_unset=True)


@pytest.fixture(scope="module")
def served(tmp_path_factory, cves):
    base = tmp_path_factory.mktemp("mcp")
    environment = environment_for(base / "home", HARROW_ALLOWED_PATHS=json.dumps([str(base / "allowed")]))
    with serving(environment | cves.environment, base / "log") as url:
        yield url, base / "allowed"


async def from_cve_to_findings(client, folder):
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert {"fetch_cve", "run_kpatch_build", "verify_patch", "submit_task", "get_task", "list_findings"} <= tools.keys()
    assert tools["get_task"].annotations.read_only_hint and not tools["verify_patch"].annotations.read_only_hint

    found = await call(client, "fetch_cve", cve=CVE, kernel="6.1.0-18-amd64")
    assert "+new in 6.1.129" in found["chosen"][0]["patch"]
    assert "is not published at" in await refusal(client, "fetch_cve", cve="CVE-2031-99999")

    task = await call(client, "submit_task", job=job_on(folder), wait_seconds=300)
    assert (task["status"], task["result"]["executions"]) == ("success", 9)
    assert [each["id"] for each in (await call(client, "list_findings", task=task["job_id"][:6]))["items"]] == ["bug1"]
    assert (await call(client, "get_finding", finding="bug1"))["items"][0]["status"] == "open"
    assert (await call(client, "read_task_file", task=task["job_id"], path="notes.txt", offset=3))["text"] == "é notes"
    assert "not_found" in await refusal(client, "read_task_file", task=task["job_id"], path="../../harrow.db")
    assert "this is run-1-0" in (await call(client, "read_task_log", task=task["job_id"], stage="run-1-0"))["text"]


async def test_a_host_on_stdio_runs_tasks_and_leaves_an_unfinished_one_resumable(tmp_path, cves):
    environment = environment_for(tmp_path / "home", **cves.environment)
    async with over_stdio(environment, mode="legacy") as client:
        await from_cve_to_findings(client, tmp_path / "lib")
        held = await call(client, "submit_task", job=job_on(tmp_path / "slow", **{"hold-run-1-0": ""}))
        assert "get_task" in held["next_step"]
    async with over_stdio(environment) as client:
        assert (await call(client, "get_task", task=held["job_id"], wait_seconds=120))["status"] == "stopped"
        write_files(tmp_path / held["output_dir"], {"go": ""})
        await call(client, "resume_task", task=held["job_id"])
        assert (await call(client, "get_task", task=held["job_id"], wait_seconds=300))["status"] == "success"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_host_over_http_runs_tasks_under_the_apis_rules(served, tmp_path, mode):
    url, allowed = served
    async with over_http(url, mode=mode) as client:
        await from_cve_to_findings(client, allowed / "lib")
        assert "nor a path that the server may read" in await refusal(client, "submit_task", job=job_on(tmp_path))
        assert "may read" in await refusal(client, "run_kpatch_build", kernel=str(tmp_path), cve=CVE)


async def test_stdio_with_a_server_uploads_the_source_to_it(served, tmp_path, cves):
    environment = environment_for(tmp_path / "home", HARROW_TOKEN=TOKEN, **cves.environment)
    async with over_stdio(environment, "--server", served[0]) as client:
        task = await call(client, "submit_task", job=job_on(tmp_path / "lib"), wait_seconds=300)
        assert task["status"] == "success" and not task["output_dir"].startswith(str(tmp_path))
        assert (await call(client, "read_task_file", task=task["job_id"], path="starts", offset=9))[
            "text"
        ] == "run-1-0\n"
        assert "not_found" in await refusal(client, "read_task_file", task=task["job_id"], path="no/such")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Authorization": f"Bearer {TOKEN}", "Origin": "https://page.invalid"}, 403),
        ({"Authorization": f"Bearer {TOKEN}"}, 200),
    ],
)
def test_http_needs_the_token_and_serves_no_web_page(served, headers, status):
    accepting = {"Accept": "application/json, text/event-stream"}
    reply = httpx.post(f"{served[0]}/api/mcp", json=LISTING, headers=headers | accepting, trust_env=False, timeout=120)
    assert (reply.status_code, "fetch_cve" in reply.text) == (status, status == 200)


def test_a_server_that_no_host_uses_does_not_import_the_sdk():
    check = "import sys, control_plane.api.server, control_plane.cli.main; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
