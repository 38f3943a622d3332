"""Parsing a source file, or a list of headers as one translation unit."""

from functools import cache
from pathlib import Path

from clang import cindex

from stage_runner.contracts.library import Language
from stage_runner.toolchain.llvm import find_llvm

# Old headers expect their user to have included these.
PRELUDE = ("stddef.h", "stdint.h", "stdio.h")
UNIT_NAME = "harrow_headers"


@cache
def _index() -> cindex.Index:
    cindex.Config.set_library_file(str(find_llvm().libclang))
    return cindex.Index.create()


def parse_headers(includes: list[str], language: Language, flags: list[str]) -> cindex.TranslationUnit:
    text = "".join(f"#include <{include}>\n" for include in [*PRELUDE, *includes])
    return _index().parse(
        UNIT_NAME,
        args=_arguments(language, flags),
        unsaved_files=[(UNIT_NAME, text)],
        options=cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD
        | cindex.TranslationUnit.PARSE_SKIP_FUNCTION_BODIES,
    )


def parse_source(file: str, language: Language, flags: list[str]) -> cindex.TranslationUnit:
    options = cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD
    return _index().parse(file, args=_arguments(language, flags), options=options)


def _arguments(language: Language, flags: list[str]) -> list[str]:
    # Without the resource directory, size_t silently reads as int.
    resources = ["-resource-dir", str(find_llvm().resource_dir)]
    return ["-x", language, *resources, "-w", "-fparse-all-comments", *flags, "-ferror-limit=0"]


def entry_headers(unit: cindex.TranslationUnit, includes: list[str], root: Path) -> dict[Path, str]:
    """For each file that was read, the one of `includes` that brought it in."""
    entries: dict[Path, str] = {}
    current = None
    for inclusion in unit.get_includes():
        if inclusion.depth == 1:
            position = inclusion.location.line - 1 - len(PRELUDE)
            current = includes[position] if position >= 0 else None
        if current:
            entries.setdefault((root / inclusion.include.name).resolve(), current)
    return entries


def first_broken_header(unit: cindex.TranslationUnit, includes: list[str], root: Path) -> str | None:
    entries = entry_headers(unit, includes, root)
    for diagnostic in unit.diagnostics:
        if diagnostic.severity >= cindex.Diagnostic.Error:
            file = diagnostic.location.file
            return entries.get((root / file.name).resolve(), includes[-1]) if file else includes[-1]
    return None
