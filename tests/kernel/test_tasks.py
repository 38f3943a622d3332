"""Whole tasks, through the `harrow` command and the sandbox."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from control_plane.cli.local import LocalClient
from control_plane.settings import Settings
from stage_runner.contracts.livepatch_spec import GuestCheck
from stage_runner.contracts.task import TaskSpec
from tests.support.command import HARROW, run_harrow
from tests.support.cve_server import CveServer
from tests.support.kernels import FIRST_LINE_OF_MEMINFO, MEMINFO, cached_kernel, fix, meminfo_fix, release
from tests.support.model_server import ModelServer
from tests.support.waiting import wait_for


def lines_of(folder):
    return [json.loads(line) for line in Path(folder, "result.jsonl").read_text().splitlines()]


def test_a_batch_writes_its_results_as_it_goes_and_resumes(home, tmp_path):
    patch, check = meminfo_fix()
    (tmp_path / "other.patch").write_text(fix(("fs/minix/dir.c", '#include "minix.h"', "")))
    (tmp_path / "check.sh").write_text(check)
    (tmp_path / "fixes.txt").write_text("# Today's\nother.patch\nCVE-2024-1111 --check check.sh\nCVE-2024-2222\n")
    with CveServer() as server:
        server.publish("CVE-2024-1111", {"6.1.900": patch, "6.14": patch.replace("MemTotal", "Mainline")})
        environment = os.environ | server.environment | {"HARROW_HOME": str(home)}
        command = [HARROW, "livepatch", tmp_path / "fixes.txt", "--kernel", release(), "--json"]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
            wait_for(lambda: list(home.glob("output/*/stages/patch-build-2-0")), seconds=500)
            process.send_signal(signal.SIGINT)
            stopped = json.loads(process.communicate()[0])
    assert stopped["status"] == "stopped"
    assert [line["type"] for line in lines_of(stopped["output_dir"])] == ["meta", "patch"]

    status, job = run_harrow(home, "resume", stopped["job_id"])
    meta, other, fixed, unknown, summary = lines_of(job["output_dir"])
    assert (job["status"], status) == ("success", 2)
    assert job["result"]["patches"] == [other, fixed, unknown]
    assert meta["kernel"]["release"] == release()
    assert other["reason"].startswith("not_in_config: ")
    assert (fixed["id"], fixed["success"], fixed["retries"], fixed["reason"]) == ("CVE-2024-1111", True, 0, None)
    assert fixed["verification"]["check"] == {"before": False, "after": True, "reverted": False}
    assert Path(job["output_dir"], fixed["module"]).is_file()
    assert unknown["reason"].startswith("bad_cve: ")
    assert (summary["total"], summary["succeeded"]) == (3, 1)
    assert [stage["stage"] for stage in job["stages"]].count("patch-build") == 2


def test_a_model_rewrites_a_fix_until_it_builds_and_the_result_needs_review(home, tmp_path):
    patch, check = meminfo_fix()
    (tmp_path / "newer.patch").write_text(patch.replace("i.totalram", "i.came_later"))
    (tmp_path / "check.sh").write_text(check)

    def rewrite(added):
        edit = {"file": MEMINFO, "old": FIRST_LINE_OF_MEMINFO, "new": f"{added}\n{FIRST_LINE_OF_MEMINFO}"}
        return {"explanation": "The member has another name here.", "edits": [edit]}

    script = [rewrite("came_later(m);"), rewrite('seq_puts(m, "Patched: yes\\n");')]
    with ModelServer(rewrite_patch=script) as server:
        command = [HARROW, "livepatch", "newer.patch", "--kernel", release(), "--check", "check.sh"]
        environment = os.environ | server.environment | {"HARROW_HOME": str(home), "COLUMNS": "200"}
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    first, second = server.asked("rewrite_patch")
    assert "does_not_apply" in first.text
    assert "i.totalram" in first.text
    assert "implicit declaration of function 'came_later'" in second.text

    (folder,) = home.glob("output/6.1*")
    result = lines_of(folder)[1]
    assert (result["success"], result["retries"], result["needs_review"]) == (True, 2, True)
    assert "i.came_later" in (folder / result["original_patch"]).read_text()
    assert "Patched: yes" in (folder / result["rewritten_patch"]).read_text()
    assert "Needs review" in done.stdout
    assert any(line.count("Patched: yes") == 2 for line in done.stdout.splitlines())


def test_a_source_tree_is_patched_and_a_later_task_verifies_its_module(home, tmp_path):
    kernel, (patch, check) = cached_kernel(), meminfo_fix()
    (tmp_path / "fix.patch").write_text(patch)
    tree = ["--kernel", kernel.source, "--kernel-build", kernel.build, "--kernel-image", kernel.image]
    status, built = run_harrow(home, "livepatch", tmp_path / "fix.patch", *tree, "--no-verify")
    (result,) = built["result"]["patches"]
    assert (status, result["outcome"], result["success"]) == (0, "built", False), result

    client = LocalClient(Settings(home=home))
    try:
        spec = TaskSpec(kind="livepatch", code_url="-", built_by=built["job_id"], check=GuestCheck(text=check))
        job_id = client.submit([spec]).job_id
        wait_for(lambda: client.get(job_id).status not in ("queued", "running"), seconds=500)
        job = client.get(job_id)
    finally:
        client.close()
    (verified,) = job.result["patches"]
    assert verified["success"], verified
    assert verified["build"]["sha256"] == result["build"]["sha256"]
    assert "patch-build" not in [stage.stage for stage in job.stages]


KPATCH_BUILD = """#!{python}
import argparse, os, pathlib, shutil
parser = argparse.ArgumentParser()
for name in ("sourcedir", "config", "vmlinux", "jobs", "name", "output"):
    parser.add_argument("--" + name, required=True)
