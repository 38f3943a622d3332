import json
import os
import time
from pathlib import Path

import pytest

from tests.support.scripting import scripted

URL = "https://example.invalid/owner/lib.git"


def post(api, *jobs, **options):
    return api.post("/api/task", json={"jobs": list(jobs)}, **options)


def submit(api, *asks, **options):
    return post(api, scripted(*asks, **options).model_dump()).json()["job_id"]


def messages(reply):
    blocks = [block.splitlines() for block in reply.text.strip().split("\n\n")]
    return [dict(line.split(": ", 1) for line in block) for block in blocks]


def test_a_job_is_queued_stopped_and_resumed_and_each_order_can_be_repeated(api):
    receipt = post(api, {"code_url": URL}).json()
    assert receipt == {"job_id": receipt["job_id"], "status": "queued"}
    for verb, status in [("stop", "stopped"), ("stop", "stopped"), ("resume", "queued"), ("resume", "queued")]:
        assert api.post(f"/api/task/{receipt['job_id']}/{verb}").json()["status"] == status


def test_an_order_that_cannot_apply_is_a_conflict_and_an_unknown_id_is_not_found(api, small_plane):
    small_plane.replica()
    job_id = small_plane.ended(submit(api)).job_id
    assert [api.post(f"/api/task/{job_id}/{verb}").status_code for verb in ("stop", "resume")] == [409, 409]
    for tail in ("", "/events", "/artifacts", "/series", "/logs/init-1-0"):
        assert api.get(f"/api/task/{job_id}{tail}").status_code == 200
        assert api.get(f"/api/task/unknown{tail}").status_code == 404
    assert api.post("/api/tasks/prune", json={"older_than_seconds": 0}).json()["removed"] == [job_id]


def test_a_batch_lists_its_children_and_pages_run_newest_first(api):
    batch = post(api, *[{"code_url": URL}] * 3).json()["job_id"]
    children = [child["job_id"] for child in api.get(f"/api/task/{batch}").json()["children"]]
    first = api.get("/api/tasks", params={"limit": 2, "status": "queued"}).json()
    second = api.get("/api/tasks", params={"limit": 2, "cursor": first["next_cursor"]}).json()
    assert [job["job_id"] for job in first["items"] + second["items"]] == children[::-1]
    assert second["next_cursor"] is None


def test_batches_pages_and_the_queue_have_limits(new_api):
    api = new_api(max_queued_tasks=2)
    assert post(api, *[{"code_url": URL}] * 101).status_code == post(api).status_code == 422
    assert api.get("/api/tasks", params={"limit": 201}).status_code == 422
    assert [post(api, {"code_url": URL}).status_code for _ in range(3)] == [200, 200, 429]


def test_a_retry_makes_no_second_task_even_if_it_would_be_refused_by_now(new_api):
    api, key = new_api(max_queued_tasks=1), {"Idempotency-Key": "once"}
    first = post(api, {"code_url": URL}, headers=key).json()
    assert post(api, {"code_url": URL}, headers=key).json() == first
    assert post(api, {"code_url": URL, "ref": "other"}, headers=key).status_code == 409
    assert len(api.get("/api/tasks").json()["items"]) == 1


@pytest.mark.parametrize(
    "code_url",
    [
        "http://example.invalid/lib.git",
        "git://example.invalid/lib.git",
        "ext::true",
        "https://127.0.0.1/lib.git",
        "https://2130706433/lib.git",
        "https://[::ffff:127.0.0.1]/lib.git",
        "https://user:hunter2@intranet.invalid/lib.git",
        "git@intranet.invalid:lib.git",
        "ssh://-option/lib.git",
        "relative/folder",
    ],
)
def test_a_source_that_is_not_a_public_https_or_ssh_url_refuses_the_whole_batch(api, code_url):
    reply = post(api, {"code_url": URL}, {"code_url": code_url})
    assert (reply.status_code, reply.json()["faults"][0]["field"]) == (400, "jobs.1.code_url")
    assert "hunter2" not in reply.text
    assert api.get("/api/tasks").json()["items"] == []


def test_the_operator_can_allow_a_host_and_a_folder_but_not_what_a_link_in_it_leads_to(new_api, tmp_path):
    allowed, private = tmp_path / "src", tmp_path / "src-private"
    for folder in (allowed / "lib", private):
        folder.mkdir(parents=True)
    (allowed / "link").symlink_to(private)
    api = new_api(allowed_paths=[allowed], allowed_hosts=["intranet.invalid"])
    for code_url in ("git@intranet.invalid:lib.git", f"{allowed}/lib", f"file://{allowed}/lib"):
        assert post(api, {"code_url": code_url}).status_code == 200
    outside = [private, f"file://{private}", allowed / "link", f"{allowed}/../src-private", tmp_path / "absent"]
    assert len({post(api, {"code_url": str(path)}).text for path in outside}) == 1
    assert post(api, {"code_url": str(private)}).status_code == 400
    assert post(api, {"code_url": URL, "dependency_prefix": str(private)}).status_code == 400
    assert post(api, {"code_url": URL, "dependency_prefix": f"{allowed}/lib"}).status_code == 200


