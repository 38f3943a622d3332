"""Compiling a harness, or any other program, and linking it with the library."""

import os
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.library import Language, LibraryBuild
from stage_runner.toolchain.archives import library_archive
from stage_runner.toolchain.flavours import FLAVOUR_FLAGS, LENIENCE, Flavour
from stage_runner.toolchain.llvm import find_llvm
from stage_runner.toolchain.process import Completed, run_bounded
from stage_runner.toolchain.sources import language_of

LinkStatus = Literal["linked", "compile_error", "link_error", "timed_out"]
_LINKER_INPUTS = (".o", ".a", ".so")


@dataclass(frozen=True)
class LinkOutcome:
    status: LinkStatus
    log: str
    cpu_seconds: float

    @property
    def ok(self) -> bool:
        return self.status == "linked"


def harness_flags(build: LibraryBuild, language: Language) -> list[str]:
    """What a program needs to include the library's headers, when compiled in the task's folder."""
    flags = [*(f"-I{directory}" for directory in build.include_dirs), *build.defines]
    return [*flags, *build.dialect] if language == "c++" else flags


def linker_flags(flavour: Flavour) -> list[str]:
    return [*FLAVOUR_FLAGS[flavour], "-w", f"--ld-path={find_llvm().tool('ld.lld')}"]


def link_harness(
    folder: TaskFolder,
    build: LibraryBuild,
    harness: Harness | Path,
    output: Path,
    flavour: Flavour = "fuzz",
    *,
    extra: Sequence[str | Path] = (),
    libfuzzer: bool = True,
    workspace: Path | None = None,
    seconds: float = 600,
) -> LinkOutcome:
    """Build `output`, which appears whole or not at all.

    `extra` holds more sources, objects and flags; its flags have the last word. Without `libfuzzer`, one of the
    sources brings `main`. With a `workspace`, headers and archive are those of the clean build there.
    """
    deadline = time.monotonic() + seconds
    archive = library_archive(folder, build, flavour, workspace=workspace, seconds=seconds)
    own = [harness.source, *harness.flags] if isinstance(harness, Harness) else [harness]
    sources, compile_flags, link_words = split_words([str(word) for word in (*own, *extra)])
    root = workspace or folder.root
    llvm = find_llvm()
    steps: list[Completed] = []

    def run(*command: str | Path) -> bool:
        steps.append(run_bounded(command, cwd=root, seconds=deadline - time.monotonic()))
        return steps[-1].ok

    def outcome(status: LinkStatus) -> LinkOutcome:
        log = "".join(step.text for step in steps)
        return LinkOutcome("timed_out" if steps[-1].timed_out else status, log, sum(s.cpu_seconds for s in steps))

    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent.absolute(), prefix=".link-") as scratch:
        objects = [Path(scratch, f"{index}.o") for index in range(len(sources))]
        for source, target in zip(sources, objects, strict=True):
            language = language_of(source) or "c"
            flags = [*harness_flags(build, language), *LENIENCE, *FLAVOUR_FLAGS[flavour]]
            if build.build_system == "header-only":
                flags.append("-fno-inline")  # or the library's edges would be counted as the harness's own
            flags += [flag for flag in compile_flags if applies_to(flag, language)]
            if not run(llvm.compiler(language), *flags, "-c", _seen_from(root, folder, source), "-o", target):
                return outcome("compile_error")
        # Coverage counts against the whole library, reached or not.
        whole: list[str | Path] = ["-Wl,-z,muldefs,--whole-archive", archive, "-Wl,--no-whole-archive"]
        library = whole if flavour == "coverage" else ["-Wl,--gc-sections", archive]
        flags = [*linker_flags(flavour), *(["-fsanitize=fuzzer"] if libfuzzer else []), *compile_flags]
        program = Path(scratch, "program")
        if not run(llvm.cxx, *flags, *objects, *library, *link_words, *build.link_flags, "-o", program):
            return outcome("link_error")
        program.replace(output)
    return outcome("linked")


def split_words(words: Sequence[str]) -> tuple[list[str], list[str], list[str]]:
    """Sources, flags for the compiler, and inputs and flags for the linker."""
    sources: list[str] = []
    compile_flags: list[str] = []
    link_words: list[str] = []
    for word in words:
        if word.startswith(("-l", "-L", "-Wl,")) or (not word.startswith("-") and word.endswith(_LINKER_INPUTS)):
            link_words.append(word)
        elif not word.startswith("-") and language_of(word):
            sources.append(word)
        else:
            compile_flags.append(word)
    return sources, compile_flags, link_words


def applies_to(flag: str, language: Language) -> bool:
    return not flag.startswith("-std=") or ("++" in flag) == (language == "c++")


def _seen_from(root: Path, folder: TaskFolder, source: str) -> str:
    """A task's file goes by its relative path, so that traces name it the same way wherever the folder is."""
    path = folder.root / source
    if not path.is_relative_to(folder.root):
        return source
    relative = path.relative_to(folder.root)
    return str(relative) if (root / relative).exists() else os.fspath(path.absolute())
