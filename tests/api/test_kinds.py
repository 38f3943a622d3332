"""What each kind of job needs, refuses and takes over, as the CLI has it."""

import zipfile
from pathlib import Path

import pytest

from tests.api.test_tasks import URL, post
from tests.control.test_findings import Fuzzing, fuzz


def view(api, job):
    reply = post(api, job)
    assert reply.status_code == 200, reply.text
    return api.get(f"/api/task/{reply.json()['job_id']}").json()


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        ({"code_url": URL, "function": "parse"}, '"kind": "harness"'),
        ({"code_url": URL, "python_version": "3.12"}, '"kind": "audit"'),
        ({"code_url": URL, "finding": "bug1"}, '"kind": "repro"'),
        ({"kernel": "6.1.0-1-amd64", "fixes": [{"cve": "CVE-2024-1111"}]}, '"kind": "livepatch"'),
        ({"code_url": URL, "kind": "harness"}, "needs `function` or `knowledge_dir`"),
        ({"code_url": URL, "kind": "repro"}, "needs `finding`"),
        ({"code_url": "task:abcd", "kind": "ask"}, "needs `goal`"),
    ],
)
def test_a_job_with_the_fields_of_another_kind_or_without_its_own_is_refused(api, job, cause):
    reply = post(api, {"code_url": URL}, job)
    (fault,) = reply.json()["faults"]
    assert (reply.status_code, fault["field"], cause in fault["message"]) == (400, "jobs.1", True), fault
    assert api.get("/api/tasks").json()["items"] == []


def test_a_misspelt_kind_is_not_an_empty_list(api):
    assert api.get("/api/tasks", params={"kind": "fuz"}).status_code == 422


def test_a_replay_is_built_as_its_finding_was_and_stays_with_the_repository_that_it_names(api, small_plane):
    replica = small_plane.replica(executor=Fuzzing())
    ours = fuzz(small_plane, repository="ours")
    fuzz(small_plane, repository="theirs", seconds=7)
    replica.close()
    replay = {"kind": "repro", "finding": "bug1", "code_url": URL, "repository": "ours"}
    job = view(api, replay)
    assert (job["repository"], job["spec"]["build_command"]) == ("ours", ours.spec.build_command)
    assert Path(job["output_dir"], "inputs/earlier/crashes/bug1/input").read_text() == ours.job_id
    assert view(api, replay | {"build_command": "make"})["spec"]["build_command"] == "make"
    assert post(api, replay | {"repository": "another"}).status_code == 404


def test_a_replay_is_not_shown_a_folder_that_its_client_could_not_have_named(api, small_plane, tmp_path):
    (prefix := tmp_path / "prefix").mkdir()
    small_plane.replica(executor=Fuzzing())
    fuzz(small_plane, dependency_prefix=str(prefix))
    reply = post(api, {"kind": "repro", "finding": "bug1", "code_url": URL})
    assert [fault["field"] for fault in reply.json()["faults"]] == ["jobs.0.dependency_prefix"]


def test_a_harness_job_takes_the_knowledge_of_a_task_that_it_names(api):
    earlier = view(api, {"kind": "harness", "code_url": URL, "function": "parse"})
    later = {"kind": "harness", "code_url": URL, "knowledge_dir": f"task:{earlier['job_id'][:6]}"}
    assert post(api, later).json()["faults"][0]["field"] == "jobs.0.knowledge_dir"
    (knowledge := Path(earlier["output_dir"], "knowledge")).mkdir()
    for name in ("manifest.json", "calls.txt"):
        (knowledge / name).write_text(name)
    with zipfile.ZipFile(Path(view(api, later)["output_dir"], "inputs/knowledge.zip")) as packed:
        assert packed.namelist() == ["manifest.json", "calls.txt"]
    assert post(api, later | {"knowledge_dir": str(knowledge)}).status_code == 400
