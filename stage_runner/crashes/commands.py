"""How Harrow built and ran a reproducer, as a maintainer would type it in the repository's root."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from stage_runner.contracts.crashes import Reproducer
from stage_runner.contracts.library import Language, LibraryBuild
from stage_runner.crashes.case import Case
from stage_runner.crashes.hangs import PATIENT_SECONDS
from stage_runner.toolchain.flavours import SANITIZERS, Flavour
from stage_runner.toolchain.linking import applies_to, harness_flags, split_words
from stage_runner.toolchain.llvm import find_llvm
from stage_runner.toolchain.sources import language_of


class Compilation(NamedTuple):
    language: Language
    flags: tuple[str, ...]
    source: str


def shell_commands(
    case: Case, reproducer: Reproducer, flavour: Flavour, asan_options: Mapping[str, str | int]
) -> list[str]:
    build = case.bench.build
    own, flags, link_words = [reproducer.file], list[str](), list[str]()
    if reproducer.needs_harness:
        source = case.harness.source
        helpers, flags, link_words = split_words(case.harness.flags)
        own += [f"harness/{PurePosixPath(source).name}" if case.crash.harness_files.exists() else source, *helpers]
    compilations = [Compilation(unit.language, tuple(unit.flags), unit.source) for unit in build.units]
    for source in own:
        language = language_of(source) or "c"
        applicable = [flag for flag in flags if applies_to(flag, language)]
        compilations.append(Compilation(language, (*harness_flags(build, language), *applicable), source))
    compiles, objects = _compile(compilations)
    library, program = objects[: len(build.units)], objects[len(build.units) :]
    archive = ["ar", "qcs", "library.a", *library]
    link = [_compiler("c++"), "$FLAGS", *program, "library.a", *link_words, *build.link_flags, "-o", "reproducer"]

    shared = ["-g", "-O0" if flavour == "repro" else "-O2", "-Wno-everything", *SANITIZERS]
    settings = ":".join(f"{name}={value}" for name, value in asan_options.items())
    run = [f"ASAN_OPTIONS={settings}"] if settings else []
    run += [f"timeout {PATIENT_SECONDS:g}"] if case.sample.trace.family == "timeout" else []
    return [
        f"FLAGS={shlex.quote(' '.join(shared))}",
        *(_shell(command, build) for command in compiles),
        f"rm -f library.a && {_shell(archive, build)}",
        _shell(link, build),
        " ".join([*run, "./reproducer"]),
    ]


def _compile(compilations: list[Compilation]) -> tuple[list[list[str]], list[str]]:
    """Sources with the same flags share a command, unless their objects would share a name."""
    stems = Counter(PurePosixPath(each.source).stem for each in compilations)
    commands: dict[tuple[str, ...], list[str]] = defaultdict(list)
    objects = []
    for number, (language, flags, source) in enumerate(compilations):
        stem = PurePosixPath(source).stem
        objects.append(f"{stem}.o" if stems[stem] == 1 else f"{stem}-{number}.o")
        output = () if stems[stem] == 1 else ("-o", objects[-1])
        commands[_compiler(language), "$FLAGS", *flags, "-UNDEBUG", *output, "-c"].append(source)
    return [[*start, *sources] for start, sources in commands.items()], objects


def _compiler(language: Language) -> str:
    return f"{'clang' if language == 'c' else 'clang++'}-{find_llvm().version}"


def _shell(words: list[str], build: LibraryBuild) -> str:
    relative = (word.replace(f"{build.tree}/", "").replace(build.tree, ".") for word in words)
    return " ".join(word if word == "$FLAGS" else shlex.quote(word) for word in relative)
