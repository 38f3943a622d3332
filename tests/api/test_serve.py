"""`harrow serve` as a process on loopback, and the client behind --server."""

import re
import subprocess
import tarfile
import zipfile
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from control_plane.cli.remote import RemoteService
from control_plane.views import ACTIVE, TaskFilter
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.task import TaskSpec
from tests.support.git_server import GitServer, commit
from tests.support.server import HARROW, Server
from tests.support.tasks import write_files
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def idle_server(tmp_path_factory):
    home = tmp_path_factory.mktemp("serve") / "home"
    with closing(Server(home, HARROW_MAX_RUNNING_TASKS="0", HARROW_MAX_UPLOAD_MB="1")) as server:
        yield server


@pytest.fixture
def remote(idle_server, monkeypatch):
    monkeypatch.setenv("HARROW_HOME", str(idle_server.home))  # where the client finds the token
    with closing(RemoteService(idle_server.url)) as client:
        yield client


def sent_files(job):
    with tarfile.open(Path(job.output_dir, "inputs/source")) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}


def refusal(action):
    with pytest.raises(ProblemError) as caught:
        action()
    return caught.value.problem


def test_the_first_start_prints_a_link_that_signs_in_and_never_the_token(idle_server):
    printed = idle_server.output.read_text()
    assert (idle_server.home / "token").read_text().strip() not in printed
    with httpx.Client(follow_redirects=True, trust_env=False) as browser:
        assert browser.get(f"{idle_server.url}/api/system").status_code == 401
        assert browser.get(re.search(r"Sign in: (\S+)", printed)[1]).status_code == 200
        assert browser.get(f"{idle_server.url}/api/system").status_code == 200


def test_detach_uploads_a_folder_and_prints_the_id(remote, idle_server, tmp_path):
    commit(tmp_path / "my lib é", {"a.c": "committed"})
    (tmp_path / "my lib é/a.c").write_text("edited")
    command = [*HARROW, "fuzz", tmp_path / "my lib é", "--server", f"{idle_server.url}/", "--detach"]
    job = remote.get(subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip())
    assert (job.status, job.repository) == ("queued", str(tmp_path / "my lib é"))
    assert sent_files(job) == {"source/a.c": b"edited"}
    assert remote.stop(job.job_id[:6]).status == "stopped"
    assert remote.resume(job.job_id).status == "queued"
    assert remote.tasks(TaskFilter(repository=job.repository), limit=1000).items[0].job_id == job.job_id


def test_a_ref_of_a_local_repository_is_sent_as_its_files(remote, tmp_path):
    first = commit(tmp_path / "lib", {"a.c": "first"})
    commit(tmp_path / "lib", {"a.c": "second", "b.c": ""})
    assert sent_files(remote.submit([TaskSpec(code_url=str(tmp_path / "lib"), ref=first)])) == {"source/a.c": b"first"}
    assert refusal(lambda: remote.submit([TaskSpec(code_url=str(tmp_path / "lib"), ref="nope")])).code == "bad_ref"


def test_a_folder_of_knowledge_is_sent_packed(remote, tmp_path):
    write_files(tmp_path, {"lib/a.c": "", "earlier/knowledge/manifest.json": "{}"})
    spec = TaskSpec(kind="harness", code_url=str(tmp_path / "lib"), knowledge_dir=str(tmp_path / "earlier"))
    with zipfile.ZipFile(Path(remote.submit([spec]).output_dir, "inputs/knowledge.zip")) as packed:
        assert packed.read("manifest.json") == b"{}"


def test_more_patches_than_a_server_takes_are_wrong_input(remote):
    spec = TaskSpec(kind="livepatch", kernel="6.1.0-1-amd64", fixes=[{"patch": "x" * 900_000}] * 3)
    assert refusal(lambda: remote.submit([spec])).code == "bad_task"


def test_the_clients_errors_name_their_cause(remote, idle_server, tmp_path, monkeypatch):
    (tmp_path / "big.tar").write_bytes(bytes(2 << 20))
    assert "limit of 1 MB" in refusal(lambda: remote.submit([TaskSpec(code_url=str(tmp_path / "big.tar"))])).message
    assert "does not exist" in refusal(lambda: remote.submit([TaskSpec(code_url=str(tmp_path / "no"))])).message
    assert {refusal(lambda id=id: remote.get(id)).code for id in ("ffffffff", "../config", "..")} == {"not_found"}
    assert refusal(lambda: RemoteService("127.0.0.1:8000")).code == "bad_server"
    assert refusal(lambda: RemoteService("https://elsewhere.invalid")).code == "bad_token"
    monkeypatch.setenv("HARROW_TOKEN", "wrong")
    with closing(RemoteService(idle_server.url)) as stranger:
        assert refusal(lambda: stranger.get("ffffffff")).code == "bad_token"


def test_a_port_that_is_taken_is_wrong_usage(idle_server):
    done = subprocess.run([*HARROW, "serve", "--port", idle_server.url.rpartition(":")[2]], capture_output=True)
    assert (done.returncode, b"Address already in use" in done.stderr) == (2, True)


def test_a_password_in_a_url_is_used_and_then_appears_nowhere(tmp_path, monkeypatch):
    commit(tmp_path / "served/lib", {"README": "No C here."})
    monkeypatch.setenv("HARROW_TOKEN", "the-operators-token")
    with closing(GitServer(tmp_path / "served")) as git:
        git.required_login = "user:hunter2"
        variables = {"HARROW_ALLOWED_HOSTS": f'["{git.authority}"]', "HARROW_TOKEN": "the-operators-token"}
        with closing(Server(tmp_path / "home", **variables)) as server, closing(RemoteService(server.url)) as remote:
            job_id = remote.submit([TaskSpec(code_url=f"http://user:hunter2@{git.authority}/lib")]).job_id
            job = wait_for(lambda: (job := remote.get(job_id)).status not in ACTIVE and job)
    assert (job.stages[0].status, job.error.code) == ("success", "bad_source")
    assert "hunter2" not in job.model_dump_json() + server.output.read_text()
    assert "Sign in" not in server.output.read_text()
    assert [
        file for file in (server.home / "output").rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()
    ] == []
