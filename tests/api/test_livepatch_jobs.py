import json
from pathlib import Path

import pytest

from stage_runner.context import StageContext
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.livepatch import KernelFacts
from stage_runner.contracts.stage import StageRequest
from stage_runner.stages import fetch_fixes

JOB = {"kind": "livepatch", "kernel": "6.1.0-1-cloud-amd64", "fixes": [{"cve": "CVE-2024-1111"}]}


def submit(api, **changes):
    return api.post("/api/task", json={"jobs": [JOB | changes]})


def test_a_debian_release_needs_no_code_url(api):
    job = api.get(f"/api/task/{submit(api).json()['job_id']}").json()
    assert (job["kind"], job["repository"]) == ("livepatch", JOB["kernel"])


@pytest.mark.parametrize(
    "field", ["kernel", "kernel_build", "kernel_image", "kernel_modules", "vmlinux", "kernel_links"]
)
def test_every_path_of_a_kernel_must_be_one_that_the_server_may_read(new_api, tmp_path, field):
    allowed, other = tmp_path / "allowed", tmp_path / "other"
    allowed.mkdir()
    other.mkdir()
    api = new_api(allowed_paths=[allowed])

    def status(path):
        return submit(api, **{"kernel": str(allowed), field: [path] if field == "kernel_links" else path}).status_code

    assert status(str(allowed)) == 200
    assert status(str(other)) == status(f"{allowed}/../other") == status("relative") == 400


@pytest.mark.parametrize("fixes", [[], [{}], [{"cve": "CVE-2024-1111", "patch": "x"}], [{"commit": "--all"}]])
def test_a_job_needs_fixes_of_one_form_each(api, fixes):
    assert submit(api, fixes=fixes).status_code == (422 if fixes else 400)


def stored(api, **changes):
    return api.get(f"/api/task/{submit(api, **changes).json()['job_id']}").json()


def test_a_job_has_no_time_limit_unless_it_names_one(api):
    api.put("/api/config", json={"default_budgets": {"total_time_budget": 90}})
    assert stored(api)["spec"]["total_time_budget"] == 0
    assert stored(api, total_time_budget=600)["spec"]["total_time_budget"] == 600


def test_the_tools_that_headers_link_to_are_shown_to_stages_if_the_server_may_read_them(new_api, tmp_path):
    tree, headers, scripts = (tmp_path / name for name in ("allowed/linux", "allowed/headers", "kbuild/scripts"))
    for folder in (tree, headers, scripts):
        folder.mkdir(parents=True)
    (headers / "scripts").symlink_to(scripts)
    job = {"kernel": str(tree), "kernel_build": str(headers)}
    assert stored(new_api(allowed_paths=[tree.parent, scripts]), **job)["spec"]["kernel_links"] == [str(scripts)]
    assert submit(new_api(allowed_paths=[tree.parent]), **job).status_code == 400


def test_a_long_list_of_fixes_reaches_its_stage_without_being_in_every_request(api):
    patches = [f"--- a/a.c\n+++ b/a.c\n@@ -1 +1 @@\n-old\n+{'new ' * 500}{number}\n" for number in range(200)]
    job = stored(api, fixes=[{"patch": patch} for patch in patches])
    assert len(json.dumps(job)) < 10_000
    root = Path(job["output_dir"])
    request = StageRequest(stage="fetch-fixes", seconds=60, task_id=job["job_id"], spec=job["spec"])
    fetched = fetch_fixes.run(StageContext(TaskFolder(root), request), KernelFacts(release="6.1", version="6.1"))
    assert [(root / fix.original_patch).read_text() for fix in fetched.fixes] == patches
