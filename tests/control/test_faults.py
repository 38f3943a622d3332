"""Real processes, killed and starved. The graph and the stages are scripted, so that a fault hits a known moment."""

import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from control_plane.views import TaskFilter
from tests.support.processes import has_ended
from tests.support.scripting import scripted
from tests.support.waiting import wait_for

HARROW = [sys.executable, "-m", "tests.support.scripted_harrow"]
CHECKOUT = Path(__file__).parents[2]
ASKS = ["synthesize-1-0", "run-1-0 run-1-1"]
KEYS = ["init-1-0", "synthesize-1-0", "run-1-0", "run-1-1"]


@pytest.fixture
def harrow(request):
    def start(*arguments):
        pipe = subprocess.PIPE
        process = subprocess.Popen([*HARROW, *arguments], cwd=CHECKOUT, stdout=pipe, stderr=pipe, text=True)
        request.addfinalizer(lambda: (process.kill(), process.communicate()))
        return process

    return start


@pytest.fixture
def source(tmp_path):
    def source(*held, name="lib"):
        (tmp_path / name).mkdir()
        for file in ("a.c", *(f"hold-{key}" for key in held)):
            (tmp_path / name / file).touch()
        return str(tmp_path / name)

    return source


def fuzz_arguments(folder):
    return ["fuzz", folder, "--json", "--build-command", scripted(*ASKS).build_command]


def task_on(plane, folder):
    return wait_for(lambda: plane.service.tasks(TaskFilter(repository=folder)).items)[0]


def starts(job):
    file = Path(job.output_dir, "starts")
    return file.read_text().split() if file.exists() else []


def release(job):
    Path(job.output_dir, "go").touch()


def kill_and_see_its_stages_die(process):
    stages = psutil.Process(process.pid).children(recursive=True)
    assert stages
    process.kill()
    process.wait()
    for stage in stages:
        wait_for(lambda stage=stage: has_ended(stage.pid))


def assert_ran_once(plane, job_id):
    job = plane.ended(job_id)
    assert (job.status, job.result["warnings"]) == ("success", KEYS)
    finished = [event for event in plane.service.events(job_id) if event.type == "stage" and event.data["finished_at"]]
    assert len(finished) == len(KEYS)


@pytest.mark.parametrize("flags", [[], ["--no-sandbox"]], ids=["sandbox", "no sandbox"])
def test_a_killed_cli_takes_its_stages_with_it_and_resumes_where_it_was(small_plane, harrow, source, flags):
    folder = source("run-1-1")
    first = harrow(*fuzz_arguments(folder), *flags)
    job = task_on(small_plane, folder)
    small_plane.until(job.job_id, lambda job: [stage.status for stage in job.stages[2:]] == ["success", "running"])
    wait_for(lambda: "run-1-1" in starts(job))
    kill_and_see_its_stages_die(first)
    release(job)
    assert harrow("resume", job.job_id, *flags).wait() == 0
    assert_ran_once(small_plane, job.job_id)
    assert sorted(starts(job)) == sorted([*KEYS, "run-1-1"])


def test_ctrl_c_leaves_the_task_stopped_and_resumable(small_plane, harrow, source):
    folder = source("synthesize-1-0")
    cli = harrow(*fuzz_arguments(folder))
    job = small_plane.running(task_on(small_plane, folder).job_id, "synthesize-1-0")
    cli.send_signal(signal.SIGINT)
    printed, said = cli.communicate()
    assert (cli.returncode, json.loads(printed)["status"]) == (3, "stopped")
    assert f"harrow resume {job.job_id}" in said


def test_a_server_and_two_clis_share_one_sqlite_file(small_plane, harrow, source):
    folders = [source("run-1-0", name=name) for name in ("served", "first", "second")]
    small_plane.submit(scripted(*ASKS, code_url=folders[0]))
    harrow("serve", "--port", "0")
    clis = [harrow(*fuzz_arguments(folder)) for folder in folders[1:]]
    jobs = [small_plane.running(task_on(small_plane, folder).job_id, "run-1-0") for folder in folders]
    for job in jobs:
        release(job)
    assert [cli.wait() for cli in clis] == [0, 0]
    for job in jobs:
        assert_ran_once(small_plane, job.job_id)
        assert sorted(starts(job)) == sorted(KEYS)


def test_the_tasks_of_a_killed_replica_are_carried_on_by_the_other(new_plane, postgres, harrow, source, monkeypatch):
    url = postgres.new_database()
    monkeypatch.setenv("HARROW_DATABASE_URL", url)
    plane = new_plane(url)
    doomed = harrow("serve", "--port", "0")
    held = {plane.submit(scripted(*ASKS, code_url=source(key, name=key))): key for key in KEYS[:2]}
    jobs = [plane.running(job_id, key) for job_id, key in held.items()]
    wait_for(lambda: all(held[job.job_id] in starts(job) for job in jobs))
    harrow("serve", "--port", "0")
    kill_and_see_its_stages_die(doomed)
    for job in jobs:
        release(job)
        assert_ran_once(plane, job.job_id)
        assert sorted(starts(job)) == sorted([*KEYS, held[job.job_id]])


@pytest.mark.parametrize("variable", ["HARROW_OUTPUT_DIR", "HARROW_HOME"], ids=["output", "database too"])
def test_a_full_volume_is_named_and_the_task_resumes_once_there_is_room(tmp_path, source, monkeypatch, variable):
    folder, volume = source(), tmp_path / "volume"
    volume.mkdir()
    Path(folder, "synthesize-1-0.sh").write_text("[ -e go ] || cat /dev/zero > filler")
    monkeypatch.setenv(variable, str(volume))
    harrow = shlex.join(HARROW)
    scenario = f"""
        mount -t tmpfs -o size=8m none {volume}
        {harrow} {shlex.join(fuzz_arguments(folder))} >/dev/null 2>{tmp_path}/said; echo $? >{tmp_path}/status
        filler=$(find {volume} -name filler); rm $filler; touch $(dirname $filler)/go
        {harrow} resume --json $(sed -n 's/.*harrow resume //p' {tmp_path}/said)
    """
    done = subprocess.run(["unshare", "-Urm", "sh", "-c", scenario], cwd=CHECKOUT, capture_output=True, text=True)
    said = (tmp_path / "said").read_text()
    assert ((tmp_path / "status").read_text(), "is full" in said, "Traceback" in said) == ("3\n", True, False), said
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["result"]["warnings"] == KEYS
