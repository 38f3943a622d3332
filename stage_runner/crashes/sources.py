"""Whose code a frame is: the library's, a harness's, or the system's."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from stage_runner.contracts.crashes import Frame, Trace
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import HarnessIndex
from stage_runner.contracts.library import LibraryBuild
from stage_runner.crashes.parser import parse_report
from stage_runner.crashes.symbolizer import symbolise
from stage_runner.crashes.syntax import Function, SourceFile, read_source
from stage_runner.documents import load, load_or_empty
from stage_runner.toolchain.sources import list_files

ENTRY_POINT = "LLVMFuzzerTestOneInput"


@dataclass
class Sources:
    """Frames are told apart by their file and never by their name, so no project's own function is skipped."""

    folder: TaskFolder
    tree: Path
    library_roots: list[Path]  # copies of the repository
    generated_roots: list[Path]
    harness_files: set[str]  # the repository's own harnesses and their helpers, relative to it
    _places: dict[str, tuple[str, str]] = field(default_factory=dict)

    @classmethod
    def of(cls, folder: TaskFolder, build: LibraryBuild | None = None) -> "Sources":
        build = build or load(folder.build_strategy, LibraryBuild)
        tree = folder.root / build.tree
        generated = {(folder.root / unit.source).parent for unit in build.units}
        generated |= {folder.root / directory for directory in build.include_dirs}
        sources = cls(folder, tree, [tree, folder.source], sorted(generated), set())
        units = {sources._place(str(folder.root / unit.source))[1] for unit in build.units}
        for harness in load_or_empty(folder.harness_index, HarnessIndex).harnesses:
            words = [harness.source, *(flag for flag in harness.flags if not flag.startswith("-"))]
            places = (sources._place(str(folder.root / word)) for word in words)
            sources.harness_files |= {file for origin, file in places if origin == "library"} - units
        return sources

    def read_trace(self, report: str, binary: Path) -> Trace:
        """Parse `report`, symbolise it, and say whose each frame is."""
        trace = parse_report(report)
        stacks = symbolise([trace.stack, trace.allocated, trace.freed], binary)
        trace.stack, trace.allocated, trace.freed = ([self._own(frame) for frame in stack] for stack in stacks)
        return trace

    def file(self, frame: Frame) -> SourceFile:
        in_repository = frame.origin == "library" or frame.file in self.harness_files
        return read_source((self.tree if in_repository else self.folder.root) / frame.file)

    def function(self, frame: Frame) -> Function | None:
        return self.file(frame).function_at(frame.line)

    def is_the_librarys(self, frame: Frame) -> bool:
        return self._own(frame).origin == "library"

    def _own(self, frame: Frame) -> Frame:
        origin, file = self._place(frame.file)
        if origin == "library" and (file in self.harness_files or frame.function == ENTRY_POINT):
            origin = "harness"
        return frame.model_copy(update={"origin": origin, "file": file})

    def _place(self, file: str) -> tuple[str, str]:
        if file not in self._places:
            self._places[file] = self._locate(Path(os.path.normpath(file))) if file else ("runtime", "")
        return self._places[file]

    def _locate(self, path: Path) -> tuple[str, str]:
        # Our compilers name files relative to the task's folder; those of the C library are relative to its own build.
        if path.parts and (self.folder.root / path.parts[0]).exists() and path.parts[0] != "..":
            path = self.folder.root / path
        if not path.is_absolute() and (named := self._named_by_line_directive(path)):
            return "library", str(named)
        if not path.is_relative_to(self.folder.root):
            return "runtime", str(path)
        for root in self.library_roots:
            if path.is_relative_to(root):
                return "library", str(path.relative_to(root))
        if any(path.is_relative_to(root) for root in self.generated_roots):
            return "library", os.path.relpath(path, self.tree)
        return "harness", str(path.relative_to(self.folder.root))

    def _named_by_line_directive(self, path: Path) -> Path | None:
        """A parser generator writes its grammar's path from wherever it was run."""
        return next((file for file in self._files if file.parts[-len(path.parts) :] == path.parts), None)

    @cached_property
    def _files(self) -> list[Path]:
        return sorted(list_files(self.tree), key=lambda file: len(file.parts))


def library_frames(stack: list[Frame]) -> list[Frame]:
    return [frame for frame in stack if frame.origin == "library"]


def own_frames(stack: list[Frame]) -> list[Frame]:
    return [frame for frame in stack if frame.origin != "runtime"]
