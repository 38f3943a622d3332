import shutil
import subprocess
import sys

import pytest

from stage_runner.contracts.base import ProblemError
from stage_runner.toolchain import library
from stage_runner.toolchain.flavours import FLAVOUR_FLAGS
from stage_runner.toolchain.library import build_library
from stage_runner.toolchain.llvm import find_llvm
from tests.support.tasks import Task, write_files
from tests.toolchain.programs import evaluate, in_tree, included_as, sources_of

ONE = {"one.h": "int one(void);\n", "one.c": '#include "one.h"\nint one(void) { return 1; }\n'}
MAKEFILE = "libone.a: one.o\n\tar rcs $@ $^\n"
PROJECT = "cmake_minimum_required(VERSION 3.16)\nproject(one NONE)\n"


@pytest.fixture(autouse=True)
def _no_canary(monkeypatch):
    """It has tests of its own, and costs more than these builds do."""
    monkeypatch.setattr(library, "probe_sanitizers", lambda scratch: True)


def problem_of(task, **arguments):
    with pytest.raises(ProblemError) as failure:
        build_library(task.context(**arguments))
    return failure.value.problem


@pytest.mark.parametrize(("files", "cause"), [({}, "empty"), ({"tool.py": "pass\n"}, "no C or C++")])
def test_a_repository_with_nothing_to_build_is_bad_input(new_task, files, cause):
    problem = problem_of(new_task(files))
    assert problem.code == "bad_source"
    assert cause in problem.message


def test_declarations_alone_are_no_library(new_task):
    assert "no library code" in problem_of(new_task({"one.h": ONE["one.h"]})).message


def test_a_failed_build_system_gives_way_to_the_next_and_is_on_record(new_task):
    files = ONE | {"CMakeLists.txt": PROJECT + "find_package(Frobnicator REQUIRED)\n", "Makefile": MAKEFILE}
    build = build_library(new_task(files).context())
    assert build.build_system == "make"
    assert [(part.name, part.reason) for part in build.left_out] == [("cmake", "needs the package `Frobnicator`")]


def test_a_broken_source_of_the_library_is_reported_and_never_just_left_out(new_task):
    others = {f"part{n}.c": f"int part{n}(void) {{ return {n}; }}\n" for n in range(3)}
    files = others | {"one.c": "int one(void) { return }\n", "Makefile": MAKEFILE}
    problem = problem_of(new_task(files))
    assert problem.code == "build_failed"
    assert "one.c:1:24: error: expected expression" in problem.message


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"one.c": "#include <frob/frob.h>\n"}, "header `frob/frob.h`"),
        ({"one.c": "int frobnicate(void);\nint one(void) { return frobnicate(); }\n"}, "symbol `frobnicate`"),
        ({"one.y": "", "one.h": "", "Makefile": "one.c: one.y\n\tfrobc one.y\n"}, "program `frobc`"),
        (
            {"one.c": "#include <f.h>\n", "meson.build": "project('one')\ndependency('frob', method: 'pkg-config')\n"},
            "package `frob`",
        ),
    ],
)
def test_a_missing_dependency_is_named(new_task, files, named):
    problem = problem_of(new_task(files))
    assert problem.code == "missing_dependency"
    assert named in problem.message


def test_a_build_that_never_ends_is_stopped_and_named(new_task):
    problem = problem_of(new_task(ONE | {"Makefile": "all:\n\tsleep 100000\n"}), seconds=2)
    assert problem.code == "build_timeout"
    assert "`make -k` was stopped" in problem.message


def test_the_users_command_replaces_detection_and_its_probes_get_true_answers(new_task):
    script = """#!/bin/sh
echo 'int main(void) { return 0; }' > try.c && $CC try.c -o try && ./try || exit 1
echo 'nonsense' > try.c && $CC -c try.c && exit 1
$CC -DANSWER=42 -c one.c && ar rc libone.a one.o
"""
    files = ONE | {"one.c": "int one(void) { return ANSWER; }\n", "Makefile": "all:\n\tfalse\n", "compile.sh": script}
    task = new_task(files, build_command="./compile.sh")
    assert build_library(task.context()).build_system == "command"
    assert evaluate(task, "one.h", "one()") == 42


def test_a_users_command_that_fails_is_not_covered_up(new_task):
    problem = problem_of(new_task(ONE, build_command="echo 'error: out of cheese'; exit 4"))
    assert problem.code == "build_failed"
    assert "out of cheese" in problem.message


