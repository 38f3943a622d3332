"""How the library was built. Paths, those within flags too, are relative to the task's folder."""

from typing import Literal

from stage_runner.contracts.base import Document, Model

Language = Literal["c", "c++"]


class CompileUnit(Model):
    """One of the library's own source files, as its build compiled it."""

    source: str
    language: Language
    flags: list[str]  # without the compiler, the input, the output, warnings and instrumentation
    object: str  # instrumented for fuzzing, with a section per function and datum


class LeftOut(Model):
    """A build system that failed, or a source file that is not among the units."""

    name: str
    reason: str


class LibraryBuild(Document):
    """fuzz/build_strategy.json"""

    build_system: str
    tree: str  # the private copy of the source that was built, with what the build generated
    commands: list[str] = []  # what configured it and showed its compile commands
    units: list[CompileUnit]
    assembly: list[CompileUnit] = []  # linked with the units, but not instrumented
    include_dirs: list[str]  # what a program that uses the library needs, generated headers included
    installed_headers: list[str]  # what the build system would install; empty where it cannot say
    # Macros that every unit was compiled with, as -D flags. They can change the layout of public types.
    defines: list[str] = []
    dialect: list[str] = []  # flags without which C++ programs cannot read its headers, such as -std=c++20
    link_flags: list[str]
    removed_headers: list[str] = []  # shipped ones that the build replaced with its own, elsewhere
    left_out: list[LeftOut] = []

    @property
    def all_units(self) -> list[CompileUnit]:
        return [*self.units, *self.assembly]


class CachedBuild(Document):
    """work/cache/cached_build.json"""

    fingerprint: str
    system_headers: dict[str, int]  # those that the units read, with their modification times
    files: list[str]  # beside this one
    build: LibraryBuild
    instrumented_units: int


class RuntimeFacts(Document):
    """fuzz/build_runtime_facts.json"""

    compiler: str
    compiler_version: int
    flags: list[str]
    instrumented_units: int  # whose objects were seen to hold both ASan's checks and coverage counters
    canary_runs: int  # clean starts, out of as many, of a trivial program under ASan
    leak_detection: bool  # whether LeakSanitizer found a planted leak; it needs ptrace


class AnalysisOutput(Model):
    build_system: str
    functions: int
    library_cpu_seconds: float = 0  # the library's own build, configuration included
