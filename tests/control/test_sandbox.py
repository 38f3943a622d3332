"""The local executor, with a shell script in the place of the stage."""

import os
import shutil
import socket
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from control_plane.executors.base import Launch
from control_plane.executors.local.executor import LocalExecutor
from control_plane.settings import Settings
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.stage import StageRequest
from stage_runner.contracts.task import TaskSpec
from stage_runner.documents import save
from tests.support.processes import descendants_named, has_ended
from tests.support.waiting import wait_for


class Stage:
    def __init__(self, executor, launch):
        self.executor, self.launch, self.root = executor, launch, launch.folder.root

    def end(self):
        wait_for(lambda: self.executor.observe(self.launch).state == "exited")
        return self.executor.observe(self.launch)

    def said(self):
        self.end()
        return self.launch.log.read_text()


@pytest.fixture
def start(tmp_path):
    def start(script, stage="analysis", prefix=None, memory_mb=512, secrets=(), **settings):
        folder = TaskFolder(tmp_path / "task é")
        spec = TaskSpec(code_url="x", dependency_prefix=prefix)
        request = StageRequest(stage=stage, seconds=60, task_id="t", spec=spec, memory_mb=memory_mb)
        for path in (folder.stage(request) / "request.json", folder.stages / "run-1-0" / "request.json"):
            save(path, request)
        for path in (folder.source, folder.inputs):
            path.mkdir(exist_ok=True)
        executor = LocalExecutor(Settings(**settings), program=["sh", "-c", script])
        cleanup.enter_context(closing(executor)).open(lambda: None)
        launch = Launch(request, folder, tmp_path / f"{stage}.log", secrets=dict(secrets))
        executor.start(launch)
        return Stage(executor, launch)

    with ExitStack() as cleanup:
        yield start


def succeeding(*commands):
    return "; ".join(f"({command}) >/dev/null 2>&1 && echo {index}" for index, command in enumerate(commands))


def test_a_stage_sees_its_task_and_no_other_file_of_the_users(start, tmp_path):
    (tmp_path / "planted").write_text("secret")
    checkout = Path(__file__).parents[2]
    paths = ["/task/inputs", tmp_path / "planted", checkout / "pyproject.toml", f"/proc/{os.getpid()}/environ"]
    assert start(succeeding(*(f"ls '{path}'" for path in paths))).said().split() == ["0"]


def test_a_stage_writes_only_its_own_part_of_the_folder(start):
    allowed = ["touch /task/new", "touch /task/stages/analysis-1-0/result.json", "touch /tmp/new"]
    refused = [
        *(f"touch /task/{path}" for path in ("source/new", "inputs/new", "stages/new", "stages/run-1-0/result.json")),
        "echo >> /task/stages/run-1-0/request.json",
        *(f"mv /task/{name} /task/moved" for name in ("source", "stages", "inputs")),
        *(f"test -w {path}" for path in ("/", "/usr", sys.prefix + "/lib")),
    ]
    assert start(succeeding(*allowed, *refused)).said().split() == ["0", "1", "2"]