def test_a_dependency_is_found_in_the_users_prefix(new_task, tmp_path):
    prefix = tmp_path / "prefix"
    write_files(prefix, {"include/frob.h": "int frob(void);\n", "lib/frob.c": "int frob(void) { return 9; }\n"})
    subprocess.run([find_llvm().cc, "-shared", "frob.c", "-o", "libfrob.so"], cwd=prefix / "lib", check=True)
    files = ONE | {"one.c": "#include <frob.h>\nint one(void) { return frob(); }\n", "Makefile": MAKEFILE}
    task = new_task(files, dependency_prefix=str(prefix))
    build_library(task.context())
    assert evaluate(task, "one.h", "one()") == 9


def test_spaces_accents_latin_1_and_crlf_build_like_anything_else(tmp_path):
    files = {
        "café lib/le cœur.c": b'/* caf\xe9 */\r\n#include "one.h"\r\nint one(void) { return "\xe9"[0] & 255; }\r\n',
        "my headers/one.h": b"\xef\xbb\xbfint one(void);\r\n",
        "Makefile": 'all:\r\n\t$(CC) "-Imy headers" -c "café lib/le cœur.c" \\\r\n'
        "\t-o one.o\r\n\tar rc libone.a one.o\r\n",
    }
    task = Task.from_source(tmp_path / "tâche à faire", files)
    assert build_library(task.context()).build_system == "make"
    assert evaluate(task, "one.h", "one()") == 0xE9


def test_old_code_builds(new_task):
    files = {
        "one.h": "int shared;\nint one();\n",
        "one.c": '#include "one.h"\none(restrict) { return two(restrict) + shared; }\n',
        "two.c": '#include "one.h"\ntwo(n) { return n * 2; }\nthree() { return 3; }\n',
    }
    task = new_task(files)
    build_library(task.context())
    assert evaluate(task, "one.h", "one(4)") == 8


def test_a_library_keeps_its_assembly_and_a_source_that_it_compiles_twice(new_task):
    files = {
        "wide.h": "int at8(void), at16(void);\nextern const char seven;\n",
        "wide.c": "int NAME(void) { return 1; }\n",
        "data.S": ".data\n.globl seven\nseven: .byte 7\n",
        "Makefile": "all:\n\tcc -DNAME=at8 -c wide.c -o 8.o\n\tcc -DNAME=at16 -c wide.c -o 16.o\n"
        "\tcc -shared 8.o 16.o data.S -o libwide.so\n",
    }
    task = new_task(files)
    build = build_library(task.context())
    assert (sources_of(build), in_tree(unit.source for unit in build.assembly)) == (["wide.c", "wide.c"], ["data.S"])
    assert evaluate(task, "wide.h", "at8() + at16() + seven") == 9


def test_a_source_that_make_generates_and_then_deletes_is_kept(new_task):
    rules = "libone.a: one.o two.o\n\tar rc $@ $^\n%.c: %.in\n\tcp $< $@\n"
    task = new_task(ONE | {"two.in": "int two(void) { return 2; }\n", "Makefile": rules})
    assert sources_of(build_library(task.context())) == ["one.c", "two.c"]
    assert evaluate(task, "one.h", "two()", "repro", workspace=task.folder.work / "clean") == 2


def test_headers_are_named_from_their_own_folder_unless_they_name_each_other_otherwise(new_task):
    files = {"config.h": "", "lib/one.h": "", "parts/a.h": "#include <parts/b.h>\n", "parts/b.h": ""}
    files |= {"one.c": "int one(void) { return 1; }\n", "Makefile": MAKEFILE + "install:\n\tcp *.h */*.h /no/such\n"}
    build = build_library(new_task(files).context())
    assert included_as(build) == ["config.h", "one.h", "parts/a.h", "parts/b.h"]


def test_optional_parts_join_only_if_they_compile_and_link(new_task):
    files = ONE | {"Makefile": MAKEFILE + "install:\n\tcp one.h /no/such/include\n"}
    for name, body in {"sound": "one()", "broken": "}", "needy": "absent()"}.items():
        files[f"{name}.h"] = f'#include "one.h"\nint {name}(void);\n'
        files[f"{name}.c"] = f'#include "{name}.h"\nint {name}(void) {{ return {body}; }}\n'
    build = build_library(new_task(files).context())
    assert (sources_of(build), in_tree(build.installed_headers)) == (["one.c", "sound.c"], ["one.h", "sound.h"])
    assert in_tree(part.name for part in build.left_out) == ["broken.c", "needy.c"]


