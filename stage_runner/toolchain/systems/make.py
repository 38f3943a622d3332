"""Plain Make, and the user's own build command."""

import glob
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from stage_runner.context import StageContext
from stage_runner.project_file import read_project_file
from stage_runner.toolchain.recording.recorder import Recorder
from stage_runner.toolchain.sources import is_header
from stage_runner.toolchain.systems.recipe import Recipe
from stage_runner.toolchain.systems.selection import recorded_recipe

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_LIBRARY_GOAL = re.compile(r"^(all|libs?|library|static|shared|lib[\w+-]+\.(?:a|so))\s*:(?!=)", re.MULTILINE)
_CHANGE_OF_FOLDER = re.compile(r"make(?:\[\d+\])?: (Entering|Leaving) directory '(.*)'")
_COPIES_FILES = re.compile(r"(^|[\s/;(@])(install|cp|ln|for|list=)\b|\blist=")


def make_recipe(recorder: Recorder, project: Path) -> Recipe:
    # One job at a time: nothing is really compiled, and hand-written rules often lack a prerequisite.
    succeeded = recorder.build(["make", "-k"], project).ok
    if not any(path.suffix in (".a", ".so") for path in recorder.tree.rglob("lib*")):
        # The first goal may only print help, or build a demonstration.
        makefile = next((project / name for name in MAKEFILES if (project / name).is_file()), None)
        if makefile and (goals := _LIBRARY_GOAL.findall(makefile.read_text(errors="replace"))):
            succeeded = recorder.build(["make", "-k", *dict.fromkeys(goals)], project).ok
    return recorded_recipe(recorder, succeeded=succeeded, headers=installed_by_make(recorder, project))


def users_command(context: StageContext) -> str | None:
    return context.request.spec.build_command or read_project_file(context.folder.source).build_command


def command_recipe(recorder: Recorder, project: Path) -> Recipe:
    built = recorder.build(["sh", "-c", users_command(recorder.context) or ""], project)
    return recorded_recipe(recorder, succeeded=built.ok)


def installed_by_make(recorder: Recorder, project: Path, goals: Sequence[str] = ("install",)) -> list[Path]:
    """Read from a dry run: a Makefile that ignores DESTDIR would install for real."""
    return list(headers_in_dry_run(recorder.inspect(["make", "-nkw", *goals], project), project))


def headers_in_dry_run(log: str, project: Path) -> Iterator[Path]:
    folders = [project]
    for line in log.replace("\\\n", " ").splitlines():
        if change := _CHANGE_OF_FOLDER.match(line):
            folders = [*folders, Path(change[2])] if change[1] == "Entering" else folders[:-1] or [project]
        elif _COPIES_FILES.search(line):
            entered = re.match(r"\W*cd\s+([^\s;&]+)", line)
            folder = folders[-1] / (entered[1] if entered else "")
            for word in re.findall(r"[^\s'\";=()]+", line):
                if is_header(word) and (not word.startswith("/") or Path(word).is_relative_to(project)):
                    yield from (folder / name for name in sorted(glob.glob(word, root_dir=folder)))  # noqa: PTH207
