"""The `harrow` command with nothing scripted: the real graph, sandbox, compiler and fuzzer."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from control_plane.service import Service
from control_plane.settings import Settings
from control_plane.views import TaskFilter
from tests.support.waiting import wait_for

HARROW = [sys.executable, "-m", "control_plane.cli"]
HEADER = "#include <stddef.h>\nint tag_parse(const unsigned char *data, size_t size);\n"
CHECK = "i + 1 == size"
PARSER = f"""#include "tag.h"
int tag_parse(const unsigned char *data, size_t size) {{
    int tags = 0; /* caf\xe9 */
    for (size_t i = 0; i < size; i++) {{
        if (data[i] != '<' || {CHECK}) continue;
        tags += data[i + 1] == '/' ? -1 : 1;
    }}
    return tags;
}}
"""


def harrow(*arguments):
    done = subprocess.run([*HARROW, *map(str, arguments)], capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def library(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode("latin-1"))
    return folder


@pytest.mark.parametrize(
    ("files", "options", "status", "cause"),
    [
        ({"setup.py": ""}, [], 2, "no C or C++"),
        ({"tag.h": HEADER, "tag.c": "int tag_parse( {"}, [], 3, "tag.c"),
        ({"tag.h": HEADER, "tag.c": PARSER}, ["--build-command", "sleep 999", "--time", "4"], 3, "--time"),
    ],
    ids=["no C", "broken build", "endless build"],
)
def test_a_repository_that_cannot_be_built_is_explained(tmp_path, files, options, status, cause):
    done = harrow("fuzz", library(tmp_path / "lib", files), *options)
    assert (done.returncode, cause in done.stderr) == (status, True), done.stderr


def test_a_build_script_finds_no_planted_file_secret_or_server(tmp_path, monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", "hunter2")
    (tmp_path / "planted").write_text("hunter2")
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"bash -c 'echo >/dev/tcp/127.0.0.1/{server.getsockname()[1]}' && echo connected"
        recipe = f"all:\n\t(env; cat {tmp_path}/planted; {connect}; echo tried) >/task/seen 2>&1\n"
        done = harrow("fuzz", library(tmp_path / "lib", {"Makefile": recipe, "a.c": "broken"}), "--json")
    seen = Path(json.loads(done.stdout)["output_dir"], "seen").read_text()
    assert ("tried" in seen, "hunter2" in seen, "connected" in seen) == (True, False, False)


def test_a_task_killed_in_every_stage_still_finds_the_bug_and_repro_sees_the_fix(tmp_path):
    files = {"tag.h": HEADER, "tag.c": PARSER.replace("\n", "\r\n")}
    folder = library(tmp_path / "ma bibliothèque", files | {"tag.c": files["tag.c"].replace(CHECK, "0")})
    service, killed_in = Service(Settings()), set()

    def newest():
        return service.get(wait_for(lambda: service.tasks(TaskFilter()).items)[0].job_id)

    def new_stages():
        return {stage.stage for stage in newest().stages if stage.status == "running"} - killed_in

    wanted, spare_tasks = {"analysis", "build", "run", "crash-triage", "re-run"}, 3
    arguments = start = ["fuzz", folder, "--fuzz-cpu", "4", "--workers", "1", "--stop-on-first", "--fresh"]
    while True:
        with subprocess.Popen([*HARROW, *arguments], stdout=subprocess.DEVNULL) as cli:
            try:
                caught = wait_for(lambda: cli.poll() is not None or new_stages(), seconds=300)
            finally:
                cli.kill()
        if caught is not True and newest().status != "success":
            killed_in |= caught
            arguments = ["resume", newest().job_id]
        elif killed_in >= wanted or newest().status != "success" or not spare_tasks:
            break
        else:  # a brief stage can come and go between two looks
            arguments, spare_tasks = start, spare_tasks - 1
    job = newest()
    service.close()
    assert killed_in >= wanted
    assert (job.status, {stage.status for stage in job.stages}) == ("success", {"success"})
    (finding,) = job.result["findings"]
    assert (finding["verdict"], finding["function"], finding["line"]) == ("real_bug", "tag_parse", 6)
    assert Path(job.output_dir, "crashes", finding["id"], "crash_info.md").exists()

    unfixed = harrow("repro", finding["id"])
    assert (unfixed.returncode, "Still crashes" in unfixed.stdout) == (1, True)
    fixed = harrow("repro", finding["id"], "--source", library(tmp_path / "patched", files))
    assert (fixed.returncode, "Fixed" in fixed.stdout) == (0, True)
    assert json.loads(harrow("findings", "show", finding["id"], "--json").stdout)["status"] == "fixed"