parser.add_argument("--non-replace", action="store_true", required=True)
parser.add_argument("patch")
given = parser.parse_args()
assert os.access(given.sourcedir, os.W_OK) and os.environ["CACHEDIR"]
assert "signing_key" not in pathlib.Path(given.config).read_text()
assert os.system(f"patch -N -p1 --dry-run -d {{given.sourcedir}} <{{given.patch}}") == 0
shutil.copy("{module}", f"{{given.output}}/{{given.name}}.ko")
print("Extracting new and modified ELF sections\\nmeminfo.o: changed function: meminfo_proc_show\\nSUCCESS")
"""


def test_kpatch_build_is_called_as_it_documents_and_its_module_verified(patcher, tmp_path, monkeypatch):
    """kpatch-build itself is scripted: it hands over the module that our own builder made."""
    patch, check = meminfo_fix()
    ours = patcher.attempt(patch).build
    program = tmp_path / "bin/kpatch-build"
    program.parent.mkdir()
    program.write_text(KPATCH_BUILD.format(python=sys.executable, module=patcher.task.folder.root / ours.path))
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    monkeypatch.setattr("shutil.copytree", lambda source, tree, **_: copy_one(source, tree, MEMINFO))

    assert patcher.attempt(patch, builder="kpatch").attempt.problem.remedy.startswith("Name it with --vmlinux")
    build = patcher.prove(patch, check, builder="kpatch", vmlinux=str(cached_kernel().index / "vmlinux"))
    assert (build.builder, build.functions) == ("kpatch", ours.functions)


def copy_one(source, tree, path):
    (tree / path).parent.mkdir(parents=True)
    (tree / path).write_bytes((source / path).read_bytes())


def test_a_release_that_debian_does_not_have_is_answered_with_those_that_it_has(tmp_path):
    status, job = run_harrow(tmp_path, "livepatch", "CVE-2024-1111", "--kernel", "6.1.0-0-cloud-amd64")
    assert (status, job["error"]["code"]) == (2, "bad_kernel")
    assert "-cloud-amd64, " in job["error"]["remedy"]
    assert [path.name for path in (tmp_path / "output/_kernels").iterdir() if path.is_dir()] == []
