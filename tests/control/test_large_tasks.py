"""What keeps long tasks and large results cheap to store, list and read."""

import shutil
from pathlib import Path

import pytest

from control_plane.service.facade import LOG_CHUNK_BYTES
from control_plane.store import tasks
from control_plane.views import TaskFilter
from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.declaration import NoParams
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.livepatch import KERNEL_CACHE
from stage_runner.contracts.stage import StageRequest
from stage_runner.contracts.task import TaskSpec
from stage_runner.stages import fetch_kernel
from tests.support.scripting import scripted


def test_a_list_has_every_verdict_of_a_large_result_and_the_view_all_of_it(plane):
    plane.replica()
    findings = [{"id": f"bug{n}", "verdict": "false_positive", "crash_type": "x" * 4000} for n in range(3)]
    small = plane.ended(plane.submit(scripted(result={"findings": findings})))
    large = {"findings": findings * 10}
    large_id = plane.ended(plane.submit(scripted())).job_id
    with plane.service.store.write() as connection:
        tasks.update(connection, large_id, result=large)
    brief, whole = plane.service.tasks(TaskFilter()).items
    assert (whole.result, whole.result_is_brief) == (small.result, False)
    assert brief.result_is_brief and len(str(brief.result)) < len(str(large)) / 10
    assert [each["verdict"] for each in brief.result["findings"]] == ["false_positive"] * 30
    assert plane.service.get(large_id).result == large


def test_a_log_says_where_it_ends_and_is_found_only_by_a_stages_own_key(plane):
    plane.replica()
    job_id = plane.ended(plane.submit(scripted())).job_id
    plane.service.log_file(job_id, "init-1-0").write_bytes(b"x" * (LOG_CHUNK_BYTES + 1))
    first = plane.service.log(job_id, "init-1-0")
    rest = plane.service.log(job_id, "init-1-0", first.next_offset)
    assert (first.is_at_end, rest.text, rest.is_at_end) == (False, "x", True)
    for key in ("init", "init-2-0", "init-01-0", "../init-1-0", f"init-{10**20}-0"):
        with pytest.raises(ProblemError, match="has no stage"):
            plane.service.log(job_id, key)


def download(job, monkeypatch):
    """`fetch-kernel`, without Debian's archive."""
    monkeypatch.setattr(fetch_kernel.debian, "fetch", lambda _, folder, __: (folder / "package-version").touch())
    request = StageRequest(stage="fetch-kernel", seconds=60, task_id=job.job_id, spec=job.spec)
    fetch_kernel.run(StageContext(TaskFolder(Path(job.output_dir)), request), NoParams())


def test_pruning_removes_a_downloaded_kernel_with_its_last_task_and_never_a_copied_one(plane, monkeypatch):
    done, waiting, copied = (f"6.1.0-{number}-amd64" for number in (1, 2, 3))
    jobs = [
        plane.service.submit([TaskSpec(kind="livepatch", kernel=kernel, fixes=[{"cve": "CVE-2024-1111"}])])
        for kernel in (done, waiting)
    ]
    for job in jobs:
        download(job, monkeypatch)
    cache = plane.settings.output / KERNEL_CACHE
    shutil.copytree(cache / done, cache / copied)
    plane.service.stop(jobs[0].job_id)
    assert plane.service.prune(3600).kernels == []
    assert plane.service.prune(0, dry_run=True).kernels == plane.service.prune(0).kernels == [done]
    assert sorted(path.name for path in cache.iterdir() if path.is_dir()) == [waiting, copied]
    assert not list(plane.settings.output.glob("_trash*"))
