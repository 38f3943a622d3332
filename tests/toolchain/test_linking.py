from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from stage_runner.toolchain.archives import library_archive
from stage_runner.toolchain.linking import link_harness
from tests.toolchain.programs import run

LIBRARY = {
    "include/peek.h": "int peek(const char *text, int at);\nint twice(int value);\n",
    "src/peek.c": '#include "peek.h"\nint peek(const char *text, int at) { return text[at]; }\n',
    "src/twice.c": "#include <assert.h>\nint twice(int value) { assert(value != 7); return value * 2; }\n",
}
PAST_THE_END = """#include "peek.h"
int LLVMFuzzerTestOneInput(const char *data, unsigned long size) { return size && peek(data, size) == 1000; }
"""


def link(task, text, flavour="fuzz", **options):
    source = task.folder.harnesses / "probe.c"
    source.parent.mkdir(parents=True, exist_ok=True)
    source.write_text(text)
    program = task.folder.binary("probe", flavour)
    return link_harness(task.folder, task.build, source, program, flavour, **options), program


def test_a_moved_task_links_and_its_traces_name_files_relative_to_the_folder(built_task):
    task = built_task(LIBRARY)
    outcome, program = link(task, PAST_THE_END)
    assert outcome.ok, outcome.log
    report = run(task, program, "-runs=100").text
    assert "heap-buffer-overflow" in report
    assert " in peek work/tree/src/peek.c:2" in report
    assert " fuzz/harnesses/probe.c:2" in report


@pytest.mark.parametrize(("value", "report"), [("7", "Assertion"), ("2000000000", "signed integer overflow")])
def test_assertions_and_undefined_behaviour_end_the_program(built_task, value, report):
    task = built_task(LIBRARY)
    _, program = link(task, f'#include "peek.h"\nint main(void) {{ twice({value}); }}', libfuzzer=False)
    result = run(task, program)
    assert not result.ok
    assert report in result.text


@pytest.mark.parametrize(
    ("text", "status", "cause"),
    [
        ("int main(void) { return nope; }", "compile_error", "nope"),
        ("int main(void) { gone(); }", "link_error", "gone"),
    ],
)
def test_a_program_that_does_not_build_is_an_outcome_with_the_log(built_task, text, status, cause):
    outcome, program = link(built_task(LIBRARY), text, libfuzzer=False)
    assert (outcome.status, program.exists()) == (status, False)
    assert cause in outcome.log


def test_stages_that_ask_for_a_flavour_at_once_share_one_build(built_task):
    task = built_task(LIBRARY)

    def ask(_):
        archive = library_archive(task.folder, task.build, "coverage")
        return archive, archive.stat().st_mtime_ns

    with ThreadPoolExecutor(3) as pool:
        ((archive, _),) = set(pool.map(ask, range(3)))
    assert b"__llvm_covmap" in archive.read_bytes()


def test_a_clean_workspace_ignores_changes_to_the_built_tree(built_task):
    task = built_task(LIBRARY)
    Path(task.folder.root, task.build.tree, "src/peek.c").write_text("int peek(const char *t, int a) { return 0; }")
    outcome, program = link(task, PAST_THE_END, "repro", workspace=task.folder.work / "clean")
    assert outcome.ok, outcome.log
    assert " in peek work/tree/src/peek.c:2" in run(task, program, "-runs=100").text
