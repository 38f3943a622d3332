"""Small programs that use a built library."""

from stage_runner.toolchain.linking import link_harness
from stage_runner.toolchain.process import run_bounded
from stage_runner.toolchain.sanitizers import sanitizer_environment


def in_tree(paths):
    return sorted(str(path).removeprefix("work/tree/") for path in paths)


def sources_of(build):
    return in_tree(unit.source for unit in build.units)


def run(task, *command):
    return run_bounded(command, seconds=300, cwd=task.folder.root, env=sanitizer_environment(leaks=False))


def evaluate(task, header, expression, flavour="fuzz", **options):
    """The exit status of a program that includes `header` and returns `expression`."""
    is_cxx = any(unit.language == "c++" for unit in task.build.units)
    source = task.folder.work / ("user.cc" if is_cxx else "user.c")
    source.write_text(f"#include <{header}>\nint main(void) {{ return {expression}; }}\n")
    program = task.folder.work / "user"
    outcome = link_harness(task.folder, task.build, source, program, flavour, libfuzzer=False, **options)
    assert outcome.ok, outcome.log
    return run(task, program).exit_code


def included_as(build):
    """How a program names each installed header."""
    return sorted(
        next(
            header.removeprefix(f"{top}/") for top in [*build.include_dirs, build.tree] if header.startswith(f"{top}/")
        )
        for header in build.installed_headers
    )