def test_only_the_fetch_stage_has_secrets_a_network_and_a_writable_source(start, monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", "hunter2")
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"bash -c 'exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}'"
        in_environment = "cat /proc/[0-9]*/environ | grep -a"
        script = succeeding(connect, f"{in_environment} token", "touch /task/source/new", f"{in_environment} hunter2")
        secrets = {"HARROW_GIT_CREDENTIALS": "token"}
        assert start(script, "init", secrets=secrets).said().split() == ["0", "1", "2"]
        assert start(script, "analysis", secrets=secrets).said() == ""


def test_the_dependency_prefix_is_visible_and_read_only(start, tmp_path):
    (tmp_path / "deps" / "include").mkdir(parents=True)
    script = succeeding(f"ls {tmp_path}/deps/include", f"touch {tmp_path}/deps/new")
    assert start(script, prefix=str(tmp_path / "deps")).said().split() == ["0"]


def test_harrows_home_stays_hidden_inside_a_folder_that_is_shown(start, tmp_path):
    for name in ("tools/bin/cc", "tools/home/harrow.db"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    script = succeeding(f"ls {tmp_path}/tools/bin/cc", f"ls {tmp_path}/tools/home/harrow.db")
    assert start(script, sandbox_paths=[tmp_path / "tools"], home=tmp_path / "tools" / "home").said().split() == ["0"]


def test_a_module_that_a_build_leaves_behind_is_never_imported(start):
    script = f"echo 'print(\"planted\")' > /task/json.py; {sys.executable} -m json.tool --help"
    assert "planted" not in start(script).said()


def test_memory_in_use_is_limited_and_address_space_is_not(start):
    reserve = "m = mmap.mmap(-1, 1 << 44, prot=0, flags=mmap.MAP_PRIVATE); print('reserved')"
    program = f"import mmap, time; {reserve}; b = b'x' * (200 << 20); time.sleep(99)"
    stage = start(f'{sys.executable} -c "{program}"; echo carried on', memory_mb=100)
    assert stage.end().problem.code == "out_of_memory"
    assert {"reserved", "carried on"} <= set(stage.said().splitlines())


def test_too_many_processes_end_the_stage_and_all_of_them(start):
    stage = start("for i in $(seq 20); do setsid sleep 99 & done; wait", stage_processes=10)
    assert stage.end().problem.code == "process_limit"
    assert descendants_named("sleep") == []


@pytest.mark.parametrize("freed_elsewhere", [False, True])
def test_a_folder_that_grows_too_large_ends_the_stage(start, monkeypatch, freed_elsewhere):
    if freed_elsewhere:
        steady = shutil.disk_usage("/")
        monkeypatch.setattr(shutil, "disk_usage", lambda _: steady)
    script = "for i in $(seq 20); do head -c 500000 /dev/urandom > /task/$i; done; sleep 99"
    assert start(script, task_disk_mb=2).end().problem.code == "disk_limit"


def test_a_flood_of_output_keeps_its_start_and_its_end(start):
    said = start("echo first; yes | head -c 9000000; echo last", stage_log_mb=0.1).said()
    assert (said[:5], said[-5:], "left out" in said) == ("first", "last\n", True)
    assert len(said) < 300_000


@pytest.mark.parametrize("no_sandbox", [False, True])
def test_stop_ends_even_a_process_that_left_its_session(start, no_sandbox):
    stage = start("setsid sleep 99 & wait", no_sandbox=no_sandbox)
    (sleeper,) = wait_for(lambda: descendants_named("sleep"))
    assert stage.executor.stop("t")
    assert has_ended(sleeper.pid)


def test_a_stage_killed_from_outside_is_worth_another_try(start):
    stage = start("exec sleep 99")
    wait_for(lambda: descendants_named("sleep"))[0].kill()
    assert (stage.end().problem.code, stage.end().retryable) == ("stage_killed", True)


def test_a_second_holder_waits_for_the_stage_that_the_first_still_runs(start):
    script = "echo ran; until [ -e go ]; do sleep 0.05; done; touch stages/analysis-1-0/result.json"
    first = start(script)
    wait_for(lambda: descendants_named("sleep"))
    second = start(script)
    wait_for(lambda: second.executor.observe(second.launch).problem)
    (first.root / "go").touch()
    assert second.said() == "ran\n"


def test_without_a_sandbox_nothing_runs_unless_the_user_says_so(start, monkeypatch, tmp_path):
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(ProblemError, match="bubblewrap is missing"):
        start("true")
    (tmp_path / "bin" / "bwrap").write_text("#!/bin/sh\necho 'No permissions to create new namespace' >&2; exit 1")
    (tmp_path / "bin" / "bwrap").chmod(0o755)
    with pytest.raises(ProblemError, match="No permissions") as failure:
        start("true")
    assert "--no-sandbox" in failure.value.problem.remedy
    assert start("echo ran", no_sandbox=True).said() == "ran\n"
