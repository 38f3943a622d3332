"""What pip installs, in new environments outside the checkout, with the dependencies that it chooses by itself."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import httpx
import pytest

from tests.support.tasks import REPOSITORY

PACKAGES = ["control_plane", "workflow", "stage_runner", "skills"]


class Environment:
    def __init__(self, root):
        self.root, self.bin = root, root / "venv/bin"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("HARROW_", "PYTHON"))}
        self.variables = inherited | {"HARROW_HOME": str(root / "home")}
        self.run(sys.executable, "-m", "venv", "venv")

    def run(self, *command, status=0, **variables):
        done = subprocess.run(command, cwd=self.root, env=self.variables | variables, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def pip(self, *arguments, **options):
        return self.run(self.bin / "pip", *arguments, **options)

    def harrow(self, *arguments, **options):
        return self.run(self.bin / "harrow", *arguments, **options)

    def dashboard_check(self):
        return next(
            each for each in json.loads(self.harrow("doctor", "--json"))["checks"] if each["name"] == "dashboard"
        )

    def finds_and_exports_the_bug_of_the_example(self):
        shutil.copytree(REPOSITORY / "examples/inifile", self.root / "inifile")
        job = json.loads(self.harrow("fuzz", "inifile", "--stop-on-first", "--json", status=1))
        [bug] = [each for each in job["result"]["findings"] if each["verdict"] == "real_bug"]
        assert bug["file"] == "src/parse.c"
        assert Path(job["output_dir"], "crashes", bug["id"], "reproducer.c").exists()
        self.harrow("export", job["job_id"])
        assert (self.root / "harrow-export/.clusterfuzzlite/build.sh").exists()

    def serves_the_dashboard_and_the_task(self):
        command, variables = [self.bin / "harrow", "serve", "--port", "0"], self.variables | {"HARROW_TOKEN": "token"}
        with subprocess.Popen(command, cwd=self.root, env=variables, stdout=subprocess.PIPE, text=True) as server:
            try:
                with httpx.Client(base_url=server.stdout.readline().split()[-1], timeout=120) as client:
                    files = re.findall(r'(?:src|href)="(/_next/[^"]+)"', client.get("/tasks").text)
                    assert {client.get(file).status_code for file in files} == {200}
                    tasks = client.get("/api/tasks", headers={"Authorization": "Bearer token"}).json()["items"]
                    assert [task["status"] for task in tasks] == ["success"]
            finally:
                server.terminate()


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as one commit, so that what is tested includes changes that are not committed."""
    root = tmp_path_factory.mktemp("repository")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["--work-tree", REPOSITORY, "add", "-A"], [*identity, "commit", "-qm", "All"]):
        subprocess.run(["git", *command], cwd=root, check=True)
    return root


def test_a_wheel_holds_every_file_and_runs_the_main_job_and_the_dashboard(repository, tmp_path):
    new = Environment(tmp_path)
    new.pip("wheel", "--no-deps", REPOSITORY)
    [wheel] = tmp_path.glob("*.whl")
    shipped = {name for name in ZipFile(wheel).namelist() if not re.search(r"\.dist-info/|/api/export/", name)}
    assert shipped == set(new.run("git", "-C", repository, "ls-files", *PACKAGES).splitlines())

    new.pip("install", "--no-compile", wheel)
    new.finds_and_exports_the_bug_of_the_example()
    new.serves_the_dashboard_and_the_task()


def test_a_git_url_installs_without_npm_and_the_command_from_doctor_adds_the_dashboard(repository, tmp_path):
    new, only_git = Environment(tmp_path), tmp_path / "programs"
    only_git.mkdir()
    (only_git / "git").symlink_to(shutil.which("git"))
    url = f"git+{repository.as_uri()}"
    new.pip("install", "--no-deps", url, PATH=only_git, HARROW_REQUIRE_DASHBOARD="1", status=1)
    new.pip("install", "--no-compile", url, PATH=only_git)
    new.finds_and_exports_the_bug_of_the_example()

    missing = new.dashboard_check()
    assert not missing["ok"]
    new.run("sh", "-c", missing["remedy"].removeprefix("Run: "))
    assert new.dashboard_check()["ok"]
    new.serves_the_dashboard_and_the_task()
