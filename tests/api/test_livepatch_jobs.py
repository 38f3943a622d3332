import pytest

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
