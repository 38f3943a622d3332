"""`harrow ci` over the life of a bug, and `harrow export` under the variables that OSS-Fuzz documents."""

import json
import os
import shutil
import subprocess
from zipfile import ZipFile

import yaml

from stage_runner.toolchain.llvm import find_llvm
from tests.support.tasks import LIBRARIES, write_files

TAG = """#include "tag.h"
int tag_parse(const unsigned char *data, size_t size) {
  if (size < 1 || data[0] != '<') return -1;
  %s
  return data[1] == '>';
}
"""
SOUND, BROKEN = TAG % "if (size < 2) return -1;", TAG % ""
HEADER = "#include <stddef.h>\nint tag_parse(const unsigned char *data, size_t size);\n"


def commit(checkout, files):
    write_files(checkout, files)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "Change"]):
        subprocess.run(["git", *command], cwd=checkout, check=True)


def test_ci_fails_for_a_new_bug_and_for_one_that_returns_but_not_for_a_known_one(harrow, tmp_path):
    checkout, sarif = tmp_path / "tag", tmp_path / "out.sarif"

    def ci(*options):
        status, _ = harrow.run("ci", checkout, "--fuzz-cpu", "1s", "--sarif", sarif, *options)
        return status, [result["level"] for result in json.loads(sarif.read_text())["runs"][0]["results"]]

    commit(checkout, {"tag.h": HEADER, "tag.c": BROKEN})
    assert ci() == (1, ["error"])
    assert ci() == (0, ["error"])
    commit(checkout, {"tag.c": SOUND})
    assert ci("--base", "HEAD~1") == (0, [])
    commit(checkout, {"tag.c": BROKEN})
    assert ci("--base", "HEAD~1") == (1, ["error"])


def test_ci_names_a_base_that_git_does_not_have(harrow, tmp_path):
    commit(tmp_path / "tag", {"tag.h": HEADER})
    done = harrow.plainly("ci", tmp_path / "tag", "--base", "origin/trunk")
    assert done.returncode == 2
    assert "origin/trunk" in done.stderr


def build_as_oss_fuzz_does(project, source, root):
    """Returns $OUT."""
    folders = {name: root / name.lower() for name in ("SRC", "OUT", "WORK")}
    for folder in folders.values():
        folder.mkdir(parents=True)
    # What its Dockerfile copies.
    shutil.copytree(source, folders["SRC"] / source.name)
    shutil.copytree(project / "harrow-fuzz", folders["SRC"] / "harrow-fuzz")
    flags = "-O1 -fno-omit-frame-pointer -fsanitize=address -fsanitize=fuzzer-no-link"
    variables = {"CC": find_llvm().cc, "CXX": find_llvm().compiler("c++"), "CFLAGS": flags, "CXXFLAGS": flags}
    variables |= folders | {"LIB_FUZZING_ENGINE": "-fsanitize=fuzzer", "PATH": os.environ["PATH"]}
    subprocess.run([project / "build.sh"], cwd=folders["SRC"] / source.name, env=variables, check=True)
    return folders["OUT"]


def test_both_exported_layouts_build_fuzzers_that_run_their_corpus(harrow, tmp_path):
    library = "cmake"
    _, job = harrow.run("fuzz", LIBRARIES / library, "--fuzz-cpu", "2s")
    export = tmp_path / "export é"
    assert harrow.plainly("export", job["job_id"][:6], "--to", export).returncode == 0
    assert harrow.plainly("export", job["job_id"], "--to", export).returncode == 2
    for project in (export / "oss-fuzz/projects" / library, export / ".clusterfuzzlite"):
        assert yaml.safe_load((project / "project.yaml").read_text())["language"] in ("c", "c++")
        root = tmp_path / project.name.strip(".")
        out = build_as_oss_fuzz_does(project, LIBRARIES / library, root)
        corpora = list(out.glob("*_seed_corpus.zip"))
        assert corpora
        for corpus in corpora:
            name = corpus.name.removesuffix("_seed_corpus.zip")
            ZipFile(corpus).extractall(root / name)
            assert 0 < len(list((root / name).iterdir())) <= len(harrow.files(f"fuzz/corpus/{name}/*"))
            subprocess.run([out / name, "-runs=0", root / name], cwd=root, check=True)


def test_an_exported_fuzzer_links_its_dependency_statically_and_the_command_names_it(harrow, tmp_path):
    source, export = tmp_path / "tag", tmp_path / "export"
    summed = "#include <zlib.h>\n" + TAG % "if (size < 2 || crc32(0, data, size) & 1) return -1;"
    write_files(source, {"tag.h": HEADER, "tag.c": summed})
    _, job = harrow.run("fuzz", source, "--fuzz-cpu", "1s")
    assert "install the packages that hold libz.a" in harrow.plainly("export", job["job_id"], "--to", export).stdout
    out = build_as_oss_fuzz_does(export / ".clusterfuzzlite", source, tmp_path / "builder")
    [options] = out.glob("*.options")
    libraries = subprocess.check_output(["ldd", options.with_suffix("")], text=True)
    assert "libc.so" in libraries
    assert "libz.so" not in libraries
