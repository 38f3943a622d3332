"""Which build systems a repository offers, the most promising first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from stage_runner.toolchain.recording.recorder import Recorder
from stage_runner.toolchain.sources import in_auxiliary_folder, is_foreign, is_peripheral
from stage_runner.toolchain.systems.autotools import AUTOCONF_FILES, OTHER_SCRIPT, autotools_recipe
from stage_runner.toolchain.systems.cmake import cmake_recipe
from stage_runner.toolchain.systems.loose import loose_recipe
from stage_runner.toolchain.systems.make import MAKEFILES, command_recipe, make_recipe
from stage_runner.toolchain.systems.meson import meson_recipe
from stage_runner.toolchain.systems.recipe import Recipe

MAX_DEPTH = 3
MAX_ATTEMPTS = 6

_SYSTEMS = {
    "cmake": (cmake_recipe, ("CMakeLists.txt",)),
    "meson": (meson_recipe, ("meson.build",)),
    "autotools": (autotools_recipe, (*AUTOCONF_FILES, OTHER_SCRIPT)),
    "make": (make_recipe, MAKEFILES),
}


@dataclass(frozen=True)
class Candidate:
    system: str
    recipe: Callable[[Recorder, Path], Recipe]
    folder: Path = Path()

    def __str__(self) -> str:
        return f"{self.system} in {self.folder}" if self.folder.parts else self.system


USERS_COMMAND = Candidate("command", command_recipe)
LOOSE_SOURCES = Candidate("loose", loose_recipe)


def find_candidates(files: Sequence[Path]) -> list[Candidate]:
    usable = [
        path
        for path in files
        if len(path.parent.parts) <= MAX_DEPTH and not in_auxiliary_folder(path) and not is_foreign(path)
        # A folder named cmake may be where the CMake build is kept.
        if not is_peripheral(Path(*(part for part in path.parts if part != "cmake")))
    ]
    candidates = []
    for system, (recipe, names) in _SYSTEMS.items():
        folders = dict.fromkeys(path.parent for path in usable if path.name in names)
        # Below a project's top, its other build files are parts of it. A Makefile may still stand alone.
        tops = [
            folder for folder in folders if system == "make" or not any(above in folders for above in folder.parents)
        ]
        candidates += [Candidate(system, recipe, folder) for folder in tops]
    candidates.sort(key=lambda each: (len(each.folder.parts), not each.folder.name.startswith(("lib", "src"))))
    return [*candidates[:MAX_ATTEMPTS], LOOSE_SOURCES]
