"""A fixture library for each build system. Each has traps of its own: read its build files."""

import pytest

from stage_runner.contracts.library import RuntimeFacts
from stage_runner.documents import load
from stage_runner.toolchain.symbols import read_symbols
from tests.support.tasks import Task
from tests.toolchain.programs import evaluate, included_as, sources_of

# By build system: its units, its installed headers, and a use of it with the result.
LIBRARIES = {
    "cmake": (
        ["src/runs.c", "src/statistics.c"],
        ["runs/runs.h", "runs/statistics.h", "runs/version.h"],
        ("runs/statistics.h", 'runs_ratio((const unsigned char *)"\\xffx", 2)', 50),
    ),
    "meson": (["src/letters.cpp", "src/words.cpp"], ["words.hpp"], ("words.hpp", 'words::count("one, two")', 2)),
    "autotools": (["lines/lib/lines.c"], ["lines.h"], ("lines.h", 'lines_count("a\\nb\\nc\\n", 6)', 3)),
    "make": (["crc.c"], ["crc.h"], ("crc.h", 'crc_of("123456789", 9)', 0xF4)),
    "loose": (
        ["src/checksum.c", "src/digit.c", "vendor/hex/hex.c"],
        [],
        ("pack/pack.h", "pack_digit('c') + pack_checksum(\"\", 0)", 13),
    ),
    "single-header": (["_harrow/trim.h.c"], ["trim.h"], ("trim.h", '*trim_left("  A")', 65)),
    "header-only": (
        ["_harrow/include-span-span.hpp.cc"],
        ["span/span.hpp"],
        ("span/span.hpp", 'span::length("abc")', 3),
    ),
}


@pytest.mark.parametrize("system", LIBRARIES)
def test_the_units_and_headers_are_exactly_the_librarys_own(prepared_task, system):
    build = prepared_task(system, "analysis").build
    sources, headers, _ = LIBRARIES[system]
    assert build.build_system == system
    assert sources_of(build) == sources
    assert included_as(build) == headers


@pytest.mark.parametrize("system", LIBRARIES)
def test_a_program_includes_and_calls_the_library_as_its_users_do(built_task, system):
    header, expression, result = LIBRARIES[system][2]
    assert evaluate(built_task(system), header, expression) == result


@pytest.mark.parametrize("system", ["cmake", "autotools", "make"])
def test_a_clean_workspace_has_the_files_that_the_build_generated(built_task, system):
    task = built_task(system)
    header, expression, result = LIBRARIES[system][2]
    assert evaluate(task, header, expression, "repro", workspace=task.folder.work / "clean") == result


@pytest.mark.parametrize("system", ["cmake", "meson", "make"])
def test_no_compiler_or_flag_of_the_builds_own_keeps_instrumentation_out(prepared_task, system):
    task = prepared_task(system, "analysis")
    objects = read_symbols(task.folder.root, [unit.object for unit in task.build.units])
    assert len(objects) == load(task.folder.runtime_facts, RuntimeFacts).instrumented_units == len(task.build.units)
    for symbols in objects.values():
        assert {"__asan_init", "__sanitizer_cov_8bit_counters_init"} <= symbols.needed
        assert not any("tsan" in name for name in symbols.needed)


def test_a_target_that_fails_beside_the_library_is_on_record(prepared_task):
    (failed,) = prepared_task("make", "analysis").build.left_out
    assert "checks" in failed.reason


def test_header_only_code_is_not_inlined_out_of_sight(built_task):
    assert built_task("header-only", "plan", "synthesize").run("build").ready


def test_programs_get_the_librarys_macros_but_not_those_of_building_it(prepared_task):
    assert prepared_task("cmake", "analysis").build.defines == ["-DRUNS_WIDE=1"]


def test_a_hand_written_configure_sh_is_run_before_make(tmp_path):
    files = {
        "configure.sh": "#!/bin/sh\necho '#define ANSWER 42' > config.h\ncp Makefile.in Makefile\n",
        "Makefile.in": "libword.a: word.o\n\tar rc $@ $^\n",
        "word.h": "int word(void);\n",
        "word.c": '#include "config.h"\n#include "word.h"\nint word(void) { return ANSWER; }\n',
    }
    task = Task.from_source(tmp_path, files)
    task.run("analysis")
    assert evaluate(task, "word.h", "word()") == 42