def test_a_task_may_name_only_an_allowed_image(new_api, small_plane):
    api = new_api(small_plane.new_service(executor="kubernetes"), allowed_images=["one:1", "example.com/team/*"])
    images = {"one:1": 200, "one:12": 400, "example.com/team/lib:2": 200, "example.com/teams/lib": 400}
    assert {image: post(api, {"code_url": URL, "image": image}).status_code for image in images} == images
    assert post(new_api(allowed_images=["one:1"]), {"code_url": URL, "image": "one:1"}).status_code == 400


def test_an_invalid_field_is_named_and_its_value_is_not_repeated(api):
    reply = post(api, {"code_url": "https://user:hunter2@example.invalid/\n", "workers": 0}, {"ref": "hunter2"})
    assert [fault["field"] for fault in reply.json()["faults"]] == [
        "jobs.0.code_url",
        "jobs.0.workers",
        "jobs.1.code_url",
    ]
    assert "hunter2" not in reply.text


def test_events_follow_a_task_to_its_end_and_a_reconnection_misses_none(api, small_plane):
    job_id = submit(api, "run-1-0")
    so_far = messages(api.get(f"/api/task/{job_id}/events", params={"follow": False}))
    assert json.loads(so_far[-1]["data"])["status"] == "queued"
    small_plane.replica()
    whole = messages(api.get(f"/api/task/{job_id}/events"))
    assert (whole[-1]["event"], json.loads(whole[-1]["data"])["status"]) == ("end", "success")
    assert {"status", "stage"} <= {message["event"] for message in whole}
    assert messages(api.get(f"/api/task/{job_id}/events", headers={"Last-Event-ID": whole[2]["id"]})) == whole[3:]
    assert api.app.state.installation.event_streams == 0


def test_event_streams_are_limited_in_number(new_api):
    api = new_api(max_event_streams=1)
    api.app.state.installation.event_streams = 1
    assert api.get(f"/api/task/{submit(api)}/events").status_code == 429


def test_a_finding_is_listed_counted_dismissed_and_reopened(api, small_plane):
    small_plane.replica()
    found = {"id": "bug1", "verdict": "real_bug", "crash_type": "overflow"}
    small_plane.ended(submit(api, "run-1-0", result={"findings": [found]}))
    assert [finding["id"] for finding in api.get("/api/findings", params={"status": "open"}).json()["items"]] == [
        "bug1"
    ]
    assert api.patch("/api/findings/bug1", json={"status": "dismissed"}).status_code == 400
    api.patch("/api/findings/bug1", json={"status": "dismissed", "reason": "Documented."})
    system, metrics = api.get("/api/system").json(), api.get("/api/metrics").text
    assert (system["findings"]["dismissed"], system["findings"]["open"], system["tasks"]["success"]) == (1, 0, 1)
    assert 'harrow_findings{status="dismissed"} 1.0' in metrics
    assert 'harrow_http_request_seconds_count{operation="change_finding",status="400"} 1.0' in metrics
    assert api.patch("/api/findings/bug1", json={"status": "open"}).json()["status"] == "open"


def test_an_upload_becomes_a_jobs_source(api):
    upload = api.post("/api/uploads", params={"filename": "léxer-1.2.tar.gz"}, content=b"archive").json()
    job = api.get(f"/api/task/{post(api, {'code_url': upload['code_url']}).json()['job_id']}").json()
    assert job["repository"] == "léxer"
    assert Path(job["output_dir"], "inputs/source").read_bytes() == b"archive"


def test_uploads_are_bounded_and_expire_and_a_refused_one_leaves_nothing(new_api, small_plane):
    api, megabyte, uploads = (
        new_api(max_upload_mb=1, max_stored_uploads_mb=1),
        bytes(1 << 20),
        small_plane.service.output.uploads,
    )
    assert api.post("/api/uploads", content=iter([megabyte, b"x"])).status_code == 413
    assert api.post("/api/uploads", params={"filename": "../x"}, content=b"x").status_code == 422
    assert api.post("/api/uploads", files={"file": b"x"}).status_code == api.post("/api/uploads").status_code == 400
    assert [api.post("/api/uploads", content=megabyte).status_code for _ in range(2)] == [200, 429]
    [stored] = uploads.iterdir()
    os.utime(stored, (0, time.time() - 86_400))
    assert api.post("/api/uploads", content=megabyte).status_code == 200
    assert not stored.exists()