def test_a_header_that_is_the_only_way_into_a_unit_is_public(new_task):
    files = ONE | {
        "one.c": '#include "inner.h"\nint one(void) { return inner(); }\n',
        "Makefile": "libone.a: one.o inner.o outer.o\n\tar rc $@ $^\ninstall:\n\tcp one.h /no/such/include\n",
    }
    for name in ("inner", "outer"):
        files[f"{name}.h"] = f'#include "one.h"\nint {name}(void);\n'
        files[f"{name}.c"] = f'#include "{name}.h"\nint {name}(void) {{ return 1; }}\n'
    assert in_tree(build_library(new_task(files).context()).installed_headers) == ["one.h", "outer.h"]


def test_a_cxx_binding_of_a_c_library_is_left_out(new_task):
    rules = "all:\n\tcc -shared one.c -o libone.so\n\tc++ -shared One.cpp libone.so -o libone++.so\n"
    files = ONE | {"One.cpp": "int wrapped() { return 1; }\n", "One.h": "int wrapped();\n"}
    build = build_library(new_task(files | {"Makefile": rules + "install:\n\tcp *.h /no/such/include\n"}).context())
    assert (sources_of(build), in_tree(build.installed_headers)) == (["one.c"], ["one.h"])


def test_a_program_with_no_library_gives_all_but_its_main(new_task):
    files = ONE | {"tool.c": "int main(void) { return 0; }\n", "Makefile": "tool: tool.o one.o\n"}
    assert sources_of(build_library(new_task(files).context())) == ["one.c"]


def test_objects_without_coverage_counters_are_refused(new_task, monkeypatch):
    monkeypatch.setitem(FLAVOUR_FLAGS, "fuzz", ("-fsanitize=address",))
    assert "instrumented" in problem_of(new_task(ONE)).message


def test_building_again_after_a_kill_starts_clean_and_leaves_the_source_alone(new_task):
    task = new_task(ONE | {"Makefile": MAKEFILE})
    write_files(task.folder.work, {"tree/one.c": "half a fi", "recording/steps/1.0": "obj"})
    assert sources_of(build_library(task.context())) == ["one.c"]
    assert sorted(path.name for path in task.folder.source.iterdir()) == ["Makefile", "one.c", "one.h"]


def test_a_later_task_reuses_the_build_until_source_or_a_system_header_changes(new_task, tmp_path):
    runs, prefix = tmp_path / "runs", tmp_path / "prefix"
    write_files(prefix, {"include/frob.h": "#define FROB 1\n"})
    files = ONE | {"one.c": '#include <frob.h>\n#include "made.h"\nint one(void) { return FROB + MADE; }\n'}
    files["Makefile"] = f"all:\n\techo >>{runs}\n\techo '#define MADE 2' >made.h\n\tcc -shared one.c -o libone.so\n"

    def build_after(earlier, files):
        task = new_task(files, dependency_prefix=str(prefix))
        if earlier:
            shutil.copytree(earlier.folder.cache, task.folder.earlier / "cache")
        build_library(task.context())
        return task, len(runs.read_text())

    first, _ = build_after(None, files)
    second, builds = build_after(first, files)
    assert (builds, evaluate(second, "one.h", "one()"), evaluate(second, "one.h", "one()", "repro")) == (1, 3, 3)
    assert build_after(second, files)[1] == 1
    assert build_after(second, files | {"one.h": "int one();\n"})[1] == 2
    write_files(prefix, {"include/frob.h": "#define FROB 5\n"})
    assert evaluate(build_after(second, files)[0], "one.h", "one()") == 7


def test_build_py_rebuilds_library_and_harnesses_with_no_harrow_and_no_work_folder(built_task, tmp_path):
    task = built_task("cmake", "plan", "synthesize", "build")
    shutil.rmtree(task.folder.work)
    script = [sys.executable, "-I", "-S", task.folder.fuzz / "build.py", "--out", tmp_path / "out"]
    fuzzers = subprocess.run(script, capture_output=True, text=True, check=True).stdout.splitlines()
    report = subprocess.run([fuzzers[0], "-runs=2000", "-print_coverage=1"], capture_output=True, text=True).stderr
    assert any(line.startswith("COVERED_FUNC") and " runs_" in line for line in report.splitlines())


def test_a_portability_layers_standard_headers_stay_out_of_programs_that_use_the_library(new_task):
    task = new_task(
        {
            "Makefile": "libword.a: word.o\n\tar rc $@ $^\nCFLAGS = -Igl -Iinclude -DCONFIGURED\n",
            "gl/stdlib.h": "#ifndef CONFIGURED\n#error config.h first\n#endif\n#include_next <stdlib.h>\n",
            "include/word.h": "#include <stdlib.h>\nint word_parse(const char *text);\n",
            "word.c": '#include "word.h"\nint word_parse(const char *text) { return atoi(text); }\n',
        }
    )
    task.run("analysis")
    assert task.build.include_dirs == ["work/tree/include"]
