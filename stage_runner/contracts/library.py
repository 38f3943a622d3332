"""How the library was built. Paths are relative to the task's folder."""

from typing import Literal

from stage_runner.contracts.base import Document, Model

Language = Literal["c", "c++"]


class CompileUnit(Model):
    """One of the library's own source files, as its build compiled it."""

    source: str
    directory: str
    language: Language
    # Relative to `directory`; without the compiler, the input, the output, warnings and instrumentation.
    flags: list[str]
    object: str  # instrumented for fuzzing, with a section per function and datum


class LibraryBuild(Document):
    """fuzz/build_strategy.json"""

    build_system: str
    tree: str  # the private copy of the source that was built
    units: list[CompileUnit]
    include_dirs: list[str]  # what a program that uses the library needs, generated headers included
    installed_headers: list[str]  # what the build system would install; empty where it cannot say
    link_flags: list[str]


class AnalysisOutput(Model):
    build_system: str
    functions: int
