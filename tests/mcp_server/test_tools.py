"""The tools in this process, over the real service with scripted stages."""

from functools import partial

import pytest
from mcp import Client

from control_plane.mcp.plane import Plane
from control_plane.mcp.server import HarrowServer
from control_plane.mcp.task_tools import EXCERPT_BYTES
from tests.mcp_server.conftest import CVE, DIFF, call, refusal
from tests.support.scripting import scripted

pytestmark = pytest.mark.anyio

KERNEL = "6.1.0-18-amd64"


@pytest.fixture
async def host(small_plane):
    service = small_plane.service
    async with Client(HarrowServer(Plane(service, lambda: service.settings, service.submit))) as client:
        yield client


def finished(plane, **result):
    plane.replica()
    return plane.ended(plane.submit(scripted(result=result))).job_id


def crashes(count):
    return [
        {"id": f"bug{n}", "verdict": "unknown" if n % 2 else "real_bug", "crash_type": "x" * 200, "function": "f"}
        for n in range(count)
    ]


async def test_a_long_result_is_cut_and_its_findings_are_paged(host, small_plane):
    task = finished(small_plane, findings=crashes(45))
    report = await call(host, "get_task", task=task)
    assert (len(report["result"]["findings"]), report["full_lengths"]) == (20, {"findings": 45})
    first = await call(host, "list_findings", task=task, verdict="real_bug")
    rest = await call(host, "list_findings", task=task, verdict="real_bug", cursor=first["next_cursor"])
    assert [each["id"] for each in first["items"] + rest["items"]] == [f"bug{n}" for n in range(0, 45, 2)]
    assert rest["next_cursor"] is None
    assert (await call(host, "get_finding", finding="bug44", task=task))["items"][0]["crash_type"] == "x" * 200


async def test_no_findings_is_never_the_answer_for_an_unfinished_task_or_a_misspelt_verdict(host, small_plane):
    assert "its status is queued" in await refusal(host, "list_findings", task=small_plane.submit(scripted()))
    task = finished(small_plane, findings=crashes(2))
    assert "real_bug, unknown" in await refusal(host, "list_findings", task=task, verdict="real-bug")


async def test_a_file_comes_in_parts_that_split_no_character(host, small_plane):
    task, text = finished(small_plane), "a" + "é" * EXCERPT_BYTES
    folder = small_plane.service.folder(task)
    (folder / "long.txt").write_text(text)
    parts = [await call(host, "read_task_file", task=task, path="long.txt")]
    while parts[-1]["next_offset"]:
        parts.append(await call(host, "read_task_file", task=task, path="long.txt", offset=parts[-1]["next_offset"]))
    assert "".join(part["text"] for part in parts) == text

    (folder / "module.ko").write_bytes(b"\x7fELF\0")
    (folder / "link").symlink_to(folder / "long.txt")
    assert "not text" in await refusal(host, "read_task_file", task=task, path="module.ko")
    assert "no such file" in await refusal(host, "read_task_file", task=task, path="link")


async def test_a_wait_reports_progress_and_leaves_the_task_running(host, small_plane):
    small_plane.replica(held=["run-1-0"])
    task, messages = small_plane.submit(scripted("run-1-0")), []
    small_plane.running(task, "run-1-0")

    async def note(progress, total, message):
        messages.append(message)

    result = await host.call_tool("get_task", {"task": task, "wait_seconds": 0.1}, progress_callback=note)
    assert (result.structured_content["status"], messages) == ("running", [f"Task {task}: run"])
    await call(host, "stop_task", task=task)
    assert (await call(host, "get_task", task=task, wait_seconds=120))["status"] == "stopped"
    assert [each["job_id"] for each in (await call(host, "list_tasks", status="stopped"))["items"]] == [task]


async def test_building_asks_for_no_verification_and_no_rewrite(host, small_plane):
    task = await call(host, "run_kpatch_build", kernel=KERNEL, patch=DIFF, builder="kpatch", wait_seconds=0)
    spec = small_plane.service.get(task["job_id"]).spec
    assert (spec.kind, spec.kernel, spec.builder) == ("livepatch", KERNEL, "kpatch")
    assert (spec.verify, spec.max_retries, spec.fixes[0].patch) == (False, 0, DIFF)


async def test_wrong_calls_say_what_is_wrong_and_start_nothing(host, small_plane):
    wrong = partial(refusal, host)
    assert "exactly one of" in await wrong("run_kpatch_build", kernel=KERNEL, patch=DIFF, cve=CVE)
    assert "either `build_task`" in await wrong("verify_patch", patch=DIFF)
    assert "takes no 'checks'" in await wrong("verify_patch", kernel=KERNEL, patch=DIFF, checks={"text": "true"})
    assert "colour" in await wrong("submit_task", job={"code_url": "/", "colour": "red"})
    assert "not_found" in await wrong("get_task", task="ffffffff")
    assert small_plane.service.counts().get("queued", 0) == 0
    assert "builds no module" in await wrong("verify_patch", build_task=small_plane.submit(scripted()))
