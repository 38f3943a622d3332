import subprocess

import pytest

from control_plane.cli.git_changes import changed_lines
from stage_runner.contracts.changes import ChangedLines
from stage_runner.contracts.plan import ExecutionPlan
from stage_runner.documents import load
from tests.support.tasks import write_files

LIBRARY = {
    "two.h": "#include <stddef.h>\nint parse_one(const char *s, size_t n);\nint parse_two(const char *s, size_t n);\n",
    "two.c": """#include "two.h"
__attribute__((noinline)) static int helper(const char *s) {
  return s[0] == 'x' ? 4 : 9;
}
int parse_one(const char *s, size_t n) { return n > 2 && s[1] == 'a' && s[2] == 'b'; }
int parse_two(const char *s, size_t n) { return n ? helper(s) : 0; }
""",
}


@pytest.mark.parametrize(("line", "first", "second"), [(3, "parse_two", "parse_one"), (5, "parse_one", "parse_two")])
def test_the_harness_that_reaches_a_changed_line_gets_most_of_the_cpu(built_task, line, first, second):
    task = built_task(LIBRARY, changes=[ChangedLines(file="two.c", first=line, last=line)])
    task.run("plan")
    weights = {each.name: each.weight for each in load(task.folder.execution_plan, ExecutionPlan).harnesses}
    assert weights[first] > 3 * weights[second]


def test_a_change_to_a_function_too_small_for_a_pipeline_gets_one(built_task):
    tests = "".join(f"  if (n > {at} && s[{at}] == {at}) sink(s);\n" for at in range(120))
    library = {
        "two.h": LIBRARY["two.h"],
        "two.c": '#include "two.h"\nint parse_two(const char *s, size_t n) { return n && *s; }\n'
        "static volatile char last;\n__attribute__((noinline)) static void sink(const char *s) { last = *s; }\n"
        f"int parse_one(const char *s, size_t n) {{\n{tests}  return 0;\n}}\n",
    }

    def planned(**spec):
        task = built_task(library, **spec)
        task.run("plan")
        harnesses = load(task.folder.execution_plan, ExecutionPlan).harnesses
        return [each.name for each in sorted(harnesses, key=lambda each: -each.weight)]

    assert planned() == ["parse_one"]
    assert planned(changes=[ChangedLines(file="two.c", first=2, last=2)]) == ["parse_two", "parse_one"]


def test_changed_lines_are_read_whatever_the_files_are_called_or_hold(tmp_path):
    write_files(tmp_path, {"lib/a b é.c": "1\n2\n3\n4\n5\n", "lib/gone.c": "x\n", "outside.c": "x\n"})
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "Start"]):
        subprocess.run(["git", *command], cwd=tmp_path, check=True)
    write_files(tmp_path, {"lib/a b é.c": "1\n++ other.c\n@@ -9 +9 @@\n3\n5\n", "outside.c": "y\n"})
    (tmp_path / "lib/gone.c").unlink()
    assert [(each.file, each.first, each.last) for each in changed_lines(tmp_path / "lib", "HEAD")] == [
        ("a b é.c", 2, 3),
        ("a b é.c", 4, 4),
    ]
