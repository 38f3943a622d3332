"""Telling a repository's files apart by their names and their text."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePath
from typing import TypeVar

from stage_runner.contracts.library import Language

T = TypeVar("T")

_LANGUAGES: dict[str, Language] = {".c": "c", ".cc": "c++", ".cpp": "c++", ".cxx": "c++", ".c++": "c++", ".C": "c++"}
HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".h++")

_AUXILIARY_WORDS = (
    r"tests?|testing|testsuite|testdata|unit_?tests?|regress(ion)?|examples?|samples?|demos?|tutorials?|"
    r"bench(es|marks?)?|(oss-?)?fuzz(ers?|ing)?|docs?|documentation|gtest|gmock|google(test|mock)|catch2?|doctest"
)
_AUXILIARY_FOLDER = re.compile(rf"(.*[-_.])?({_AUXILIARY_WORDS})([-_.].*|\d+)?", re.IGNORECASE)
_AUXILIARY_FILE = re.compile(
    r"(.*[-_.])?(tests?|unittests?|examples?|demo|bench(mark)?|fuzz(er)?)([-_.].*|\d+)?", re.IGNORECASE
)
_PERIPHERAL_FOLDER = re.compile(
    r"tools?|programs?|apps?|bin|cli|contrib|scripts?|bindings?|cmake|m4|debian|third[-_]?party|3rd[-_]?party|"
    r"vendor(ed)?|extern(als?)?|deps|subprojects",
    re.IGNORECASE,
)
_OTHER_PLATFORM = re.compile(
    r"(.*[-_])?(win(32|64|dows|ce|rt)?|msvc|mingw|msdos|os2|os400|vms|amiga|darwin|macosx?|osx|ios|android|wasm|qnx)",
    re.IGNORECASE,
)
_COMMENT_OR_STRING = re.compile(rb'/\*.*?(?:\*/|\Z)|//[^\n]*|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_CONDITIONAL_OR_ENTRY = re.compile(
    rb"^[ \t]*#[ \t]*(if|endif)|\b(main|LLVMFuzzerTestOneInput)\s*\([^(){};]{0,400}\)\s*(?:try\s*)?\{", re.MULTILINE
)


def language_of(path: str | PurePath) -> Language | None:
    return _LANGUAGES.get(PurePath(path).suffix)


def is_header(path: str | PurePath) -> bool:
    return PurePath(path).suffix in HEADER_SUFFIXES


def in_auxiliary_folder(relative: PurePath) -> bool:
    """Whether a file lies among tests, examples, benchmarks, fuzzers or documentation."""
    return any(_AUXILIARY_FOLDER.fullmatch(part) for part in relative.parent.parts)


def is_auxiliary(relative: PurePath) -> bool:
    return in_auxiliary_folder(relative) or bool(_AUXILIARY_FILE.fullmatch(relative.stem))


def is_peripheral(relative: PurePath) -> bool:
    """Whether a file lies among programs, bindings or other people's code."""
    return any(_PERIPHERAL_FOLDER.fullmatch(part) for part in relative.parent.parts)


def is_foreign(relative: PurePath) -> bool:
    """Whether a file is meant for another operating system."""
    return any(_OTHER_PLATFORM.fullmatch(part) for part in relative.with_suffix("").parts)


def is_private(header: PurePath) -> bool:
    return not {"detail", "details", "impl", "internal", "private"}.isdisjoint(header.parts)


def first_tier(items: list[T], is_preferred: Callable[[T], bool]) -> list[T]:
    """The preferred items; or all of them, where none is. Names only hint at what a file is for."""
    return [item for item in items if is_preferred(item)] or items


def list_files(root: Path, *, links: bool = True) -> list[Path]:
    """Every file outside hidden folders, relative to `root`, in a stable order."""
    found: list[Path] = []
    pending = [Path()]
    while pending:
        base = pending.pop()
        with suppress(OSError):  # a build may leave a folder that cannot be read
            # A name that is not text cannot be stored.
            entries = sorted((each for each in os.scandir(root / base) if each.name.isprintable()), key=os.fspath)
            folders = [each.name for each in entries if each.is_dir(follow_symlinks=False)]
            pending += [base / name for name in reversed(folders) if not name.startswith(".")]
            files = (
                each for each in entries if each.is_file(follow_symlinks=False) or (links and _leads_to_file(each))
            )
            found += [base / each.name for each in files]
    return found


def _leads_to_file(entry: os.DirEntry[str]) -> bool:
    return entry.is_symlink() and Path(entry).is_file()


def code_of(path: Path) -> bytes:
    """A source file's text without its comments and strings."""
    return _COMMENT_OR_STRING.sub(b" ", path.read_bytes())


def entry_points(path: Path) -> dict[str, bool]:
    """Which of `main` and `LLVMFuzzerTestOneInput` a file defines, and whether it does so outside every #if."""
    found: dict[str, bool] = {}
    depth = 0
    for match in _CONDITIONAL_OR_ENTRY.finditer(code_of(path)):
        if match[1]:
            depth += 1 if match[1] == b"if" else -1
        else:
            found[match[2].decode()] = found.get(match[2].decode(), False) or depth <= 0
    return found
